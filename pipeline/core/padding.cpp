#include "stoker/pipeline/core/padding.h"

#include <algorithm>

namespace stoker::detail {

void copy_padded(std::span<const std::byte> from, std::span<const std::int64_t> from_shape,
                 std::span<std::byte> to, std::span<const std::int64_t> to_shape) {
  if (from.empty() || from_shape.empty() ||
      std::ranges::equal(from_shape.subspan(1), to_shape.subspan(1))) {
    std::ranges::copy(from, to.begin());
    std::ranges::fill(to.subspan(from.size()), std::byte{0});
    return;
  }
  const auto rows = static_cast<std::size_t>(from_shape[0]);
  const std::size_t from_row = from.size() / rows;
  const std::size_t to_row = to.size() / static_cast<std::size_t>(to_shape[0]);
  for (std::size_t row = 0; row < rows; ++row) {
    copy_padded(from.subspan(row * from_row, from_row), from_shape.subspan(1),
                to.subspan(row * to_row, to_row), to_shape.subspan(1));
  }
  std::ranges::fill(to.subspan(rows * to_row), std::byte{0});
}

}  // namespace stoker::detail
