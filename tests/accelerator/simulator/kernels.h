#pragma once

#include <ATen/core/Generator.h>
#include <ATen/core/dispatch/Dispatcher.h>

namespace stoker::simulator {

/// Queues any operator on the current stream of its tensors' device, to run as on the CPU.
void launch(const c10::OperatorHandle& operation, c10::Stack* stack);

/// `to.copy_(from)`, where at least one of the two is on a device.
at::Tensor copy(const at::Tensor& from, const at::Tensor& to, bool non_blocking);

/// These give libtorch the operators and the autocast rules.
void register_operators();
void register_autocast();

/// As CUDA's, it is a seed and a count of the kernels that have drawn from it.
at::Generator make_generator(c10::DeviceIndex device);

}  // namespace stoker::simulator
