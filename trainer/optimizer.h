#pragma once

#include <optional>
#include <string>
#include <vector>

namespace stoker {

/// How gradients become updates. Names, defaults and formulas are TF-Slim's, but for `adamw`, which
/// is PyTorch's, and `nesterov`, which is Keras's. docs/training.md has the formulas.
struct OptimizerOptions {
  /// One of `optimizer_names()`. Empty means `rmsprop`.
  std::string name;
  /// By default 1e-8 for `adamw`, and Slim's 1 for `adadelta`, `adam` and `rmsprop`.
  std::optional<double> epsilon;
  /// Read by `momentum` and `nesterov` alone.
  double momentum = 0.9;
  double rmsprop_momentum = 0.9;
  double rmsprop_decay = 0.9;
  /// These apply to `adam` and `adamw`.
  double adam_beta1 = 0.9;
  double adam_beta2 = 0.999;
  double adadelta_rho = 0.95;
  double adagrad_initial_accumulator_value = 0.1;
  double ftrl_learning_rate_power = -0.5;
  double ftrl_initial_accumulator_value = 0.1;
  double ftrl_l1 = 0;
  double ftrl_l2 = 0;
  /// Adds this times half the sum of the squared weights to the loss; by default 0.00004. `adamw`
  /// instead shrinks the weights by this times the rate; by default 0.01.
  std::optional<double> weight_decay;
  /// Scales a step's whole gradient down to this length, if it is longer. 0 leaves it as it is.
  double clip_gradient_norm = 0;
  /// In float16 the loss is multiplied by this at first. The factor then follows the gradients.
  double loss_scale = 65'536;
};

std::vector<std::string> optimizer_names();

}  // namespace stoker
