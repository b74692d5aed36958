#pragma once

#include <cstdint>
#include <type_traits>

#include "stoker/dlpack.h"
#include "stoker/pipeline/core/array.h"

#ifndef DLPACK_MAJOR_VERSION
// Debian 12's header is older than this structure, whose layout DLPack 1 has fixed.
struct DLManagedTensorVersioned {
  struct {
    std::uint32_t major;
    std::uint32_t minor;
  } version;
  void* manager_ctx;
  void (*deleter)(DLManagedTensorVersioned* self);
  std::uint64_t flags;
  DLTensor dl_tensor;
};
#endif

namespace stoker::c {

inline DLDataType dlpack_type(DType dtype) {
  constexpr int boolean = 6;  // kDLBool, which DLPack has from 0.8.
  const DTypeKind kind = kind_of(dtype);
  int code = kDLUInt;  // A string is given as its bytes.
  if (kind == DTypeKind::boolean) code = boolean;
  if (kind == DTypeKind::signed_integer) code = kDLInt;
  if (kind == DTypeKind::floating) code = dtype == DType::bfloat16 ? kDLBfloat : kDLFloat;
  return {.code = static_cast<std::uint8_t>(code),
          .bits = static_cast<std::uint8_t>(8 * size_of(dtype)),
          .lanes = 1};
}

/// A tensor that keeps the array alive until its deleter is called.
template <class Managed>
Managed* managed_tensor(const Array& array) {
  Shape strides(array.shape().size(), 1);
  for (std::size_t axis = strides.size(); axis-- > 1;) {
    strides[axis - 1] = strides[axis] * array.shape()[axis];
  }
  struct Owner {
    Buffer buffer;
    Shape shape;
    Shape strides;
    Managed managed{.dl_tensor = {.device = {.device_type = kDLCPU}}};
  };
  auto* owner = new Owner{array.buffer(), array.shape(), strides};
  Managed& managed = owner->managed;
  managed.dl_tensor = {.data = owner->buffer.data(),
                       .device = {.device_type = kDLCPU, .device_id = 0},
                       .ndim = static_cast<int>(owner->shape.size()),
                       .dtype = dlpack_type(array.dtype()),
                       .shape = owner->shape.data(),
                       .strides = owner->strides.data()};
  managed.manager_ctx = owner;
  managed.deleter = [](Managed* self) { delete static_cast<Owner*>(self->manager_ctx); };
  if constexpr (std::is_same_v<Managed, DLManagedTensorVersioned>) managed.version = {1, 0};
  return &managed;
}

}  // namespace stoker::c
