#pragma once

#include <concepts>
#include <cstddef>
#include <ranges>
#include <tuple>
#include <type_traits>

namespace stoker {
namespace detail {

template <class T>
inline constexpr bool is_tuple = false;
template <class... Items>
inline constexpr bool is_tuple<std::tuple<Items...>> = true;

}  // namespace detail

/// What a value counts for against a limit in bytes. It must not change while the value is queued.
///
/// A type of your own takes part by having a member `size_bytes()`. Strings, containers and
/// tuples count their elements, and anything else its `sizeof`.
template <class T>
std::size_t byte_size(const T& value) {
  if constexpr (requires {
                  { value.size_bytes() } -> std::convertible_to<std::size_t>;
                }) {
    return value.size_bytes();
  } else if constexpr (std::ranges::sized_range<const T>) {
    using Item = std::ranges::range_value_t<const T>;
    if constexpr (std::is_arithmetic_v<Item> || std::is_enum_v<Item>) {
      return std::ranges::size(value) * sizeof(Item);
    } else {
      std::size_t total = 0;
      for (const auto& item : value) total += byte_size(item);
      return total;
    }
  } else if constexpr (detail::is_tuple<T>) {
    return std::apply([](const auto&... item) { return (byte_size(item) + ... + std::size_t{0}); },
                      value);
  } else {
    return sizeof(T);
  }
}

}  // namespace stoker
