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
///
/// A run's folder holds these files:
///
/// - `checkpoint-<step>.safetensors` has the model's variables, under PyTorch's names and shapes.
/// - `checkpoint-<step>.averages.safetensors` has their moving averages, under the same names.
/// - `checkpoint-<step>.optimizer.safetensors` has the optimizer's state.
/// - `checkpoint-<step>.json` has the format's version, the other members of this struct, and the
///   check values. Its flags are stored without secrets.
/// - `best/` has the checkpoint that validated best, with its scores and without the optimizer's
///   state.
/// - `events.out.tfevents.*` are for TensorBoard, and `eval/` has the same from `stoker eval`.
/// - `.stoker-unsaved` has the flags until the first save, so that the same command finds its
///   folder after a kill.
/// - `finished` is empty, and says that the run has reached its end.
///
/// Each file is flushed and then renamed into place, so an interrupted save leaves the checkpoint
/// before it as the newest. A run that finds its newest checkpoint damaged gives those files the
/// ending `.damaged`. A folder that another run is using is refused, and a killed run leaves no
/// stale lock.
///
/// A run replaces and removes only what Stoker saved. It is refused at its start if its folder or
/// `best/` holds one of these:
///
/// - A `checkpoint-<step>.json`, or an optimizer's file, that another program wrote.
/// - Weights under a checkpoint's name, with neither of those beside them, for a step that is yet
///   to come. Those of earlier steps stay.
/// - Another trainer's Lc0 network, under a name that this run would use.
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
///
/// Weights may be float32, float16 or bfloat16. A `.pth` file is a Python pickle, and is refused.
/// Hugging Face's cache is found as `huggingface_hub` finds it: by `HF_HUB_CACHE`,
/// `HUGGINGFACE_HUB_CACHE`, `HF_HOME` or `XDG_CACHE_HOME`.
Checkpoint read_checkpoint(const std::filesystem::path& path,
                           CheckpointParts parts = CheckpointParts::all,
                           const std::function<void(const Error&)>& on_damage = nullptr);

}  // namespace stoker
