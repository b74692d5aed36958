#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include <ATen/core/Generator.h>
#include <ATen/core/Tensor.h>

namespace stoker {

/// Tensors by name.
using Tensors = std::map<std::string, at::Tensor, std::less<>>;

/// What training does to a variable. Later releases may add roles.
enum class Role : std::uint8_t {
  decayed,  ///< Trained, and subject to weight decay.
  trained,  ///< Trained without weight decay, as biases are.
  state,    ///< Left to the model, as batch norm's moving statistics are. Clone 0's is saved.
};

/// A part of a model that goes into checkpoints.
struct Variable {
  std::string name;
  /// The very tensor that the model computes with, and float32 if it is trained. The trainer points
  /// it at memory on the clone's device with `set_data`, keeping its strides, so a model must keep
  /// no view of it between steps.
  at::Tensor value;
  Role role = Role::decayed;
  /// A second name that scopes are matched against, such as TF-Slim's. It is not stored.
  std::string alias;
};

/// The circumstances of one forward pass.
struct Pass {
  bool training = false;
  /// On the model's device, and keyed by seed, step and clone. Draw from this alone: clones run at
  /// the same time, so what each got from libtorch's global generator would be down to chance.
  at::Generator random;
};

/// How a model did on some rows. Each tensor holds a value for each row, or their mean.
struct Scores {
  /// The loss without weight decay, which the trainer adds.
  at::Tensor loss;
  /// They have the order of `Task::metrics`.
  std::vector<at::Tensor> metrics;
  /// What the model makes of each row, if it has anything for `EvaluationOptions::on_outputs`.
  at::Tensor outputs;
  /// A vector for each row, such as the last layer's input, for `EvaluationOptions::on_embeddings`.
  at::Tensor embeddings;
};

/// One clone's replica of a model, with its loss. One thread calls it at a time.
class Model {
 public:
  virtual ~Model() = default;

  /// Every variable once, on the CPU, in an order that all replicas share.
  virtual std::vector<Variable> variables() = 0;

  /// Gives the variables their first values. Called on one replica, before `score`, and not at all
  /// when the values come from a checkpoint.
  virtual void initialize(at::Generator random) = 0;

  /// `batch` holds each field of at least one row, on the model's device. It must not be written
  /// to.
  virtual Scores score(const Tensors& batch, const Pass& pass) = 0;
};

namespace detail {

/// Returns the role of a module's parameter. Weight decay applies to those with two or more axes.
inline Role role_of(const at::Tensor& parameter) {
  if (!parameter.defined() || !parameter.requires_grad()) return Role::state;
  return parameter.dim() > 1 ? Role::decayed : Role::trained;
}

}  // namespace detail
}  // namespace stoker
