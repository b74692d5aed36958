#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "stoker/trainer/lc0/task.h"
#include "stoker/trainer/plan.h"

namespace stoker::lc0 {

/// A run of the official trainer, under its keys' names. docs/lc0-config.md says what each does.
struct Config {
  /// The keys that have a flag of Stoker's, such as `input`, `num_chunks` and `shuffle_size`. Where
  /// it sets something that a member below also does, it has the last word.
  TrainingRequest run{.input = {.batch_size = 0, .common_queue_min = 100'000},
                      .optimizer = {.name = "nesterov",
                                    .weight_decay = 1e-4,
                                    .clip_gradient_norm = 10'000,
                                    .loss_scale = 128},
                      .save_interval_secs = 3600,
                      .max_to_keep = 50,
                      .gradient_accumulation_steps = 0};
  /// An `input_format` of 0 takes the data's.
  TaskOptions task{.network = {.input_format = 0}};
  /// Takes the network's shape from the checkpoint or the first weights, if there are any.
  bool shape_is_open = true;

  std::string name = "lc0";
  std::filesystem::path path = "runs";
  /// The GPU of each clone. By default Stoker chooses.
  std::vector<int> gpus;
  bool all_gpus = false;

  /// If it is set, the run's input is `input_train`, and is not split.
  std::vector<std::string> input_test;
  double train_ratio = 0.9;
  bool allow_less_chunks = false;
  /// Upper limits. 0 is none.
  std::uint64_t train_workers = 0;
  std::uint64_t test_workers = 0;

  /// For all the clones and workers together, unless the run's input has one.
  std::uint64_t batch_size = 1024;
  std::uint64_t num_batch_splits = 1;
  /// The run ends at the next multiple of this, and the schedule begins again there.
  std::uint64_t total_steps = 10'000;
  std::vector<double> lr_values = {0.02};
  std::vector<std::uint64_t> lr_boundaries;
  std::uint64_t warmup_steps = 0;
  /// Takes float16 on a GPU.
  bool half_precision = false;

  /// For these four, 0 means at the end alone.
  std::uint64_t test_steps = 2000;
  std::uint64_t validation_steps = 2000;
  std::uint64_t train_avg_report_steps = 200;
  std::uint64_t checkpoint_steps = 0;
  /// The default is ten positions for each chunk of the test set.
  std::optional<std::uint64_t> num_test_positions;

  bool swa = false;
  std::uint64_t swa_steps = 0;
  std::uint64_t swa_max_n = 0;
  bool swa_output = false;
};

/// Reads the official trainer's YAML. `on_notice` is told of each key that has no effect. Throws
/// ConfigError with the line at fault, and with a suggestion for a mistyped key.
Config read_config(const std::filesystem::path& path,
                   const std::function<void(const std::string&)>& on_notice = nullptr);

}  // namespace stoker::lc0
