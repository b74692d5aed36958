#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include <ATen/ops/_foreach_lerp.h>

#include "stoker/trainer/averaging.h"
#include "stoker/trainer/devices/tensor_view.h"
#include "stoker/trainer/loop/require.h"
#include "stoker/trainer/optim/weights.h"

namespace stoker::detail {

/// Averages of all the variables that hold floats: moving ones as TF-Slim keeps them, or SWA's.
/// Each clone of the first device keeps those of its shard, and clone 0 also those of its state.
class Averages {
 public:
  /// They start at the variables' values. `weights` must outlive it. Give `decay` or `swa`.
  Averages(const Weights& weights, std::optional<double> decay, std::optional<SwaOptions> swa)
      : weights_(&weights), decay_(decay.value_or(0)), swa_(swa), shards_(weights.clones()) {
    if (decay && swa) throw ConfigError("give moving_average_decay or swa, not both.");
    require_fraction("moving_average_decay", decay_);
    if (swa) require_positive("swa_steps", static_cast<double>(swa->every_n_steps));
    for (const std::size_t clone : weights.clones_beside(0)) shards_[clone] = shard(clone).clone();
    for (const Variable& variable : weights.variables()) {
      if (variable.role != Role::state || !variable.value.is_floating_point()) continue;
      state_.push_back(variable);
      state_averages_.push_back(variable.value.clone());
    }
  }

  /// Follows the clone's part of an update.
  void update(std::size_t clone, std::uint64_t steps_before) {
    if (!is_due(steps_before) || !shards_[clone].defined()) return;
    const double share = share_of_new(steps_before);
    shards_[clone].lerp_(shard(clone), share);
    if (clone != 0 || state_.empty()) return;
    std::vector<at::Tensor> values;
    values.reserve(state_.size());
    for (const Variable& variable : state_) values.push_back(variable.value);
    at::_foreach_lerp_(state_averages_, values, share);
  }

  /// Call it once all the clones' updates have ended.
  void end_step(std::uint64_t steps_before) {
    if (swa_ && is_due(steps_before)) count_ = std::min(count_, swa_->max_count) + 1;
  }

  /// Call it once the checkpoint has its weights and its optimizer's state.
  void save(Checkpoint& checkpoint) const {
    checkpoint.averages = checkpoint.weights;
    if (swa_ && count_ == 0) return;
    weights_->save_shards(shards_, "", checkpoint.averages);
    for (std::size_t i = 0; i < state_.size(); ++i)
      checkpoint.averages[state_[i].name] = to_array(state_averages_[i]);
    if (!swa_) return;
    checkpoint.optimizer_state[count_name] = {
        DType::int64, {}, Buffer::copy_of(std::as_bytes(std::span(&count_, 1)))};
  }

  void restore(const Checkpoint& checkpoint) {
    if (checkpoint.averages.empty()) return;
    weights_->restore_shards(shards_, "", checkpoint.averages);
    for (std::size_t i = 0; i < state_.size(); ++i)
      load_into(state_averages_[i], checkpoint.averages, state_[i].name);
    const auto count = checkpoint.optimizer_state.find(count_name);
    if (count != checkpoint.optimizer_state.end() && count->second.shape().empty()) {
      count_ = count->second.as<std::int64_t>().front();
    }
  }

 private:
  static constexpr const char* count_name = "swa_count";

  bool is_due(std::uint64_t steps_before) const {
    return !swa_ || (steps_before + 1) % swa_->every_n_steps == 0;
  }

  // In a moving average early steps count for more, so that the first values are soon forgotten.
  double share_of_new(std::uint64_t steps_before) const {
    if (swa_) return 1 / static_cast<double>(std::min(count_, swa_->max_count) + 1);
    const auto steps = static_cast<double>(steps_before);
    return 1 - std::min(decay_, (1 + steps) / (10 + steps));
  }

  at::Tensor shard(std::size_t clone) const {
    const auto [begin, end] = weights_->shard(clone);
    return weights_->flat(clone).slice(0, begin, end);
  }

  const Weights* weights_;
  double decay_;
  std::optional<SwaOptions> swa_;
  std::uint64_t count_ = 0;  // How many sets of weights SWA's average stands for.
  std::vector<at::Tensor> shards_;
  std::vector<Variable> state_;
  std::vector<at::Tensor> state_averages_;
};

}  // namespace stoker::detail
