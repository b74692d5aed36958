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

/// A task on the fields of `positions`. Its metrics are the unweighted losses, and the others that
/// docs/lc0.md lists. Its outputs are the policy's 1858 logits, then the value (three logits, or
/// one number), and then the plies left if it has that head.
///
/// Throws ConfigError for a setting out of range.
std::unique_ptr<Task> make_task(TaskOptions options);

/// The options in a `Checkpoint::task`. Empty if it is another task's.
std::optional<TaskOptions> parse_task(std::string_view description);

}  // namespace stoker::lc0
