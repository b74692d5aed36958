#pragma once

#include <functional>

#include "stoker/trainer/lc0/layers.h"

namespace stoker::lc0::detail {

/// All float32.
struct Heads {
  at::Tensor policy;
  /// The logits of a win, a draw and a loss, or one number from -1 to 1.
  at::Tensor value;
  /// It counts plies, and is undefined if the network lacks that head.
  at::Tensor moves_left;
  /// Outside training: the mean over the board of what the heads are given.
  at::Tensor features;
};

using ResNet = std::function<Heads(const at::Tensor& planes, const Pass& pass)>;

/// Declares the variables of the SE-ResNet, whose options must be `checked`.
ResNet make_resnet(const Layers& layers);

}  // namespace stoker::lc0::detail
