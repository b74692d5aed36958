#include "stoker/trainer/optim/updater.h"

#include <algorithm>
#include <limits>
#include <string>
#include <utility>

#include <ATen/ops/stack.h>
#include <ATen/ops/where.h>
#include <fmt/format.h>

#include "stoker/runtime/error.h"
#include "stoker/trainer/devices/tensor_view.h"

namespace stoker::detail {
namespace {

// An update makes about ten passes over its weights. On the CPU it takes them in runs that stay in
// the cache meanwhile; this is also the least that libtorch will hand to one of its threads.
constexpr std::int64_t floats_per_thread = 32'768;

constexpr double steps_before_doubling = 2'000;
// A checkpoint stores the loss scale, and the steps taken at it, under this name.
constexpr const char* loss_scale_name = "loss_scale";

void move_scale(const at::Tensor& state, const at::Tensor& finite) {
  const at::Tensor scale = state[0];
  const at::Tensor steps = state[1];
  steps.add_(1).mul_(finite);
  const at::Tensor grows = steps.ge(steps_before_doubling);
  scale.copy_(scale.addcmul(scale, grows.to(at::kDouble)).where(finite, scale.div(2)));
  steps.masked_fill_(grows, 0);
}

}  // namespace

Updater::Updater(const Weights& weights, const Gradients& gradients, OptimizerOptions options,
                 std::size_t threads, bool scales_loss)
    : weights_(&weights),
      gradients_(&gradients),
      options_(std::move(options)),
      rule_(find_update_rule(options_)),
      decay_(options_.weight_decay.value_or(rule_.decouples_decay ? 0.01 : 0.00004)),
      run_length_(weights.flat(0).is_cpu() ? floats_per_thread * static_cast<std::int64_t>(threads)
                                           : weights.size()),
      scales_loss_(scales_loss),
      slots_(rule_.slots.size()),
      measured_(weights.clones()) {
  for (std::size_t clone = 0; clone < weights.clones(); ++clone) {
    const at::Tensor& own = weights.flat(clone);
    const auto [begin, end] = weights.shard(clone);
    for (std::size_t i = 0; i < slots_.size(); ++i) {
      slots_[i].push_back(own.new_full({end - begin}, rule_.slots[i].initial));
    }
    scales_.push_back(own.new_zeros({2}, at::kDouble));
    scales_.back()[0].fill_(scales_loss ? options_.loss_scale : 1);
  }
}

// By runs, because one dot product of millions of floats is off in the third digit on the CPU.
at::Tensor Updater::squares_of(const at::Tensor& flat) const {
  const at::Tensor squares = flat.new_zeros({}, at::kDouble);
  for (std::int64_t begin = 0; begin < flat.numel(); begin += run_length_) {
    const at::Tensor run = flat.slice(0, begin, begin + run_length_);
    squares.add_(run.dot(run));
  }
  return squares;
}

at::Tensor Updater::penalty(std::size_t clone) const {
  const bool in_loss = decay_ != 0 && !rule_.decouples_decay;
  const auto [begin, end] = weights_->shard(clone);
  return squares_of(weights_->flat(clone).slice(0, begin,
                                                in_loss ? std::min(end, weights_->decayed()) : 0))
      .mul_(decay_ / 2);
}

at::Tensor Updater::scaled(std::size_t clone, const at::Tensor& loss) const {
  return scales_loss_ ? loss.mul(scales_[clone][0]) : loss;
}

at::Tensor Updater::gradient_of_loss(std::size_t clone, std::int64_t begin,
                                     std::int64_t end) const {
  at::Tensor total = gradients_->total(clone, begin, end);
  if (scales_loss_) total.div_(scales_[clone][0].to(at::kFloat));
  const std::int64_t decayed_end = std::min(end, weights_->decayed());
  if (decay_ != 0 && !rule_.decouples_decay && begin < decayed_end) {
    total.slice(0, 0, decayed_end - begin)
        .add_(weights_->flat(clone).slice(0, begin, decayed_end), decay_);
  }
  return total;
}

void Updater::measure(std::size_t clone) {
  const auto [begin, end] = weights_->shard(clone);
  const at::Tensor gradient = gradient_of_loss(clone, begin, end);
  measured_[clone] = {gradient, squares_of(gradient)};
}

// Does all that follows from the gradient's length, and returns whether that is finite.
at::Tensor Updater::settle_length(std::size_t clone, std::uint64_t step) {
  at::Tensor squares;
  for (const std::size_t peer : weights_->clones_beside(clone)) {
    squares = squares.defined() ? squares.add(measured_[peer].squares) : measured_[peer].squares;
  }
  at::Tensor finite = squares.lt(std::numeric_limits<double>::infinity());
  const at::Tensor overflowed = finite.logical_not();
  if (const double most = options_.clip_gradient_norm; most > 0) {
    // A factor that is not a number would spoil the zeros between the variables for good.
    const at::Tensor factor = squares.rsqrt().mul_(most).clamp_max_(1).masked_fill_(overflowed, 0);
    measured_[clone].gradient.mul_(factor.to(at::kFloat));
  }
  if (clone == 0) {
    const at::Tensor fatal = overflowed.logical_and(scales_[clone][0].le(1));
    outcome_ = weights_->device(clone).download({{"flags", at::stack({finite, fatal})}});
    outcome_flags_ = outcome_->claim().at("flags");
    outcome_step_ = step;
  }
  if (scales_loss_) move_scale(scales_[clone], finite);
  return finite;
}

void Updater::apply(std::size_t clone, double rate, std::uint64_t step) {
  const at::Tensor finite = measures() ? settle_length(clone, step) : at::Tensor();
  const at::Tensor measured = std::exchange(measured_[clone].gradient, {});
  const Weights::Shard shard = weights_->shard(clone);
  std::vector<at::Tensor> slots(slots_.size());
  for (std::int64_t begin = shard.begin; begin < shard.end; begin += run_length_) {
    const std::int64_t end = std::min(begin + run_length_, shard.end);
    const auto part = [&](const at::Tensor& of_shard) {
      return of_shard.slice(0, begin - shard.begin, end - shard.begin);
    };
    for (std::size_t i = 0; i < slots.size(); ++i) slots[i] = part(slots_[i][clone]);
    const at::Tensor gradient = measures() ? part(measured) : gradient_of_loss(clone, begin, end);
    if (kept_gradient_.defined() && weights_->is_on_first_device(clone)) {
      kept_gradient_.slice(0, begin, end).copy_(gradient);
    }
    update_run({.weights = weights_->flat(clone).slice(0, begin, end),
                .gradient = gradient,
                .slots = slots,
                .rate = rate,
                .step = step},
               begin, scales_loss_ ? finite : at::Tensor());
  }
}

// The host does not know yet whether the update `applies`, so the device makes it, and then takes
// it back if need be.
void Updater::update_run(const Update& update, std::int64_t begin,
                         const at::Tensor& applies) const {
  std::vector<std::pair<at::Tensor, at::Tensor>> earlier;
  if (applies.defined()) {
    earlier.emplace_back(update.weights, update.weights.clone());
    for (const at::Tensor& slot : update.slots) earlier.emplace_back(slot, slot.clone());
  }
  if (rule_.decouples_decay && begin < weights_->decayed()) {
    update.weights.slice(0, 0, weights_->decayed() - begin).mul_(1 - update.rate * decay_);
  }
  rule_.apply(update, options_);
  for (auto& [now, before] : earlier) at::where_out(now, applies, now, before);
}

Updater::Outcome Updater::last_outcome() const {
  if (!outcome_) return {};
  outcome_->wait({});
  const bool* flags = outcome_flags_.const_data_ptr<bool>();
  return {.applied = flags[0], .fatal = flags[1]};
}

void Updater::check() const {
  if (!last_outcome().fatal) return;
  throw Error(fmt::format(
      "the gradient is not finite at step {}. Lower --learning_rate, or check the data.",
      outcome_step_));
}

void Updater::keep_gradient() {
  kept_gradient_ = weights_->flat(0).new_empty({weights_->size()});
}

at::Tensor Updater::take_gradient() {
  at::Tensor gradient = std::exchange(kept_gradient_, {});
  if (!last_outcome().applied) gradient.reset();
  return gradient;
}

Arrays Updater::save() const {
  Arrays state;
  for (std::size_t i = 0; i < slots_.size(); ++i) {
    weights_->save_shards(slots_[i], std::string(rule_.slots[i].name) + "/", state);
  }
  if (scales_loss_) state[loss_scale_name] = to_array(scales_.front());
  return state;
}

void Updater::restore(const Arrays& state) {
  for (std::size_t i = 0; i < slots_.size(); ++i) {
    weights_->restore_shards(slots_[i], std::string(rule_.slots[i].name) + "/", state);
  }
  const auto stored = state.find(loss_scale_name);
  if (scales_loss_ && stored != state.end() && stored->second.shape() == Shape{2}) {
    for (const at::Tensor& scale : scales_) scale.copy_(as_tensor(stored->second));
  }
}

}  // namespace stoker::detail
