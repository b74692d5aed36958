#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "stoker/tools/summary/reader.h"

namespace stoker::cli {

/// A folder with event files of any program's, or with Stoker's checkpoints.
struct Run {
  std::filesystem::path folder;
  /// Its path below the folder that all the runs share.
  std::string name;
  /// With the curves and images of what `stoker eval` left in it.
  detail::RunLog log;

  /// The last that it has logged or saved.
  std::optional<std::int64_t> step() const;
  /// At most two, to sum it up: a loss, and an accuracy on other data than the training's if it has
  /// one.
  std::vector<std::string> headline_tags() const;
};

/// Reads the runs in those folders and below them, and notices each damaged file. Throws
/// ConfigError for a path that is no folder.
std::vector<Run> find_runs(const std::vector<std::string>& folders);

/// With four digits that count: "0.9239", "2,400" or "1e-05".
std::string metric_text(double value);

}  // namespace stoker::cli
