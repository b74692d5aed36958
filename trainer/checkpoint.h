#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "stoker/pipeline/core/array.h"
#include "stoker/runtime/error.h"
#include "stoker/trainer/step_result.h"

namespace stoker {

/// Flags by name, as text.
using RunSettings = std::map<std::string, std::string, std::less<>>;

/// A run between two steps: all that it takes to go on as if it had never stopped. Random numbers
/// are keyed by the seed and the step, so they need no state.
///
/// On disk it is `checkpoint-<step>.json`, with a safetensors file beside it for each set of
/// arrays. The JSON appears last and goes first, and has check values for all of it. One process
/// may write to a folder while others read it.
struct Checkpoint {
  /// The number of steps done.
  std::uint64_t step = 0;
  /// `Task::description`. Empty for weights that came without a JSON file.
  std::string task;
  Arrays weights;
  /// The weights' moving averages, under the same names. It is empty unless the run keeps them.
  Arrays averages;

  std::string optimizer;
  /// Named `<slot>/<variable>`.
  Arrays optimizer_state;

  /// These three decide the order in which sums are taken, and so the last bits of every weight.
  /// A run on GPUs stores 0 threads.
  std::size_t num_clones = 0;
  std::size_t threads_per_clone = 0;
  std::size_t worker_replicas = 1;

  /// The chief's `Stream::save`. Empty if the input cannot replay.
  std::string position;
  /// Every worker's, if they are not all the same.
  std::vector<std::string> worker_positions;

  /// `TrainerOptions::settings`.
  RunSettings settings;
  /// The "loss" and metrics of this step's validation, if it had one.
  Metrics scores;
};

/// Makes the folder if need be, and returns the path of the JSON file. Throws Error if it cannot
/// write, which leaves nothing of this checkpoint, and those of other steps as they were. It
/// throws ConfigError rather than replace a file that is no part of a checkpoint of Stoker's.
std::filesystem::path write_checkpoint(const std::filesystem::path& folder,
                                       const Checkpoint& checkpoint);

/// Removes all but the `keep` checkpoints with the most steps, and what interrupted saves have
/// left. Only the folder's one writer may call it. Throws ConfigError, and removes nothing, if
/// another program's checkpoint is among them.
void prune_checkpoints(const std::filesystem::path& folder, std::size_t keep);

/// The JSON file of the checkpoint with the most steps, if the folder exists and has one.
std::optional<std::filesystem::path> newest_checkpoint(const std::filesystem::path& folder);

enum class CheckpointParts : std::uint8_t { all, without_optimizer_state, without_arrays };

/// `path` is one of these:
///
/// - A run's folder, for its newest sound checkpoint. `on_damage` is told of each newer one.
/// - A checkpoint's JSON or weights, or their name without its extension.
/// - For weights alone: a safetensors file from another program, a folder with model.safetensors,
///   or the name of a model in Hugging Face's cache on this machine.
///
/// Throws ConfigError if there is no such thing or a later release wrote it, and Error if it is
/// damaged.
Checkpoint read_checkpoint(const std::filesystem::path& path,
                           CheckpointParts parts = CheckpointParts::all,
                           const std::function<void(const Error&)>& on_damage = nullptr);

}  // namespace stoker
