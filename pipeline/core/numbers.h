#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

#include "stoker/pipeline/core/array.h"
#include "stoker/pipeline/core/float16.h"

namespace stoker::detail {

/// The elements of an array of any type, as numbers. It keeps no memory alive.
class Numbers {
 public:
  explicit Numbers(const Array& array) : Numbers(array.dtype(), array.buffer().span()) {}
  Numbers(DType dtype, std::span<const std::byte> bytes)
      : dtype_(dtype), data_(bytes.data()), size_(bytes.size() / size_of(dtype)) {}

  std::size_t size() const noexcept { return size_; }

  double operator[](std::size_t index) const noexcept {
    switch (dtype_) {
      case DType::float32:
        return stored<float>(index);
      case DType::float64:
        return stored<double>(index);
      case DType::uint8:
        return stored<std::uint8_t>(index);
      case DType::int32:
        return stored<std::int32_t>(index);
      case DType::int64:
        return static_cast<double>(stored<std::int64_t>(index));
      case DType::float16:
        return image::detail::from_float16(stored<std::uint16_t>(index));
      case DType::bfloat16:
        return image::detail::from_bfloat16(stored<std::uint16_t>(index));
    }
    return 0;
  }

 private:
  template <class T>
  T stored(std::size_t index) const noexcept {
    T value{};
    std::memcpy(&value, data_ + index * sizeof(T), sizeof(T));
    return value;
  }

  DType dtype_;
  const std::byte* data_;
  std::size_t size_;
};

}  // namespace stoker::detail
