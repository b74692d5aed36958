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

/// A run of Lc0's official TensorFlow trainer, under the names of the keys in its YAML file.
///
/// Flags override the file. `--batch_size` is for each clone, while the file's is for all of them
/// together. `--learning_rate` and the other flags of a schedule replace `lr_values`. With no file,
/// `stoker train --data` uses the defaults below, but with `mask_legal_moves` on, and with the
/// shape of `--checkpoint_path` if that is given.
///
/// A key that is near a known one is an error, and any other unknown or obsolete key gets a notice.
/// The file is UTF-8, and may have a BOM, CRLF, and paths of Windows, bare or in single quotes.
/// Paths are relative to the working folder. The defaults are in brackets.
///
/// **Keys at the top**
///
/// - `name` (`lc0`): The run's folder is `path/name`, and its networks' names begin with this.
/// - `gpu` (the first): An index, a list or `all`, with a clone on each. Without a GPU, the run
///   takes the CPU and gives a notice.
///
/// **Keys under `dataset`**
///
/// - `input`: Folders, archives, chunks or patterns. It may be one, or a list.
/// - `train_ratio` (0.9): The share of the chunks that trains. The rest is the test set.
/// - `input_train`, `input_test`: Two inputs in place of one. `train_ratio` then divides
///   `num_chunks` between them.
/// - `input_validation`: Data that is scored whole and unsampled, with the averages if there are
///   any. The best checkpoint is kept in `best/`.
/// - `num_chunks` (all): Takes only this many of the newest chunks.
/// - `sort_type` (`mtime`): What makes a chunk new: its time, the `number` in its name, or its
///   `name`.
/// - `allow_less_chunks` (false): Accepts fewer than `num_chunks`.
/// - `train_workers`, `test_workers` (no limit): The most threads that read and decode.
///
/// **Keys under `training`**
///
/// - `path` (`runs`): The parent of the run's folder.
/// - `batch_size` (1024): The positions in a step.
/// - `num_batch_splits` (1): A step takes its positions in this many passes, which saves memory.
///   Batch norm sees one pass at a time.
/// - `shuffle_size` (100,000): The shuffle window, in positions. Each takes under 1K.
/// - `total_steps` (10,000): The run ends at the next multiple of this, where the schedule begins
///   again.
/// - `lr_values` (0.02), `lr_boundaries`: The rates, and the steps at which each gives way to the
///   next.
/// - `warmup_steps` (0): The rate rises in a straight line over these steps.
/// - `policy_loss_weight`, `value_loss_weight`, `moves_left_loss_weight` (1): The factors of the
///   three losses.
/// - `reg_term_weight` (1): The factor of `0.00005 * sum(w^2)`.
/// - `mask_legal_moves` (false): Leaves illegal moves out of the policy's softmax.
/// - `q_ratio` (0): The search's share in the value's target. The rest is the game's result.
/// - `max_grad_norm` (10,000): Clips the gradient's length.
/// - `precision` (`single`), `loss_scale` (128): `half` computes in float16 on a GPU, and starts
///   with that scale of the loss.
/// - `renorm` (false): Batch renormalisation, with `renorm_max_r` (1), `renorm_max_d` (0) and
///   `renorm_momentum` (0.99). It cannot change within a run.
/// - `swa` (false), `swa_steps`, `swa_max_n` (0): Every `swa_steps`, the average `a` becomes
///   `(n * a + w) / (n + 1)`, where n counts up to `swa_max_n`.
/// - `swa_output` (false): `--output=FILE` gets the averages, and not the last weights.
/// - `test_steps`, `validation_steps` (2,000): The steps between tests and between validations.
///   Both also come at the end, and a test comes at the start.
/// - `num_test_positions` (10 for each test chunk): Under SWA, the weights and their averages get
///   half each.
/// - `train_avg_report_steps` (200): The steps between the lines of averaged training metrics.
/// - `checkpoint_steps` (none): The steps between saves. The run also saves each hour and at its
///   end, and keeps 50 checkpoints and all its networks.
/// - `diff_focus_min` (1), `diff_focus_slope` (0), `diff_focus_q_weight` (6),
///   `diff_focus_pol_scale` (3.5): See `DataOptions`.
///
/// **Keys under `model`**
///
/// - `filters` (64), `residual_blocks` (6), `se_ratio` (4): The SE-ResNet's width, its depth, and a
///   divisor of the width.
/// - `policy` (`convolution`): Or `attention`, or `classical` with `policy_channels` (32).
/// - `value` (`wdl`): Or `classical`.
/// - `moves_left` (`v1`): Or `none`.
/// - `input_type` (the data's): `classic`, `frc_castling`, `canonical`, `canonical_100`,
///   `canonical_v2`, `canonical_armageddon` or `canonical_v2_armageddon`. A record of another type
///   is a bad one.
/// - `default_activation` (`relu`): Or `mish`.
/// - `virtual_batch_size` (none): Batch norm takes groups of this many positions.
/// - `pol_embedding_size`, `pol_encoder_d_model`, `policy_d_model` (`filters`): The attention
///   policy's widths.
/// - `pol_encoder_layers` (1), `pol_encoder_heads` (2), `pol_encoder_dff` (1.5 times `filters`),
///   `dropout_rate` (0): The attention policy's encoder.
///
/// **Differences from the official trainer**
///
/// - It appends `*.gz` to the input, and reads versions 3 to 6. Stoker also searches folders and
///   archives, and reads version 7, zstd and plain files.
/// - It draws the test set anew at each start. In Stoker a chunk's side follows from its name, so
///   adding games moves none, and the share is only near `train_ratio`. If no chunk would train,
///   all do.
/// - On a small data set it fills the window with repeats, or hangs. Stoker gives each kept
///   position once an epoch.
/// - It tests on other positions each time. Stoker uses the same ones, so that tests can be
///   compared.
/// - Its validation drops a short last batch. Stoker counts every position.
/// - It goes on after a damaged chunk. Stoker stops, unless it has `--on_error=skip`.
/// - It fails on a classical value head. Stoker trains that on the squared error.
/// - It keeps the loss scale of `precision: half` fixed. Stoker adapts it, and on a CPU takes
///   single precision, with a notice.
/// - Stoker cannot read its checkpoints. To move a run over, pass its last .pb.gz as
///   `--checkpoint_path`, with a new `name` or `--train_dir`. The run then begins at step 0.
/// - Stoker refuses transformers (`encoder_layers`), and the tables of forks, such as
///   `loss_weights`.
/// - In Stoker, `lookahead_optimizer` gives a notice and has no effect.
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
