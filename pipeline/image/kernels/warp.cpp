#include "stoker/pipeline/image/kernels/warp.h"

#include <algorithm>
#include <cmath>

namespace stoker::image::detail {
namespace {

constexpr std::int64_t one = 65536;

std::int64_t fixed(double value) {
  return static_cast<std::int64_t>(std::floor((value * one) + 0.5));
}

/// For a coordinate that is not negative.
std::ptrdiff_t whole(std::int64_t coordinate) {
  return static_cast<std::ptrdiff_t>(static_cast<std::uint64_t>(coordinate) / one);
}

/// A source coordinate along one row of the result.
struct Walk {
  Walk(const Linear& linear, int row)
      : start(fixed(linear.offset + (linear.by_x * 0.5) + (linear.by_y * 0.5)) +
              (row * fixed(linear.by_y))),
        step(fixed(linear.by_x)) {}

  std::int64_t at(std::int64_t column) const { return start + (column * step); }

  /// Narrows the columns from `begin` up to `end` to those that fall within `side` pixels.
  void keep_within(int side, std::int64_t& begin, std::int64_t& end) const {
    const std::int64_t last = (side * one) - 1;
    const std::int64_t from = step < 0 ? last - start : start;
    const std::int64_t pace = std::abs(step);
    if (from > last || (from < 0 && pace == 0)) {
      end = 0;
    } else if (pace != 0) {
      if (from < 0) begin = std::max(begin, (pace - 1 - from) / pace);
      end = std::min(end, ((last - from) / pace) + 1);
    }
  }

  std::int64_t start;
  std::int64_t step;
};

template <int Channels>
void warp_rows(const BytePlanes source, const Warp& warp, std::uint8_t* out) {
  const std::ptrdiff_t width = source.size.width;
  const std::ptrdiff_t plane = area(source.size);
  std::fill_n(out, plane * Channels, warp.outside);
  for (int row = 0; row < source.size.height; ++row, out += width) {
    const Walk x(warp.x, row);
    const Walk y(warp.y, row);
    std::int64_t begin = 0;
    std::int64_t end = width;
    x.keep_within(source.size.width, begin, end);
    y.keep_within(source.size.height, begin, end);
    const auto pixel = [&](std::int64_t column) {
      return source.data + (whole(y.at(column)) * width) + whole(x.at(column));
    };
    if (begin < end && x.step == one && y.step == 0) {
      for (int c = 0; c < Channels; ++c) {
        std::copy_n(pixel(begin) + (c * plane), end - begin, out + (c * plane) + begin);
      }
      continue;
    }
    for (std::int64_t column = begin; column < end; ++column) {
      const std::uint8_t* const from = pixel(column);
      for (int c = 0; c < Channels; ++c) out[(c * plane) + column] = from[c * plane];
    }
  }
}

}  // namespace

void warp(const BytePlanes& source, const Warp& warp, std::uint8_t* out) {
  if (source.channels == 1) {
    warp_rows<1>(source, warp, out);
  } else {
    warp_rows<3>(source, warp, out);
  }
}

}  // namespace stoker::image::detail
