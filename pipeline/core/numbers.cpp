#include "stoker/pipeline/core/numbers.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>

#include <fmt/format.h>

#include "stoker/pipeline/core/float16.h"
#include "stoker/runtime/error.h"

namespace stoker::detail {
namespace {

#ifdef __aarch64__
using Half = __fp16;  // GCC 12 has no _Float16 for Arm in C++.
#else
using Half = _Float16;
#endif

// Calls `visit` with a value of the C++ type that has the bits of `dtype`.
template <class Visit>
auto with_bits_of(DType dtype, Visit visit) {
  switch (dtype) {
    case DType::int8:
      return visit(std::int8_t{0});
    case DType::int16:
      return visit(std::int16_t{0});
    case DType::int32:
      return visit(std::int32_t{0});
    case DType::int64:
      return visit(std::int64_t{0});
    case DType::uint16:
    case DType::float16:
    case DType::bfloat16:
      return visit(std::uint16_t{0});
    case DType::uint32:
      return visit(std::uint32_t{0});
    case DType::uint64:
      return visit(std::uint64_t{0});
    case DType::float32:
      return visit(0.0F);
    case DType::float64:
      return visit(0.0);
    case DType::uint8:
    case DType::boolean:
    case DType::string:
      break;
  }
  return visit(std::uint8_t{0});
}

// Rounds to the nearest, and a tie to the even one.
std::uint16_t to_bfloat16(float value) noexcept {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  return std::isnan(value) ? 0x7FC0 : (bits + 0x7FFFU + ((bits >> 16U) & 1U)) >> 16U;
}

// Makes int64 of a narrower integer, which always fits. Returns false for any other type.
bool widen_integers(DType dtype, std::span<const std::byte> from, std::span<std::byte> to) {
  if (kind_of(dtype) == DTypeKind::floating || size_of(dtype) == sizeof(std::int64_t)) return false;
  with_bits_of(dtype, [&](auto value) {
    for (std::size_t i = 0; i < from.size() / sizeof(value); ++i) {
      std::memcpy(&value, from.data() + i * sizeof(value), sizeof(value));
      const auto wide = static_cast<std::int64_t>(+value);
      std::memcpy(to.data() + i * sizeof(wide), &wide, sizeof(wide));
    }
  });
  return true;
}

}  // namespace

long double load_number(DType dtype, const std::byte* from) noexcept {
  const long double bits = with_bits_of(dtype, [from](auto value) -> long double {
    std::memcpy(&value, from, sizeof(value));
    return value;
  });
  if (dtype == DType::float16) return from_float16(static_cast<std::uint16_t>(bits));
  return dtype == DType::bfloat16 ? from_bfloat16(static_cast<std::uint16_t>(bits)) : bits;
}

bool store_number(long double number, DType dtype, std::byte* to) noexcept {
  const bool finite = std::isfinite(number);
  if (dtype == DType::boolean && number != 0 && number != 1) return false;
  if (dtype == DType::float16 || dtype == DType::bfloat16) {
    const auto single = static_cast<float>(number);
    const auto bits = dtype == DType::bfloat16
                          ? to_bfloat16(single)
                          : std::bit_cast<std::uint16_t>(static_cast<Half>(single));
    if (finite && std::isinf(load_number(dtype, reinterpret_cast<const std::byte*>(&bits))))
      return false;
    number = bits;
  }
  return with_bits_of(dtype, [&]<class Stored>(Stored value) {
    using Limits = std::numeric_limits<Stored>;
    const bool in_range = number >= Limits::lowest() && number <= Limits::max();
    if (Limits::is_integer ? !in_range || number != std::trunc(number) : finite && !in_range)
      return false;
    value = static_cast<Stored>(number);
    std::memcpy(to, &value, sizeof(value));
    return true;
  });
}

void convert_numbers(DType from_type, std::span<const std::byte> from, DType to_type,
                     std::span<std::byte> to, std::string_view field) {
  if (from_type == to_type) {
    std::ranges::copy(from.first(std::min(from.size(), to.size())), to.begin());
    return;
  }
  if (to_type == DType::int64 && widen_integers(from_type, from, to)) return;
  const std::size_t from_width = size_of(from_type);
  const std::size_t to_width = size_of(to_type);
  for (std::size_t i = 0; i < from.size() / from_width; ++i) {
    const long double number = load_number(from_type, &from[i * from_width]);
    if (store_number(number, to_type, &to[i * to_width])) continue;
    throw DataError(fmt::format("the field '{}' has the value {}, which is no {}", field, number,
                                to_string(to_type)));
  }
}

}  // namespace stoker::detail
