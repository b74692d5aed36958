#include "stoker/pipeline/core/padding.h"

#include <algorithm>

#include <fmt/format.h>

#include "stoker/pipeline/core/numbers.h"
#include "stoker/runtime/error.h"

namespace stoker::detail {

PadValue::PadValue(DType dtype, double value) : size_(value == 0 ? 0 : size_of(dtype)) {
  if (!store_number(value, dtype, bytes_.data()))
    throw ConfigError(fmt::format("the pad value {} is no {}", value, to_string(dtype)));
}

void fill_with(std::span<const std::byte> element, std::span<std::byte> to) {
  if (element.empty() || to.empty()) {
    std::ranges::fill(to, std::byte{0});
    return;
  }
  std::ranges::copy(element, to.begin());
  for (std::size_t filled = element.size(); filled < to.size(); filled *= 2)
    std::copy_n(to.data(), std::min(filled, to.size() - filled), to.data() + filled);
}

void copy_padded(std::span<const std::byte> from, std::span<const std::int64_t> from_shape,
                 std::span<std::byte> to, std::span<const std::int64_t> to_shape,
                 std::span<const std::byte> pad) {
  if (from.empty() || from_shape.empty() ||
      std::ranges::equal(from_shape.subspan(1), to_shape.subspan(1))) {
    std::ranges::copy(from, to.begin());
    fill_with(pad, to.subspan(from.size()));
    return;
  }
  const auto rows = static_cast<std::size_t>(from_shape[0]);
  const std::size_t from_row = from.size() / rows;
  const std::size_t to_row = to.size() / static_cast<std::size_t>(to_shape[0]);
  for (std::size_t row = 0; row < rows; ++row) {
    copy_padded(from.subspan(row * from_row, from_row), from_shape.subspan(1),
                to.subspan(row * to_row, to_row), to_shape.subspan(1), pad);
  }
  fill_with(pad, to.subspan(rows * to_row));
}

}  // namespace stoker::detail
