#pragma once

#include <bit>
#include <cstdint>

namespace stoker::detail {

/// The floats that 16 bits stand for. Both are exact.
inline float from_bfloat16(std::uint16_t bits) noexcept {
  return std::bit_cast<float>(std::uint32_t{bits} << 16U);
}

inline float from_float16(std::uint16_t bits) noexcept {
  const std::uint32_t moved = (bits & 0x7FFFU) << 13U;
  const bool finite = (bits & 0x7C00U) != 0x7C00U;
  const float size =
      finite ? std::bit_cast<float>(moved) * 0x1p112F : std::bit_cast<float>(moved | 0x7F800000U);
  return (bits & 0x8000U) != 0 ? -size : size;
}

}  // namespace stoker::detail
