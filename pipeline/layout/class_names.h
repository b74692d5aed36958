#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace stoker::detail {

/// Equal for names that differ only in their Unicode form, as "café" does on Linux and macOS.
std::string name_key(std::string_view name);

/// The names by label, once `labels_offset` has been subtracted. A label that gains no name has its
/// number.
std::vector<std::string> names_after_offset(std::span<const std::string> names,
                                            std::int64_t labels_offset);

/// One list of class names, made of several. The first keeps its labels, and new names follow.
class JoinedNames {
 public:
  /// Returns the joined label for each of these.
  std::vector<std::int64_t> add(std::span<const std::string> names);

  const std::vector<std::string>& names() const noexcept { return names_; }

 private:
  std::vector<std::string> names_;
  /// A name can stand for several labels, as ImageNet's "crane" does.
  std::unordered_map<std::string, std::vector<std::int64_t>> labels_;
};

}  // namespace stoker::detail
