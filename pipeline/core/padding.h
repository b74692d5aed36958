#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace stoker::detail {

/// Fills `to` with the array `from` at index 0 of every axis, and zeros around it. No axis of
/// `from_shape` may be longer than that of `to_shape`.
void copy_padded(std::span<const std::byte> from, std::span<const std::int64_t> from_shape,
                 std::span<std::byte> to, std::span<const std::int64_t> to_shape);

}  // namespace stoker::detail
