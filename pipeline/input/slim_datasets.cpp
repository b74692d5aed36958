#include "stoker/pipeline/input/slim_datasets.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <string_view>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include "stoker/pipeline/core/suggest.h"
#include "stoker/pipeline/io/patterns.h"
#include "stoker/pipeline/layout/finding.h"
#include "stoker/pipeline/layout/split_names.h"

namespace stoker::detail {
namespace {

struct SlimDataset {
  std::string_view name;
  std::string_view pattern;  // {0} is the name, and {1} the split.
  std::string_view other_split = "test";
  bool is_mnist = false;  // Grey, and also found as IDX files.
};

constexpr std::array datasets{
    SlimDataset{"imagenet", "{1}-*", "validation"},
    SlimDataset{"flowers", "{0}_{1}_*.tfrecord", "validation"},
    SlimDataset{"cifar10", "{0}_{1}.tfrecord"},
    SlimDataset{"mnist", "{0}_{1}.tfrecord", "test", true},
    SlimDataset{"fashion_mnist", "{0}_{1}.tfrecord", "test", true},
};

// People add data sets to Slim by copying one of its converters.
constexpr SlimDataset copied_dataset{"", "{0}_{1}[._-]*"};

const SlimDataset& dataset_named(const std::string& name) {
  const auto* found = std::ranges::find(datasets, name, &SlimDataset::name);
  return found == datasets.end() ? copied_dataset : *found;
}

std::string pattern_of(const std::string& name, const std::string& split) {
  return fmt::format(fmt::runtime(dataset_named(name).pattern), escape_pattern(name),
                     escape_pattern(split));
}

// Null if the folder has no files of that split.
std::shared_ptr<const Catalog> open_split(const std::string& folder, const std::string& name,
                                          const std::string& split, OpenOptions options) {
  std::vector<std::string> patterns{pattern_of(name, split)};
  if (dataset_named(name).is_mnist)
    patterns.push_back((split == "test" ? "t10k" : escape_pattern(split)) + "-images?idx3-ubyte*");
  if (name == "cifar10" && (split == "train" || split == "test"))
    patterns.emplace_back(split == "train" ? "data_batch_*.bin" : "test_batch.bin");
  options.split = "all";
  for (const std::string& pattern : patterns) {
    const std::array full{escape_pattern(folder) + "/" + pattern};
    Matches matches;
    try {
      matches = expand_patterns(full, {}, options.stop);
    } catch (const ConfigError&) {
      continue;
    }
    matches.folders.clear();
    matches.shares[0].folders = 0;
    if (!matches.files.empty()) return open_matches(full, std::move(matches), options);
  }
  return nullptr;
}

// The names under which the split that `options` ask for may lie, the likeliest first.
std::vector<std::string> names_of_split(const OpenOptions& options) {
  if (options.split == "all") {
    throw ConfigError("--dataset_dir takes one split. For all of them, give the folder as --data.");
  }
  if (options.split != "auto") {
    const SplitName name = split_of_folder(options.split);
    return {options.split, name.is_plain() ? to_string(name.role) : options.split};
  }
  if (options.use == SplitUse::training) return {"train"};
  if (options.use == SplitUse::validation) return {"validation", "test"};
  return {"test", "validation"};
}

}  // namespace

std::shared_ptr<const Catalog> open_slim_dataset(const std::string& folder, const std::string& name,
                                                 const OpenOptions& options) {
  const Matches found = expand_patterns(std::array{folder});
  if (found.folders.size() != 1) throw ConfigError(fmt::format("'{}' is not a folder", folder));
  const std::vector<std::string> splits = names_of_split(options);
  for (const std::string& split : splits) {
    if (auto data = open_split(found.folders[0], name, split, options)) return data;
  }

  const SlimDataset& dataset = dataset_named(name);
  if (dataset.name.empty()) {
    std::vector<std::string> names;
    names.reserve(datasets.size());
    for (const SlimDataset& known : datasets) names.emplace_back(known.name);
    throw_unknown_name("dataset_name", name, names);
  }
  throw ConfigError(fmt::format(
      "no file matches '{}/{}'{}, which is where dataset_name={} keeps the split '{}'. Its usual "
      "splits are train and {}.",
      folder, pattern_of(name, splits[0]), dataset.is_mnist ? " or the IDX names" : "", name,
      splits[0], dataset.other_split));
}

bool is_grey_dataset(const std::string& name) {
  return dataset_named(name).is_mnist;
}

}  // namespace stoker::detail
