#pragma once

#include <optional>
#include <string>
#include <vector>

namespace stoker {

/// How gradients become updates. Names, defaults and formulas are TF-Slim's, except for `adamw`,
/// which is PyTorch's, and `nesterov`, which is Keras's. PyTorch's `rmsprop` and `adam` place
/// epsilon differently. For a weight `w`, its gradient `g` and the learning rate `lr`, step n does
/// this:
///
///     sgd       w -= lr * g
///     momentum  v = momentum * v + g
///               w -= lr * v
///     nesterov  v = momentum * v - lr * g
///               w += momentum * v - lr * g
///     rmsprop   s = decay * s + (1 - decay) * g^2, where s starts at 1
///               v = momentum * v + lr * g / sqrt(s + eps)
///               w -= v
///     adam      m = b1 * m + (1 - b1) * g
///               s = b2 * s + (1 - b2) * g^2
///               w -= lr * sqrt(1 - b2^n) / (1 - b1^n) * m / (sqrt(s) + eps)
///     adagrad   s += g^2
///               w -= lr * g / sqrt(s)
///     adadelta  s = rho * s + (1 - rho) * g^2
///               u = g * sqrt((d + eps) / (s + eps))
///               d = rho * d + (1 - rho) * u^2
///               w -= lr * u
///     ftrl      s' = s + g^2, and p is the negated power
///               z += g - (s'^p - s^p) / lr * w
///               w = (clamp(z, -l1, l1) - z) / (s'^p / lr + 2 * l2)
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
  /// In float16 the loss is multiplied by this at first. The factor halves when a gradient
  /// overflows, which skips that update, and doubles after 2,000 steps without an overflow.
  double loss_scale = 65'536;
};

std::vector<std::string> optimizer_names();

}  // namespace stoker
