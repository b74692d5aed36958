#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "stoker/trainer/model.h"

// What the built-in networks are made of. torch::nn would draw from libtorch's global generator
// whenever a layer is made or drops out, and takes several times as long to compile.
//
// Images are NCHW in shape and channels-last in memory, which convolutions and pooling like best.
// Weights have PyTorch's names and shapes.

namespace stoker::detail {

/// Fills a variable with its first values.
using Initializer = std::function<void(const at::Tensor&, const at::Generator&)>;

Initializer constant(double value);
Initializer uniform(double bound);
Initializer normal(double deviation);
/// A normal distribution cut off at two deviations.
Initializer truncated_normal(double deviation);

/// The normal distribution that keeps the variance of gradients through a ReLU.
Initializer he_normal();
/// Keras's: a truncated normal distribution with the variance 2 / (fan in + fan out).
Initializer glorot_normal();

struct Logits {
  at::Tensor main;
  /// The logits of a second head, which count only in the training loss.
  at::Tensor auxiliary;
  /// What the last layer was given, where that is known.
  at::Tensor features;
};

/// Variables, and a function of them from images to logits.
class Network {
 public:
  /// Keeps a handle to `value`, and returns another.
  at::Tensor add(std::string name, at::Tensor value, Role role, Initializer initializer);

  /// Puts the variables whose names start with `prefix` in one of TF-Slim's scopes, unless they are
  /// in one already.
  void name_scope(const std::string& prefix, const std::string& scope);

  const std::vector<Variable>& variables() const { return variables_; }
  void initialize(const at::Generator& random) const;

  std::function<Logits(const at::Tensor& images, const Pass& pass)> forward;

 private:
  std::vector<Variable> variables_;
  std::vector<Initializer> initializers_;
};

struct LayerOptions {
  std::int64_t inputs = 0;
  std::int64_t outputs = 0;
  /// These five are for convolutions. The kernel's sides are odd.
  std::int64_t kernel = 1;
  /// 0 makes the kernel square.
  std::int64_t kernel_width = 0;
  std::int64_t stride = 1;
  /// Pads the input so that a stride of 1 keeps its size.
  bool padded = true;
  std::int64_t groups = 1;
  Initializer weight = he_normal();
  /// Without one the layer has no bias.
  Initializer bias;
  Role weight_role = Role::decayed;
  Role bias_role = Role::trained;
};

class Convolution {
 public:
  Convolution(Network& network, const std::string& name, const LayerOptions& options);
  at::Tensor operator()(const at::Tensor& input) const;

 private:
  at::Tensor weight_;
  std::optional<at::Tensor> bias_;
  std::int64_t stride_;
  bool padded_;
  std::int64_t groups_;
};

class Dense {
 public:
  Dense(Network& network, const std::string& name, const LayerOptions& options);
  at::Tensor operator()(const at::Tensor& input) const;

 private:
  at::Tensor weight_;
  std::optional<at::Tensor> bias_;
};

/// Its momentum is PyTorch's, 0.1.
class BatchNorm {
 public:
  static constexpr double usual_epsilon = 1e-5;

  BatchNorm(Network& network, const std::string& name, std::int64_t channels,
            double epsilon = usual_epsilon);
  at::Tensor operator()(const at::Tensor& input, const Pass& pass) const;

 private:
  at::Tensor scale_;
  at::Tensor shift_;
  at::Tensor moving_mean_;
  at::Tensor moving_variance_;
  at::Tensor batches_;
  double epsilon_;
};

/// A convolution and its batch norm.
class NormedConvolution {
 public:
  NormedConvolution(Network& network, const std::string& conv_name, const std::string& norm_name,
                    const LayerOptions& options, double epsilon = BatchNorm::usual_epsilon)
      : conv_(network, conv_name, options), norm_(network, norm_name, options.outputs, epsilon) {}

  at::Tensor operator()(const at::Tensor& input, const Pass& pass) const {
    return norm_(conv_(input), pass);
  }

 private:
  Convolution conv_;
  BatchNorm norm_;
};

/// Halves each side, and drops an odd last row or column.
at::Tensor max_pool_2x2(const at::Tensor& input);
/// Over 3 x 3 pixels, with a stride of 2.
at::Tensor max_pool_3x3(const at::Tensor& input, std::int64_t padding);
/// One row an image, in TensorFlow's order: height, width, channel.
at::Tensor flatten(const at::Tensor& input);
at::Tensor dropout(const at::Tensor& input, double keep_prob, const Pass& pass);

}  // namespace stoker::detail
