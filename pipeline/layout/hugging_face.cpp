#include "stoker/pipeline/layout/hugging_face.h"

#include <algorithm>
#include <filesystem>
#include <set>
#include <utility>
#include <vector>

#include <fmt/format.h>
#include <fnmatch.h>
#include <nlohmann/json.hpp>
#include <yaml-cpp/yaml.h>

#include "stoker/pipeline/formats/image_folder.h"
#include "stoker/pipeline/io/text.h"
#include "stoker/pipeline/layout/search.h"
#include "stoker/pipeline/layout/split_names.h"

namespace stoker::detail {
namespace {

struct SplitGlobs {
  std::string name;
  std::vector<std::string> globs;
  std::vector<DataFile> files;
};

struct Configuration {
  std::string name;
  bool is_default = false;
  std::vector<SplitGlobs> splits;
  /// Whether each glob names one file that must be there.
  bool is_whole = false;
};

bool is_file_at(const std::string& path) {
  std::error_code absent;
  return std::filesystem::is_regular_file(path, absent);
}

std::vector<std::string> one_or_many(const YAML::Node& node) {
  return node.IsSequence() ? node.as<std::vector<std::string>>()
                           : std::vector{node.as<std::string>()};
}

// Files that are listed with no split are the training split.
std::vector<SplitGlobs> splits_in(const YAML::Node& files, const std::string& folder) {
  std::vector<SplitGlobs> splits;
  if (files.IsMap()) {
    for (const auto& split : files)
      splits.push_back({split.first.as<std::string>(), one_or_many(split.second)});
  } else if (files.IsSequence() && files.size() > 0 && files[0].IsMap()) {
    for (const auto& split : files)
      splits.push_back({split["split"].as<std::string>(), one_or_many(split["path"])});
  } else {
    splits.push_back({"train", one_or_many(files)});
  }
  for (SplitGlobs& split : splits) {
    for (std::string& glob : split.globs)
      glob = escape_pattern(folder) + "/" + glob.substr(glob.starts_with("./") ? 2 : 0);
  }
  return splits;
}

std::vector<Configuration> configurations_in_readme(const std::string& folder) {
  const std::string path = folder + "/README.md";
  if (!is_file_at(path)) return {};
  std::vector<Configuration> all;
  std::string text;
  try {
    text = read_text_file(path);
  } catch (const ConfigError&) {
    return {};
  }
  const std::size_t end = text.find("\n---", 3);
  if (!text.starts_with("---\n") || end == std::string::npos || text.find("\nconfigs:") > end)
    return {};
  try {
    for (const auto& one : YAML::Load(text.substr(4, end - 3))["configs"]) {
      if (!one.IsMap() || !one["data_files"]) continue;
      const auto name = one["config_name"].as<std::string>("default");
      const auto below = one["data_dir"].as<std::string>("");
      all.push_back({name, name == "default" || one["default"].as<bool>(false),
                     splits_in(one["data_files"],
                               below.empty() ? folder : fmt::format("{}/{}", folder, below))});
    }
  } catch (const YAML::Exception& error) {
    throw ConfigError(fmt::format(
        "the configs in {} cannot be read ({}). Mend them, or name the files themselves.", path,
        error.what()));
  }
  return all;
}

// The cache of `datasets` is NAME/CONFIGURATION/VERSION/HASH/NAME-SPLIT.arrow.
std::vector<Configuration> configurations_in_cache(std::string folder,
                                                   const std::stop_token& stop) {
  constexpr int deepest = 4;
  for (int depth = 0; !is_file_at(folder + "/dataset_info.json"); ++depth) {
    std::vector<std::string> below;
    std::error_code error;
    std::size_t seen = 0;
    for (std::filesystem::directory_iterator entry(folder, error);
         !error && entry != std::filesystem::directory_iterator() && ++seen < 16;
         entry.increment(error)) {
      if (std::error_code unknown; entry->is_directory(unknown)) below.push_back(entry->path());
    }
    check_not_stopped(stop);
    if (below.size() != 1 || depth == deepest) return {};
    folder = below[0];
  }
  const auto info =
      nlohmann::ordered_json::parse(read_text_file(folder + "/dataset_info.json"), nullptr,
                                    /*allow_exceptions=*/false);
  if (is_file_at(folder + "/state.json") || !info.contains("splits") || !info["splits"].is_object())
    return {};
  Configuration cache;
  for (const auto& [name, facts] : info["splits"].items()) {
    const std::string stem = fmt::format("{}/*-{}", escape_pattern(folder), escape_pattern(name));
    cache.splits.push_back({name, {stem + ".arrow", stem + "-[0-9]*-of-[0-9]*.arrow"}});
  }
  return {cache};
}

// What `save_to_disk` wrote last. It leaves the files of an earlier call where they are.
std::vector<Configuration> configurations_in_manifests(const std::string& folder) {
  const auto list_in = [](const std::string& path, const char* key) {
    const auto all = nlohmann::json::parse(is_file_at(path) ? read_text_file(path) : "", nullptr,
                                           /*allow_exceptions=*/false);
    return all.contains(key) && all[key].is_array() ? all[key] : nlohmann::json::array();
  };
  Configuration saved{.is_whole = true};
  for (const nlohmann::json& name : list_in(folder + "/dataset_dict.json", "splits")) {
    if (!name.is_string()) return {};
    SplitGlobs& split = saved.splits.emplace_back(name.get<std::string>());
    const std::string own = fmt::format("{}/{}/", folder, split.name);
    for (const nlohmann::json& file : list_in(own + "state.json", "_data_files")) {
      if (file.contains("filename") && file["filename"].is_string())
        split.globs.push_back(escape_pattern(own + file["filename"].get<std::string>()));
    }
  }
  return saved.splits.empty() ? std::vector<Configuration>() : std::vector{saved};
}

bool glob_matches(std::string glob, const std::string& path) {
  const bool is_deep = glob.find("**") != std::string::npos;
  for (std::size_t at = 0; (at = glob.find("**/")) != std::string::npos;) glob.replace(at, 3, "*");
  return fnmatch(glob.c_str(), path.c_str(), is_deep ? 0 : FNM_PATHNAME) == 0;
}

// Leaves the splits that have files here. A partial download may have only some.
void find_files(Configuration& configuration, std::span<const DataFile> all) {
  for (SplitGlobs& split : configuration.splits) {
    std::ranges::copy_if(all, std::back_inserter(split.files), [&](const DataFile& file) {
      return std::ranges::any_of(split.globs,
                                 [&](const auto& glob) { return glob_matches(glob, file.path); });
    });
  }
  std::erase_if(configuration.splits, [](const SplitGlobs& split) { return split.files.empty(); });
}

Configuration& chosen_configuration(std::span<Configuration> all, const std::string& folder,
                                    const Search& search) {
  constexpr std::size_t most_shown = 5;
  const auto preferred = std::ranges::find(all, true, &Configuration::is_default);
  if (all.size() == 1 || preferred != all.end()) return all.size() == 1 ? all[0] : *preferred;
  std::vector<Reading> readings;
  for (const Configuration& one : all.first(std::min(all.size(), most_shown))) {
    Reading& reading = readings.emplace_back(one.name);
    for (const SplitGlobs& split : one.splits)
      reading.patterns.insert(reading.patterns.end(), split.globs.begin(), split.globs.end());
  }
  search.refuse(
      fmt::format("{} has {} configurations, and none is its default.", folder, all.size()),
      std::move(readings));
}

}  // namespace

std::string snapshot_in(const std::string& folder) {
  std::error_code absent;
  std::string snapshots = folder + "/snapshots";
  if (!std::filesystem::is_directory(snapshots, absent) ||
      !std::filesystem::is_directory(folder + "/blobs", absent))
    return folder;
  if (!is_file_at(folder + "/refs/main")) return snapshots;
  const std::string revision = read_text_file(folder + "/refs/main");
  return snapshots + "/" + revision.substr(0, revision.find_first_of("\n/"));
}

std::optional<DeclaredSplit> declared_split(const std::string& pattern, const std::string& named,
                                            const OpenOptions& options) {
  const std::string folder = named.ends_with('/') ? named.substr(0, named.size() - 1) : named;
  std::vector<Configuration> all = configurations_in_readme(folder);
  if (all.empty()) all = configurations_in_manifests(folder);
  if (all.empty()) all = configurations_in_cache(folder, options.stop);
  if (all.empty()) return std::nullopt;
  std::vector<DataFile> files;
  walk_folders(folder, [&](std::vector<DataFile> some) {
    check_not_stopped(options.stop);
    std::ranges::move(some, std::back_inserter(files));
    return true;
  });
  for (Configuration& one : all) find_files(one, files);
  std::erase_if(all, [](const Configuration& one) { return one.splits.empty(); });
  if (all.empty()) return std::nullopt;

  Search search(options);
  search.begin(pattern);
  Configuration& chosen = chosen_configuration(all, folder, search);
  std::vector<DataLayout::Split> splits;
  std::set<std::string> declared;
  for (const SplitGlobs& split : chosen.splits) {
    // Images have their classes in folders or in a table, which the usual search knows.
    if (std::ranges::any_of(split.files, has_image_name)) return std::nullopt;
    const SplitRole role = split_of_folder(split.name).role;
    splits.push_back({split.name, role == SplitRole::none ? SplitRole::other : role, folder});
    for (const DataFile& file : split.files) declared.insert(file.path);
  }
  search.choose(splits, folder, /*can_merge=*/false);
  Matches matches{.shares = {{}}};
  for (std::size_t i = 0; i < splits.size(); ++i) {
    if (!splits[i].is_read) continue;
    splits[i].files = chosen.splits[i].files.size();
    if (chosen.is_whole && splits[i].files < chosen.splits[i].globs.size()) {
      throw DataError({.file = folder},
                      fmt::format("the split {} has only {} of its {} shards", splits[i].name,
                                  splits[i].files, chosen.splits[i].globs.size()));
    }
    std::ranges::move(chosen.splits[i].files, std::back_inserter(matches.files));
    std::ranges::move(chosen.splits[i].globs, std::back_inserter(matches.shares[0].globs));
  }
  matches.shares[0].files = matches.files.size();
  search.add(splits);
  for (const DataFile& file : files) {
    if (!declared.contains(file.path)) pass_over(file, search.layout());
  }
  return DeclaredSplit{std::move(matches), search.finish()};
}

}  // namespace stoker::detail
