#pragma once

#include <ATen/core/Tensor.h>

#include "tests/accelerator/simulator/streams.h"

namespace stoker::simulator {

/// As CUDA's: it gives a freed block at once to the stream that allocated it, and to no other.
c10::Allocator& device_allocator();
/// Keeps a block from being reused until `queue` has done what it had been given at the free.
void record_use(const c10::DataPtr& memory, Queue queue);

/// What it frees is overwritten at once.
c10::Allocator& pinned_allocator();
bool is_pinned(const void* memory);
/// Whether the tensor owns pinned memory, and is no mere view of some. Only then does libtorch keep
/// that from being reused while a copy is under way.
bool owns_pinned_memory(const at::Tensor& tensor);

/// The tensor's memory as a kernel sees it. Like a kernel, this does not keep the memory alive.
at::Tensor kernels_view(const at::Tensor& tensor);
void* kernels_address(const void* on_device);

/// Notes that the work at `point` uses a device's tensor. Throws if other work that is in no
/// certain order with it uses the same memory, and one of the two writes.
void note_access(const at::Tensor& tensor, bool writes, Point point);

}  // namespace stoker::simulator
