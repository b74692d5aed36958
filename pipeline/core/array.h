#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "stoker/runtime/buffer.h"

namespace stoker {

/// Later releases may add types.
enum class DType : std::uint8_t {
  uint8,
  int32,
  int64,
  float32,
  float64,
  float16,
  bfloat16,
  boolean,
  int8,
  int16,
  uint16,
  uint32,
  uint64,
  /// Text in UTF-8. An element is one byte, so the last axis is a string's length.
  string,
};

/// How the bits of a type are read, for the array libraries that describe a type so.
enum class DTypeKind : std::uint8_t { boolean, signed_integer, unsigned_integer, floating, string };

std::size_t size_of(DType dtype);
DTypeKind kind_of(DType dtype);
/// NumPy's name, such as "float32" or "bool", or else "string".
std::string_view to_string(DType dtype);
/// The type of that name, if there is one.
std::optional<DType> dtype_named(std::string_view name);

template <class T>
constexpr DType dtype_of() {
  using Plain = std::remove_const_t<T>;
  static_assert(std::is_arithmetic_v<Plain> && sizeof(Plain) <= 8, "no DType stands for this type");
  using enum DType;
  if constexpr (std::is_same_v<Plain, bool>) return boolean;
  if constexpr (std::is_same_v<Plain, char>) return string;
  if constexpr (std::is_floating_point_v<Plain>) return sizeof(Plain) == 4 ? float32 : float64;
  constexpr auto integers = std::is_signed_v<Plain> ? std::array{int8, int16, int32, int64}
                                                    : std::array{uint8, uint16, uint32, uint64};
  return integers[std::countr_zero(sizeof(Plain))];
}

using Shape = std::vector<std::int64_t>;

/// "[64, 3, 224, 224]"
std::string to_string(const Shape& shape);

namespace detail {
std::size_t element_count(std::span<const std::int64_t> shape);
[[noreturn]] void throw_wrong_dtype(DType held, DType asked);
}  // namespace detail

/// A dense array in row-major order. Copies share the memory, and keep it alive.
class Array {
 public:
  Array() = default;
  /// Throws ConfigError unless `buffer` has exactly the size that the shape needs.
  Array(DType dtype, Shape shape, Buffer buffer);

  DType dtype() const noexcept { return dtype_; }
  const Shape& shape() const noexcept { return shape_; }
  std::byte* data() const noexcept { return buffer_.data(); }
  std::size_t size_bytes() const noexcept { return buffer_.size(); }
  const Buffer& buffer() const noexcept { return buffer_; }

  /// All the elements. Throws ConfigError if they are of another type.
  template <class T>
  std::span<T> as() const {
    if (dtype_ != dtype_of<T>()) detail::throw_wrong_dtype(dtype_, dtype_of<T>());
    return {reinterpret_cast<T*>(data()), size_bytes() / sizeof(T)};
  }

  /// A view of the rows [begin, end) of the first axis.
  Array slice(std::size_t begin, std::size_t end) const;

 private:
  DType dtype_ = DType::uint8;
  Shape shape_{0};
  Buffer buffer_;
};

/// Arrays by name.
using Arrays = std::map<std::string, Array, std::less<>>;

}  // namespace stoker
