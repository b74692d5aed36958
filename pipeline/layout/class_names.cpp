#include "stoker/pipeline/layout/class_names.h"

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <utility>

#include <utf8proc.h>

#include "stoker/pipeline/formats/labels.h"

namespace stoker::detail {

std::string name_key(std::string_view name) {
  if (std::ranges::all_of(name, [](unsigned char byte) { return byte < 0x80; }))
    return std::string(name);
  utf8proc_uint8_t* composed = nullptr;
  const utf8proc_ssize_t size = utf8proc_map(reinterpret_cast<const utf8proc_uint8_t*>(name.data()),
                                             std::ssize(name), &composed, UTF8PROC_COMPOSE);
  const std::unique_ptr<utf8proc_uint8_t, decltype(&std::free)> owner(composed, std::free);
  // A name that is not UTF-8 matches only itself.
  return size < 0 ? std::string(name) : std::string(composed, composed + size);
}

std::vector<std::string> names_after_offset(std::span<const std::string> names,
                                            std::int64_t labels_offset) {
  if (names.empty() || labels_offset >= std::ssize(names) || labels_offset < -most_named_classes)
    return {};
  std::vector<std::string> shifted;
  for (std::int64_t stored = labels_offset; stored < std::ssize(names); ++stored)
    shifted.push_back(stored < 0 ? std::to_string(shifted.size()) : names[stored]);
  return shifted;
}

std::vector<std::int64_t> JoinedNames::add(std::span<const std::string> names) {
  std::vector<std::int64_t> joined;
  std::unordered_map<std::string, std::size_t> seen;
  for (const std::string& name : names) {
    const std::string key = name_key(name);
    std::vector<std::int64_t>& labels = labels_[key];
    const std::size_t repeat = seen[key]++;
    if (repeat == labels.size()) {
      labels.push_back(std::ssize(names_));
      names_.push_back(name);
    }
    joined.push_back(labels[repeat]);
  }
  return joined;
}

}  // namespace stoker::detail
