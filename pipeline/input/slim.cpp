#include "stoker/pipeline/input/slim.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "stoker/pipeline/core/suggest.h"
#include "stoker/pipeline/input/options/flags.h"
#include "stoker/pipeline/io/patterns.h"
#include "stoker/pipeline/layout/finding.h"
#include "stoker/pipeline/layout/split_names.h"

namespace stoker::detail::slim {
namespace {

// A switch takes the next word only if that word can mean nothing else.
bool is_value_of_switch(const Flags::Flag& flag, const std::string& word) {
  constexpr std::array truth_values{"true", "false", "True", "False"};
  return std::ranges::count(truth_values, word) + std::ranges::count(flag.switch_words, word) > 0;
}

// Returns the switch that "noflip" or "no-flip" turns off, or null.
const Flags::Flag* negated_switch(std::string_view name, const Flags& flags) {
  if (!name.starts_with("no")) return nullptr;
  const Flags::Flag* flag =
      flags.find(name.substr(std::min(name.find_first_not_of("-_", 2), name.size())));
  return flag != nullptr && flag->is_switch() ? flag : nullptr;
}

// `is_off` says whether a value asks for no quantisation. Without it, any value is accepted.
template <class Value>
void add_unused(Flags& flags, const std::string& name, bool (*is_off)(Value) = nullptr) {
  flags.hide(name);
  flags.add(
      {.name = name,
       .placeholder = std::is_same_v<Value, bool> ? "" : "VALUE",
       .set = [is_off](std::string_view text) {
         Value value{};
         parse_value(text, value);
         if (is_off == nullptr || is_off(value)) return;
         throw ConfigError(
             "Stoker does not simulate quantisation. Train without it, and quantise the saved "
             "weights with PyTorch");
       }});
}

struct SlimDataset {
  std::string_view name;
  std::string_view pattern;  // {0} is the name, and {1} the split.
  std::string_view other_split = "test";
  bool is_mnist = false;  // It is grey, and is also found as IDX files.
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

// Returns null if the folder has no files of that split.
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

// Returns the names under which the split that `options` ask for may lie, the likeliest first.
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

std::vector<std::string> rewrite_arguments(std::span<const std::string> arguments,
                                           const Flags& flags) {
  std::vector<std::string> rewritten;
  auto next = arguments.begin();
  while (next != arguments.end() && *next != "--") {
    const std::string& argument = *next++;
    const std::size_t dashes = argument.find_first_not_of('-');
    if (dashes == 0 || dashes == std::string::npos) {
      rewritten.push_back(argument);
      continue;
    }
    const std::string name = argument.substr(dashes);
    std::string& plain = rewritten.emplace_back("--" + name);
    if (const Flags::Flag* flag = flags.find(name)) {
      if (next != arguments.end() &&
          (flag->is_switch() ? is_value_of_switch(*flag, *next) : !next->starts_with("--"))) {
        plain += "=" + *next++;
      }
    } else if (const Flags::Flag* negated = negated_switch(name, flags)) {
      plain = fmt::format("--{}=false", negated->name);
    }
  }
  rewritten.insert(rewritten.end(), next, arguments.end());
  return rewritten;
}

void add_unused_flags(Flags& flags, Script script) {
  add_unused<std::string>(flags, "master");
  add_unused<bool>(flags, "alsologtostderr");
  add_unused<bool>(flags, "logtostderr");
  if (script == Script::evaluation) {
    add_unused<bool>(flags, "quantize", [](bool on) { return !on; });
    return;
  }
  add_unused<std::uint64_t>(flags, "num_ps_tasks");
  add_unused<bool>(flags, "sync_replicas");
  add_unused<std::uint64_t>(flags, "replicas_to_aggregate");
  add_unused<std::int64_t>(flags, "quantize_delay", [](std::int64_t step) { return step < 0; });
}

void add_flags_without_model(Flags& flags) {
  add_unused<bool>(flags, "clone_on_cpu");
}

std::string parameter_server_notice(const Flags& flags) {
  std::vector<std::string> given;
  for (const char* name : {"master", "num_ps_tasks", "sync_replicas", "replicas_to_aggregate"}) {
    if (flags.given(name)) given.push_back(fmt::format("--{}", name));
  }
  if (given.empty()) return "";
  return fmt::format(
      "{} {} no effect. There are no parameter servers: every update is a synchronous all-reduce "
      "over all the workers.",
      fmt::join(given, ", "), given.size() == 1 ? "has" : "have");
}

std::shared_ptr<const Catalog> open_dataset(const std::string& folder, const std::string& name,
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

}  // namespace stoker::detail::slim
