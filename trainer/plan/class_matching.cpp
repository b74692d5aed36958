#include "stoker/trainer/plan/class_matching.h"

#include <algorithm>
#include <map>
#include <string>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "stoker/pipeline/layout/class_names.h"

namespace stoker::detail {
namespace {

// A checkpoint has a name with the bytes that are not UTF-8 replaced.
std::vector<std::string> comparable(std::vector<std::string> names) {
  for (std::string& name : names) {
    const std::string stored =
        nlohmann::json(name).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
    name = name_key(nlohmann::json::parse(stored).get<std::string>());
  }
  return names;
}

// Whether each name is just its label, as `convert` writes them for data that had no names.
bool are_their_labels(const std::vector<std::string>& names) {
  std::size_t label = 0;
  return std::ranges::all_of(
      names, [&](const std::string& name) { return name == std::to_string(label++); });
}

std::string first_names(const std::vector<std::string>& names) {
  return fmt::format("{:.300}", fmt::to_string(fmt::join(names, ", ")));
}

// -1 for a name that the model lacks.
std::vector<std::int64_t> labels_by_name(const std::vector<std::string>& found,
                                         const ClassifierOptions& trained) {
  std::vector<std::string> learnt = comparable(trained.class_names);
  learnt.resize(std::min<std::size_t>(learnt.size(), trained.num_classes));
  std::map<std::string_view, std::int64_t> first_labels;
  for (std::int64_t label = 0; const std::string& name : learnt)
    first_labels.emplace(name, label++);
  std::vector<std::int64_t> labels;
  for (const std::string& name : comparable(found)) {
    // Names can repeat, as ImageNet's two cranes do.
    if (labels.size() < learnt.size() && learnt[labels.size()] == name) {
      labels.push_back(std::ssize(labels));
    } else {
      labels.push_back(first_labels.contains(name) ? first_labels.at(name) : -1);
    }
  }
  return labels;
}

}  // namespace

// Folders are numbered in the order of their names, so one more or fewer shifts the labels. Labels
// in files were chosen by someone, and stand unless the data's names for them say otherwise.
std::vector<std::int64_t> match_classes(const Catalog& data, const ClassifierOptions& trained,
                                        std::string_view names_file, InputOptions& input) {
  const bool folders = data.info().format == "image_folder";
  const std::vector<std::string> shifted =
      names_after_offset(data.info().class_names, input.labels_offset);
  input.num_classes = trained.num_classes;
  if (data.info().class_names.empty() || (!folders && are_their_labels(shifted))) return {};
  const bool as_many = std::ssize(shifted) == trained.num_classes;
  if (trained.class_names.empty()) {
    if (as_many) return {};
    throw ConfigError(fmt::format(
        "the model has {0} classes and no names for them, and the data has {1}: {2}. Nothing says "
        "which is which. Write the model's {0} names in their order, one a line, to {3}.",
        trained.num_classes, shifted.size(), first_names(shifted), names_file));
  }

  const std::vector<std::string>& found = folders ? data.info().class_names : shifted;
  std::vector<std::int64_t> labels = labels_by_name(found, trained);
  const auto unknown = std::ranges::find(labels, -1);
  if (unknown != labels.end()) {
    // The same classes may go by other words, such as WordNet's ids and its lemmas.
    if (!folders && as_many && std::ranges::max(labels) < 0) return {};
    throw ConfigError(
        fmt::format("the data has the class '{}', which the model has not learnt. It knows: {}.",
                    found[unknown - labels.begin()], first_names(trained.class_names)));
  }
  if (folders) input.labels_offset = 0;
  input.num_classes = std::ssize(labels);
  return labels;
}

}  // namespace stoker::detail
