#pragma once

#include <cstddef>
#include <cstring>
#include <span>

#include "stoker/pipeline/core/array.h"

namespace stoker::detail {

/// The element at `from`, which need not be aligned. A long double holds any of them exactly.
long double load_number(DType dtype, const std::byte* from) noexcept;

/// Returns false, and stores nothing, if the type cannot hold the number. A float is rounded.
bool store_number(long double number, DType dtype, std::byte* to) noexcept;

/// Fills `to` with as many elements as `from` has. Throws DataError for one that does not fit,
/// with the name of its `field`.
void convert_numbers(DType from_type, std::span<const std::byte> from, DType to_type,
                     std::span<std::byte> to, std::string_view field);

/// The elements of an array of any type, as numbers. It keeps no memory alive.
class Numbers {
 public:
  explicit Numbers(const Array& array) : Numbers(array.dtype(), array.buffer().span()) {}
  Numbers(DType dtype, std::span<const std::byte> bytes)
      : dtype_(dtype), width_(size_of(dtype)), bytes_(bytes) {}

  std::size_t size() const noexcept { return bytes_.size() / width_; }

  double operator[](std::size_t index) const noexcept {
    const std::byte* element = bytes_.data() + index * width_;
    if (dtype_ != DType::float32) return static_cast<double>(load_number(dtype_, element));
    float value = 0;
    std::memcpy(&value, element, sizeof(value));
    return value;
  }

 private:
  DType dtype_;
  std::size_t width_;
  std::span<const std::byte> bytes_;
};

}  // namespace stoker::detail
