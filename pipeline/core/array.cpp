#include "stoker/pipeline/core/array.h"

#include <algorithm>
#include <array>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "stoker/runtime/error.h"

namespace stoker {
namespace {

struct DTypeFacts {
  std::string_view name;
  std::size_t size;
  DTypeKind kind;
};

// In the order of the enumeration.
constexpr auto dtypes = std::to_array<DTypeFacts>({
    {"uint8", 1, DTypeKind::unsigned_integer},
    {"int32", 4, DTypeKind::signed_integer},
    {"int64", 8, DTypeKind::signed_integer},
    {"float32", 4, DTypeKind::floating},
    {"float64", 8, DTypeKind::floating},
    {"float16", 2, DTypeKind::floating},
    {"bfloat16", 2, DTypeKind::floating},
    {"bool", 1, DTypeKind::boolean},
    {"int8", 1, DTypeKind::signed_integer},
    {"int16", 2, DTypeKind::signed_integer},
    {"uint16", 2, DTypeKind::unsigned_integer},
    {"uint32", 4, DTypeKind::unsigned_integer},
    {"uint64", 8, DTypeKind::unsigned_integer},
    {"string", 1, DTypeKind::string},
});

}  // namespace

std::size_t size_of(DType dtype) {
  return dtypes.at(static_cast<std::size_t>(dtype)).size;
}

DTypeKind kind_of(DType dtype) {
  return dtypes.at(static_cast<std::size_t>(dtype)).kind;
}

std::string_view to_string(DType dtype) {
  return dtypes.at(static_cast<std::size_t>(dtype)).name;
}

std::optional<DType> dtype_named(std::string_view name) {
  const auto* found = std::ranges::find(dtypes, name, &DTypeFacts::name);
  if (found == dtypes.end()) return std::nullopt;
  return static_cast<DType>(found - dtypes.begin());
}

std::string to_string(const Shape& shape) {
  return fmt::format("[{}]", fmt::join(shape, ", "));
}

std::size_t detail::element_count(std::span<const std::int64_t> shape) {
  std::size_t count = 1;
  for (const std::int64_t length : shape) {
    if (length < 0 || __builtin_mul_overflow(count, length, &count) || count > (SIZE_MAX >> 8U)) {
      throw ConfigError(fmt::format("no array can have the shape [{}]", fmt::join(shape, ", ")));
    }
  }
  return count;
}

void detail::throw_wrong_dtype(DType held, DType asked) {
  throw ConfigError(fmt::format("the array holds {}, not {}", to_string(held), to_string(asked)));
}

Array::Array(DType dtype, Shape shape, Buffer buffer)
    : dtype_(dtype), shape_(std::move(shape)), buffer_(std::move(buffer)) {
  if (detail::element_count(shape_) * size_of(dtype_) != buffer_.size()) {
    throw ConfigError(fmt::format("{} bytes do not make a {} array of the shape {}", buffer_.size(),
                                  to_string(dtype_), to_string(shape_)));
  }
}

Array Array::slice(std::size_t begin, std::size_t end) const {
  if (shape_.empty() || begin > end || std::cmp_greater(end, shape_[0])) {
    throw ConfigError(fmt::format("the rows [{}, {}) are not in an array of the shape {}", begin,
                                  end, to_string(shape_)));
  }
  const std::size_t row = detail::element_count(std::span(shape_).subspan(1)) * size_of(dtype_);
  Shape shape = shape_;
  shape[0] = static_cast<std::int64_t>(end - begin);
  return {dtype_, std::move(shape), buffer_.slice(begin * row, (end - begin) * row)};
}

}  // namespace stoker
