#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "stoker/runtime/buffer.h"

namespace stoker {

/// Later releases may add types.
enum class DType : std::uint8_t { uint8, int32, int64, float32, float64, float16, bfloat16 };

std::size_t size_of(DType dtype);
/// NumPy's name: "float32".
std::string_view to_string(DType dtype);

template <class T>
constexpr DType dtype_of() {
  using Plain = std::remove_const_t<T>;
  if constexpr (std::is_same_v<Plain, std::uint8_t>) {
    return DType::uint8;
  } else if constexpr (std::is_same_v<Plain, std::int32_t>) {
    return DType::int32;
  } else if constexpr (std::is_same_v<Plain, std::int64_t>) {
    return DType::int64;
  } else if constexpr (std::is_same_v<Plain, float>) {
    return DType::float32;
  } else {
    static_assert(std::is_same_v<Plain, double>, "no DType stands for this type");
    return DType::float64;
  }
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

/// One field of a sample.
struct Field {
  /// Marks an axis whose length differs between samples. A batch pads such a field with zeros to
  /// its largest sample, and gains the int64 field `<name>_shape` with each row's true shape.
  static constexpr std::int64_t varies = -1;

  std::string name;
  DType dtype = DType::float32;
  /// Of one sample, so without the batch's axis. Empty for a scalar.
  Shape shape;
};

/// Arrays by name.
using Arrays = std::map<std::string, Array, std::less<>>;

}  // namespace stoker
