#include "stoker/trainer/optimizer.h"

#include <cmath>

#include "stoker/trainer/loop/require.h"
#include "stoker/trainer/models/named_table.h"
#include "stoker/trainer/optim/update_rule.h"

namespace stoker {
namespace {

using detail::Update;

double epsilon(const OptimizerOptions& options) {
  return options.epsilon.value_or(options.name == "adamw" ? 1e-8 : 1.0);
}

void sgd(const Update& update, const OptimizerOptions& /*options*/) {
  update.weights.sub_(update.gradient, update.rate);
}

void momentum(const Update& update, const OptimizerOptions& options) {
  const at::Tensor& velocity = update.slots[0];
  velocity.mul_(options.momentum).add_(update.gradient);
  update.weights.sub_(velocity, update.rate);
}

// The rate is inside the velocity, so a change of rate leaves the momentum that there is.
void nesterov(const Update& update, const OptimizerOptions& options) {
  const at::Tensor& velocity = update.slots[0];
  velocity.mul_(options.momentum).sub_(update.gradient, update.rate);
  update.weights.add_(velocity, options.momentum).sub_(update.gradient, update.rate);
}

// Epsilon is inside the root and the rate inside the velocity, as in TensorFlow.
void rmsprop(const Update& update, const OptimizerOptions& options) {
  const at::Tensor& mean_square = update.slots[0];
  const at::Tensor& velocity = update.slots[1];
  const at::Tensor& gradient = update.gradient;
  mean_square.mul_(options.rmsprop_decay).addcmul_(gradient, gradient, 1 - options.rmsprop_decay);
  const at::Tensor scale = mean_square.add(epsilon(options)).rsqrt_();
  velocity.mul_(options.rmsprop_momentum).addcmul_(gradient, scale, update.rate);
  update.weights.sub_(velocity);
}

// The bias correction scales the rate. In TensorFlow it does not touch epsilon; in PyTorch it does.
template <bool corrects_epsilon>
void adam(const Update& update, const OptimizerOptions& options) {
  const at::Tensor& mean = update.slots[0];
  const at::Tensor& mean_square = update.slots[1];
  const at::Tensor& gradient = update.gradient;
  mean.lerp_(gradient, 1 - options.adam_beta1);
  mean_square.mul_(options.adam_beta2).addcmul_(gradient, gradient, 1 - options.adam_beta2);
  const auto step = static_cast<double>(update.step);
  const double root = std::sqrt(1 - std::pow(options.adam_beta2, step));
  const double rate = update.rate * root / (1 - std::pow(options.adam_beta1, step));
  const double least = epsilon(options) * (corrects_epsilon ? root : 1);
  update.weights.addcdiv_(mean, mean_square.sqrt().add_(least), -rate);
}

void adagrad(const Update& update, const OptimizerOptions& /*options*/) {
  const at::Tensor& squares = update.slots[0];
  squares.addcmul_(update.gradient, update.gradient);
  update.weights.addcdiv_(update.gradient, squares.sqrt(), -update.rate);
}

void adadelta(const Update& update, const OptimizerOptions& options) {
  const at::Tensor& mean_square = update.slots[0];
  const at::Tensor& mean_square_step = update.slots[1];
  const double rho = options.adadelta_rho;
  const at::Tensor& step = update.gradient;
  mean_square.mul_(rho).addcmul_(step, step, 1 - rho);
  step.mul_(mean_square_step.add(epsilon(options)).div_(mean_square.add(epsilon(options))).sqrt_());
  mean_square_step.mul_(rho).addcmul_(step, step, 1 - rho);
  update.weights.sub_(step, update.rate);
}

void ftrl(const Update& update, const OptimizerOptions& options) {
  if (update.rate == 0) return;  // It divides by the rate, which a warm-up starts at 0.
  const at::Tensor& squares = update.slots[0];
  const at::Tensor& linear = update.slots[1];
  const at::Tensor before = squares.pow(-options.ftrl_learning_rate_power);
  squares.addcmul_(update.gradient, update.gradient);
  const at::Tensor after = squares.pow(-options.ftrl_learning_rate_power);
  linear.add_(update.gradient).addcmul_(before.sub_(after), update.weights, 1 / update.rate);
  const at::Tensor excess = linear.clamp(-options.ftrl_l1, options.ftrl_l1).sub_(linear);
  const at::Tensor quadratic = after.div_(update.rate).add_(2 * options.ftrl_l2);
  update.weights.copy_(excess.div(quadratic).masked_fill_(excess.eq(0), 0));
}

// The slots' names are part of the checkpoint format.
std::vector<detail::UpdateRule> rules(const OptimizerOptions& options) {
  return {
      {"adadelta", {{"mean_square"}, {"mean_square_step"}}, adadelta},
      {"adagrad", {{"squares", options.adagrad_initial_accumulator_value}}, adagrad},
      {"adam", {{"mean"}, {"mean_square"}}, adam<false>},
      {"adamw", {{"mean"}, {"mean_square"}}, adam<true>, /*decouples_decay=*/true},
      {"ftrl", {{"squares", options.ftrl_initial_accumulator_value}, {"linear"}}, ftrl},
      {"momentum", {{"velocity"}}, momentum},
      {"nesterov", {{"velocity"}}, nesterov},
      {"rmsprop", {{"mean_square", 1}, {"velocity"}}, rmsprop},
      {"sgd", {}, sgd},
  };
}

}  // namespace

std::vector<std::string> optimizer_names() {
  return detail::names_in(rules({}));
}

detail::UpdateRule detail::find_update_rule(const OptimizerOptions& options) {
  require_positive("opt_epsilon", epsilon(options));
  require_fraction("momentum", options.momentum);
  require_fraction("rmsprop_momentum", options.rmsprop_momentum);
  require_fraction("rmsprop_decay", options.rmsprop_decay);
  require_fraction("adam_beta1", options.adam_beta1);
  require_fraction("adam_beta2", options.adam_beta2);
  require_fraction("adadelta_rho", options.adadelta_rho);
  require_positive("adagrad_initial_accumulator_value", options.adagrad_initial_accumulator_value);
  require("ftrl_learning_rate_power", options.ftrl_learning_rate_power,
          options.ftrl_learning_rate_power <= 0, "0 or less");
  require_not_negative("ftrl_initial_accumulator_value", options.ftrl_initial_accumulator_value);
  require_not_negative("ftrl_l1", options.ftrl_l1);
  require_not_negative("ftrl_l2", options.ftrl_l2);
  require_not_negative("weight_decay", options.weight_decay.value_or(0));
  require_not_negative("clip_gradient_norm", options.clip_gradient_norm);
  require_positive("loss_scale", options.loss_scale);
  const std::string_view name = options.name;
  return find_in(rules(options), "optimizer", name.empty() ? "rmsprop" : name);
}

}  // namespace stoker
