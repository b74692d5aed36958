#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "stoker/pipeline/core/array.h"

namespace stoker::detail {

/// A field's pad value, as the bytes of one element.
class PadValue {
 public:
  /// Throws ConfigError if the type cannot hold it.
  PadValue(DType dtype, double value);

  /// Empty for zero.
  std::span<const std::byte> bytes() const noexcept { return {bytes_.data(), size_}; }

 private:
  std::array<std::byte, sizeof(double)> bytes_{};
  std::size_t size_;
};

/// Fills `to` with copies of `element`, or with zeros if that is empty.
void fill_with(std::span<const std::byte> element, std::span<std::byte> to);

/// Fills `to` with the array `from` at index 0 of every axis, and with `pad` around it. No axis of
/// `from_shape` may be longer than that of `to_shape`.
void copy_padded(std::span<const std::byte> from, std::span<const std::int64_t> from_shape,
                 std::span<std::byte> to, std::span<const std::int64_t> to_shape,
                 std::span<const std::byte> pad = {});

}  // namespace stoker::detail
