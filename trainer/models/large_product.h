#pragma once

#include <ATen/core/Tensor.h>

// On the CPU a matrix product goes to MKL, which leaves AMD's wider vectors unused, and a
// convolution to oneDNN, which does not. So a large dense layer is a 1 x 1 convolution.

namespace stoker::detail {

bool is_large_product(const at::Tensor& rows, const at::Tensor& weight);

/// Computes `at::linear` with no bias. Call it only where `is_large_product` holds.
at::Tensor large_product(const at::Tensor& rows, const at::Tensor& weight);

}  // namespace stoker::detail
