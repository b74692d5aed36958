#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "stoker/pipeline/lc0/network.h"
#include "stoker/trainer/task.h"

namespace stoker::lc0 {

/// A network of Leela Chess Zero and its losses, under the official trainer's names.
struct TaskOptions {
  NetworkOptions network;

  double policy_loss_weight = 1;
  double value_loss_weight = 1;
  double moves_left_loss_weight = 1;
  /// Leaves illegal moves out of the policy's softmax.
  bool mask_legal_moves = false;
  /// The search's share in the value's target. The rest is the game's result.
  double q_ratio = 0;

  /// Batch renormalisation, whose corrections are clipped to these two.
  bool renorm = false;
  double renorm_max_r = 1;
  double renorm_max_d = 0;
  double renorm_momentum = 0.99;
  /// Without `renorm`, normalises groups of this many rows. 0 takes them all together.
  std::int64_t virtual_batch_size = 0;
  /// It applies to the attention policy's encoder layers.
  double dropout_rate = 0;
};

/// A task on the fields of `positions`. Its outputs are the policy's 1858 logits, then the value
/// (three logits, or one number), and then the plies left if it has that head.
///
/// Among its metrics, losses are means over the positions before their weights, and accuracies are
/// fractions:
///
/// - `policy_loss` and `value_loss` are the cross-entropy with the target, or for a classical value
///   head the squared error.
/// - `policy_accuracy` and `value_accuracy` say how often the largest output is the target's
///   largest.
/// - `policy_entropy` is the policy's entropy, and `policy_uniform_loss` its cross-entropy with all
///   legal moves alike.
/// - `mse_loss` is a quarter of the squared error of win minus loss.
/// - `moves_left_loss` is Huber's loss in units of 20 plies, and `moves_left_mean_error` the mean
///   error in plies.
///
/// Throws ConfigError for a setting out of range.
std::unique_ptr<Task> make_task(TaskOptions options);

/// The options in a `Checkpoint::task`. Empty if it is another task's.
std::optional<TaskOptions> parse_task(std::string_view description);

}  // namespace stoker::lc0
