#pragma once

#include <cstdint>

#include "stoker/dlpack.h"
#include "stoker/pipeline/core/array.h"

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
inline DLManagedTensor* managed_tensor(const Array& array) {
  Shape strides(array.shape().size(), 1);
  for (std::size_t axis = strides.size(); axis-- > 1;) {
    strides[axis - 1] = strides[axis] * array.shape()[axis];
  }
  struct Owner {
    Buffer buffer;
    Shape shape;
    Shape strides;
    DLManagedTensor managed{
        .dl_tensor = {.data = buffer.data(),
                      .device = {.device_type = kDLCPU, .device_id = 0},
                      .ndim = static_cast<int>(shape.size()),
                      .shape = shape.data(),
                      .strides = strides.data()},
        .manager_ctx = this,
        .deleter = [](DLManagedTensor* self) { delete static_cast<Owner*>(self->manager_ctx); }};
  };
  DLManagedTensor& managed = (new Owner{array.buffer(), array.shape(), strides})->managed;
  managed.dl_tensor.dtype = dlpack_type(array.dtype());
  return &managed;
}

}  // namespace stoker::c
