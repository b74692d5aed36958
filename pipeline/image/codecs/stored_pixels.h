#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "stoker/pipeline/image/detail/scratch.h"
#include "stoker/pipeline/image/detail/view.h"

namespace stoker::image::detail {

/// What an image stores beyond 8 bits of grey or RGB.
struct Depth {
  bool has_alpha = false;
  /// 8 or 16.
  int bits = 8;

  bool is_plain() const noexcept { return !has_alpha && bits == 8; }
};

/// Someone else's whole image with all that its file stores, in HWC order with no gaps. Values of
/// 16 bits are in the machine's byte order.
struct StoredPixels {
  const std::uint8_t* data = nullptr;
  Size size;
  /// Grey or RGB, and then an alpha that is not premultiplied: 1 to 4.
  int channels = 0;
  int bits = 8;

  bool has_alpha() const noexcept { return channels % 2 == 0; }
  int colours() const noexcept { return channels < 3 ? 1 : 3; }

  unsigned at(std::ptrdiff_t pixel, int channel) const noexcept {
    const std::ptrdiff_t index = (pixel * channels) + channel;
    if (bits == 8) return data[index];
    std::uint16_t value = 0;
    std::memcpy(&value, data + (2 * index), sizeof(value));
    return value;
  }
};

/// Drops the alpha, and keeps the highest 8 of `bits_in_use` bits. The result lies in `scratch`,
/// unless there is nothing to do.
View narrowed(const StoredPixels& image, int bits_in_use, Scratch<std::uint8_t>& scratch);

}  // namespace stoker::image::detail
