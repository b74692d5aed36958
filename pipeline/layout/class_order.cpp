#include "stoker/pipeline/layout/class_order.h"

#include <algorithm>
#include <unordered_set>
#include <utility>

#include <fmt/format.h>

#include "stoker/pipeline/formats/labels.h"
#include "stoker/pipeline/io/text.h"
#include "stoker/pipeline/layout/class_names.h"
#include "stoker/runtime/error.h"

namespace stoker::detail {

ClassOrder::ClassOrder(std::string source, std::vector<std::string> names)
    : source_(std::move(source)), names_(std::move(names)) {
  for (std::size_t label = 0; label < names_.size(); ++label)
    labels_.try_emplace(name_key(names_[label]), label);
}

ClassOrder ClassOrder::of_folders(std::string source, std::vector<std::string> names) {
  return {std::move(source), std::move(names)};
}

ClassOrder ClassOrder::of_file(const std::string& path, const std::string& text,
                               std::span<const std::string> folders) {
  std::unordered_set<std::string> keys;
  for (const std::string& folder : folders) keys.insert(name_key(folder));
  const auto is_folder = [&](std::string_view name) { return keys.contains(name_key(name)); };
  const auto first_word = [](const std::string& name) {
    return name.substr(0, name.find_first_of(" \t,;:"));
  };

  std::vector<std::string> names = labels_in(text, path, is_folder).names;
  bool by_number = false;
  if (std::ranges::none_of(names, is_folder)) {
    // As in ImageNet's "n01440764 tench, Tinca tinca".
    if (std::ranges::any_of(names, is_folder, first_word)) {
      std::ranges::transform(names, names.begin(), first_word);
    } else {
      by_number = true;
    }
  }
  // A label with no line is named by its number, which is no sign that folders are found by name.
  const auto is_named_number = [&](const std::string& name) {
    const auto number = number_in<std::size_t>(name);
    return number && (*number >= names.size() || names[*number] != name);
  };
  const auto is_number = [](const std::string& name) {
    return number_in<std::size_t>(name).has_value();
  };
  by_number = (by_number || std::ranges::all_of(folders, is_number)) &&
              std::ranges::none_of(names, is_named_number);

  ClassOrder order(path, std::move(names));
  order.is_from_file_ = true;
  order.folders_are_numbers_ = by_number;
  if (std::ranges::any_of(folders,
                          [&](const auto& folder) { return order.find(folder).has_value(); }))
    return order;
  throw ConfigError(fmt::format(
      "{} names none of the class folders: it has '{}', and they have names such as '{}'. Write "
      "each folder's name on a line of its own, or pass --labels_file=none.",
      path, order.names_.back(), folders.empty() ? "" : folders.back()));
}

std::optional<std::size_t> ClassOrder::find(const std::string& folder) const {
  if (const auto found = labels_.find(name_key(folder)); found != labels_.end())
    return found->second;
  const auto number = folders_are_numbers_ ? number_in<std::size_t>(folder) : std::nullopt;
  return number && *number < names_.size() ? number : std::nullopt;
}

}  // namespace stoker::detail
