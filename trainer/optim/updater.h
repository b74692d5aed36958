#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "stoker/trainer/optim/gradients.h"
#include "stoker/trainer/optim/update_rule.h"
#include "stoker/trainer/optim/weights.h"

namespace stoker::detail {

/// Turns the gradient into one update. Every device has the whole gradient and updates its own
/// weights, as every worker does. The clones that share a device each take a shard, and keep the
/// optimizer's state for it.
///
/// The host reads nothing of the gradient during a step: clipping it, skipping an update and moving
/// the loss scale are all worked out on the device.
///
/// Invariant: in a step, all calls of `measure` end before any of `apply` begins. Calls for
/// different clones write to different memory, and need no lock.
class Updater {
 public:
  /// `weights` and `gradients` must outlive it. `threads` is what libtorch gives each clone. With
  /// `scales_loss` the gradients are those of the `scaled` loss.
  Updater(const Weights& weights, const Gradients& gradients, OptimizerOptions options,
          std::size_t threads, bool scales_loss);

  /// The part of the weight decay term that falls in a clone's shard.
  at::Tensor penalty(std::size_t clone) const;
  /// Keeps float16's small gradients from vanishing. The factor halves when they overflow, which
  /// skips that update, and doubles after 2,000 steps in which they did not.
  at::Tensor scaled(std::size_t clone, const at::Tensor& loss) const;

  /// Whether `apply` depends on the length of the whole gradient, which `measure` finds.
  bool measures() const { return scales_loss_ || options_.clip_gradient_norm > 0; }
  void measure(std::size_t clone);
  /// `step` counts from 1.
  void apply(std::size_t clone, double rate, std::uint64_t step);
  /// Throws Error if the last gradient that was measured is not finite at any scale. It waits for
  /// that step's update, so call it when clone 0's device is known to be past that.
  void check() const;

  /// Makes the next `apply` keep the gradient that the optimizer gets.
  void keep_gradient();
  /// Returns that gradient, on clone 0's device. It is undefined if the update was skipped.
  at::Tensor take_gradient();

  std::string_view optimizer() const { return rule_.name; }
  /// The state is by variable, so it can be restored for any number of clones. A variable that was
  /// not trained before starts afresh.
  Arrays save() const;
  void restore(const Arrays& state);

 private:
  struct Measured {
    at::Tensor gradient;
    at::Tensor squares;
  };
  struct Outcome {
    bool applied = true;
    bool fatal = false;
  };

  at::Tensor gradient_of_loss(std::size_t clone, std::int64_t begin, std::int64_t end) const;
  at::Tensor squares_of(const at::Tensor& flat) const;
  at::Tensor settle_length(std::size_t clone, std::uint64_t step);
  void update_run(const Update& update, std::int64_t begin, const at::Tensor& applies) const;
  Outcome last_outcome() const;

  const Weights* weights_;
  const Gradients* gradients_;
  OptimizerOptions options_;
  UpdateRule rule_;
  double decay_;
  std::int64_t run_length_;
  bool scales_loss_;
  std::vector<std::vector<at::Tensor>> slots_;  // Indexed by slot, and then by clone.
  std::vector<Measured> measured_;
  // For each clone, the scale and the steps taken at it.
  std::vector<at::Tensor> scales_;
  at::Tensor kept_gradient_;
  // The last step that was measured, and its `Outcome` on the way to the host.
  std::uint64_t outcome_step_ = 0;
  std::unique_ptr<DeviceCopy> outcome_;
  at::Tensor outcome_flags_;
};

}  // namespace stoker::detail
