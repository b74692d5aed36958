#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "stoker/tools/summary/reader.h"

// Finds training runs on disk, as `stoker runs list` and `stoker report` do. Any thread may call
// these functions, also while a run is being written.

namespace stoker {

enum class RunState : std::uint8_t {
  running,   ///< A process is training or writing summaries there.
  finished,  ///< It has reached its last step.
  stopped,   ///< It ended before that, and can be resumed if it has a checkpoint.
  foreign,   ///< Another program wrote it.
};

/// Returns the state's name: "running".
std::string to_string(RunState state);

/// A folder with Stoker's checkpoints, or with TensorBoard's event files of any program.
struct TrainingRun {
  std::filesystem::path folder;
  /// Its path below the folder that all the runs which were found together share.
  std::string name;
  /// What its event files held when it was found, with the scores that `stoker eval` left in it.
  /// `log.problems` names each file that is damaged. What comes before the damage is kept.
  RunLog log;

  /// Returns the tags of at most two curves that sum it up: a loss, and an accuracy on other data
  /// than the training's if it has one.
  std::vector<std::string> headline_tags() const;

  // These look at the folder anew at each call.

  /// Returns the last step that it has logged or saved, if there is one.
  std::optional<std::int64_t> step() const;
  RunState state() const;
  /// Returns the time since anything was last written in its folder.
  std::chrono::duration<double> age() const;
  /// Returns the size of all the files in and below its folder.
  std::uint64_t bytes() const;
};

/// Reads the runs in these folders and below them. It follows links, but into no folder twice.
/// Throws ConfigError for a path that is no readable folder.
std::vector<TrainingRun> find_runs(std::span<const std::filesystem::path> folders);

}  // namespace stoker
