#pragma once

#include <functional>

#include "stoker/trainer/lc0/layers.h"

namespace stoker::lc0::detail {

/// A policy head turns the body's planes into the logits of the 1858 moves.
using PolicyHead = std::function<at::Tensor(const at::Tensor& body, const Pass& pass)>;

PolicyHead make_policy_head(const Layers& layers);

}  // namespace stoker::lc0::detail
