#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

#include "stoker/trainer/lc0/config.h"

// These turn the official trainer's configuration into all that `stoker train --cfg` runs:
//
//     lc0::TrainingPlan plan = lc0::plan_training(lc0::read_config("first-run.yaml"));
//     Trainer trainer(*lc0::make_task(plan.task), std::move(plan.input.batches), plan.input.run,
//                     plan.trainer);

namespace stoker::lc0 {

struct TrainingPlan {
  Input input;
  TaskOptions task;
  /// Each save also writes the engine's networks. Its `tests` are "test", and with SWA "test_swa".
  TrainerOptions trainer;
  /// 0 if there is no test set.
  std::size_t test_chunks = 0;
  /// The step at which the run will end, unless its epochs do first.
  std::uint64_t last_step = 0;
};

/// Looks at the data and the machine, and writes nothing. Throws ConfigError for settings that
/// cannot work, and DataError for data that cannot.
TrainingPlan plan_training(Config config);

/// `name-<step>.pb.gz` in `train_dir`, or `name-swa-<step>.pb.gz` for the averages.
///
/// Each save writes these with 16 bits a weight, while checkpoints keep the full precision. Neither
/// they nor `--output` replace another trainer's network.
std::filesystem::path network_path(const std::filesystem::path& train_dir, const std::string& name,
                                   std::uint64_t step, bool averaged = false);

/// A checkpoint's weights or their averages, for `write_network`. Throws ConfigError if it is of
/// another task.
Network network_of(const Checkpoint& checkpoint, bool averaged = false);

struct EvaluationPlan {
  Input input;
  /// Its `weights` are those to use.
  Checkpoint checkpoint;
  TaskOptions task;
  Placement placement;
};

/// Its `checkpoint_path` may also be a network of the engine's. The losses are as in `losses` if
/// that is given, and else as the checkpoint was trained, or with illegal moves masked.
EvaluationPlan plan_evaluation(EvaluationRequest request,
                               const std::optional<TaskOptions>& losses = {});

}  // namespace stoker::lc0
