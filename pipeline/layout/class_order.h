#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

namespace stoker::detail {

/// The labels of class folders, where something else than their own sorted names decides them.
class ClassOrder {
 public:
  /// In the order of a training split's folders. `source` is that split.
  static ClassOrder of_folders(std::string source, std::vector<std::string> names);
  /// In the order of a labels.txt. Throws ConfigError unless it names some of the `folders`.
  static ClassOrder of_file(const std::string& path, const std::string& text,
                            std::span<const std::string> folders);

  const std::string& source() const noexcept { return source_; }
  bool is_from_file() const noexcept { return is_from_file_; }
  const std::vector<std::string>& names() const noexcept { return names_; }

  /// The label of the class folder with that name.
  std::optional<std::size_t> find(const std::string& folder) const;

 private:
  ClassOrder(std::string source, std::vector<std::string> names);

  std::string source_;
  std::vector<std::string> names_;
  std::unordered_map<std::string, std::size_t> labels_;
  bool is_from_file_ = false;
  bool folders_are_numbers_ = false;
};

}  // namespace stoker::detail
