#pragma once

#include <algorithm>
#include <array>

#include <ATen/core/Tensor.h>
#include <ATen/ops/from_blob.h>

#include "stoker/pipeline/core/array.h"

namespace stoker::detail {

struct TensorType {
  DType dtype;
  at::ScalarType scalar;
};

inline constexpr std::array tensor_types = {
    TensorType{DType::uint8, at::kByte},        TensorType{DType::int32, at::kInt},
    TensorType{DType::int64, at::kLong},        TensorType{DType::float32, at::kFloat},
    TensorType{DType::float64, at::kDouble},    TensorType{DType::float16, at::kHalf},
    TensorType{DType::bfloat16, at::kBFloat16}, TensorType{DType::boolean, at::kBool},
    TensorType{DType::int8, at::kChar},         TensorType{DType::int16, at::kShort},
    TensorType{DType::uint16, at::kUInt16},     TensorType{DType::uint32, at::kUInt32},
    TensorType{DType::uint64, at::kUInt64},     TensorType{DType::string, at::kByte},
};

/// A tensor on the array's memory, which it keeps alive.
inline at::Tensor as_tensor(const Array& array) {
  return at::from_blob(
      array.data(), array.shape(), [owner = array.buffer()](void* /*memory*/) {},
      at::TensorOptions(
          std::ranges::find(tensor_types, array.dtype(), &TensorType::dtype)->scalar));
}

/// The type that checkpoints keep a tensor's values in, with none lost.
inline at::ScalarType stored_type(at::ScalarType type) {
  if (c10::isReducedFloatingType(type)) return at::kFloat;
  if (type == at::kBool) return at::kByte;
  return type == at::kChar || type == at::kShort ? at::kInt : type;
}

inline bool can_store(const at::Tensor& tensor) {
  const at::ScalarType type = stored_type(tensor.scalar_type());
  return !c10::isBarebonesUnsignedType(type) &&
         std::ranges::count(tensor_types, type, &TensorType::scalar) > 0;
}

/// A row-major copy on the host, of a tensor with any strides on any device. It must be one that
/// checkpoints `can_store`.
inline Array to_array(const at::Tensor& tensor) {
  const auto* type =
      std::ranges::find(tensor_types, stored_type(tensor.scalar_type()), &TensorType::scalar);
  Array array(type->dtype, tensor.sizes().vec(), Buffer(tensor.numel() * size_of(type->dtype)));
  as_tensor(array).copy_(tensor.detach());
  return array;
}

}  // namespace stoker::detail
