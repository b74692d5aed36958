#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace stoker::detail {

inline constexpr std::int64_t most_named_classes = 10'000'000;
/// A higher label is taken for damage, unless labels.txt or `num_classes` vouches for it.
inline constexpr std::int64_t most_unnamed_classes = 100'000;

struct LabelList {
  /// By label. A label that has no line is named by its number.
  std::vector<std::string> names;
  /// Whether the file gives each name's label. If not, they count from 0.
  bool is_numbered = false;
};

/// Reads a list of class names: one on each line, perhaps with its label before or after it, or all
/// in JSON or on one line. A line that `is_class` as it stands is a name, whatever numbers it has.
/// Throws ConfigError for a file that is no such list, mixes forms or names a label twice.
LabelList read_labels(const std::string& path,
                      const std::function<bool(std::string_view)>& is_class = nullptr);

/// The same, for that file's text.
LabelList labels_in(const std::string& text, const std::string& path,
                    const std::function<bool(std::string_view)>& is_class = nullptr);

/// The path of the file with that name beside `data_file`. Empty if there is none.
std::string labels_beside(const std::string& data_file,
                          const std::string& file_name = "labels.txt");

/// The names in that file. Empty if there is none.
std::vector<std::string> class_names_beside(const std::string& data_file,
                                            const std::string& file_name = "labels.txt");

}  // namespace stoker::detail
