#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include <ATen/core/Tensor.h>

#include "stoker/trainer/optimizer.h"

namespace stoker::detail {

/// A number that an optimizer keeps for each weight.
struct Slot {
  std::string_view name;
  double initial = 0;
};

/// One step for a run of weights. All the tensors are flat, equally long and on one device.
struct Update {
  at::Tensor weights;
  /// A rule may write to it, but must leave a zero as it is: nothing clears the gaps between
  /// variables.
  at::Tensor gradient;
  std::span<const at::Tensor> slots;
  double rate = 0;
  /// Counts from 1.
  std::uint64_t step = 1;
};

/// An optimizer. It treats each weight by itself, so the weights can be cut into runs at will.
struct UpdateRule {
  std::string_view name;
  std::vector<Slot> slots;
  void (*apply)(const Update&, const OptimizerOptions&);
  /// Weight decay shrinks the weights directly, and is no part of the loss or the gradient.
  bool decouples_decay = false;
};

/// Throws ConfigError for an unknown name, or a setting out of range.
UpdateRule find_update_rule(const OptimizerOptions& options);

}  // namespace stoker::detail
