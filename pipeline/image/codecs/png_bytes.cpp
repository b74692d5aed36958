#include "stoker/pipeline/image/codecs/png_bytes.h"

#include <algorithm>
#include <cstdlib>
#include <new>
#include <utility>

#include <libdeflate.h>

namespace stoker::image::detail {
namespace {

int paeth(int left, int above, int corner) noexcept {
  const int to_left = std::abs(above - corner);
  const int to_above = std::abs(left - corner);
  const int to_corner = std::abs(left + above - (2 * corner));
  if (to_left <= to_above && to_left <= to_corner) return left;
  return to_above <= to_corner ? above : corner;
}

// Both rows have a zero before them. Returns false for a filter that PNG does not have.
bool unfilter(unsigned filter, std::uint8_t* row, const std::uint8_t* above, int width) noexcept {
  const auto add = [&](const auto& guess) {
    for (int x = 0; x < width; ++x) row[x] = static_cast<std::uint8_t>(row[x] + guess(x));
  };
  if (filter == 1) add([&](int x) { return row[x - 1]; });
  if (filter == 2) add([&](int x) { return above[x]; });
  if (filter == 3) add([&](int x) { return (row[x - 1] + above[x]) / 2; });
  if (filter == 4) add([&](int x) { return paeth(row[x - 1], above[x], above[x - 1]); });
  return filter <= 4;
}

}  // namespace

PngBytes::PngBytes() : inflater_(libdeflate_alloc_decompressor(), libdeflate_free_decompressor) {
  if (!inflater_) throw std::bad_alloc();
}

std::optional<View> PngBytes::read(Size size, const Region& region) {
  const std::ptrdiff_t stride = size.width + 1;  // Each row begins with its filter.
  std::uint8_t* const zeros = rows_.room_for(stride * (size.height + 1));
  std::uint8_t* const first = std::fill_n(zeros, stride, 0);
  if (libdeflate_zlib_decompress(inflater_.get(), deflated_.data(), deflated_.size(), first,
                                 stride * size.height, nullptr) != LIBDEFLATE_SUCCESS)
    return std::nullopt;
  for (int y = 0; y < region.top + region.size.height; ++y) {
    std::uint8_t* const row = first + (y * stride) + 1;
    if (!unfilter(std::exchange(row[-1], 0), row, row - stride, region.left + region.size.width))
      return std::nullopt;
  }
  return View{first + 1, size, 1, stride}.crop(region);
}

}  // namespace stoker::image::detail
