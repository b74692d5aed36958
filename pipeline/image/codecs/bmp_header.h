#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "stoker/pipeline/image/codecs/palette.h"

namespace stoker::image::detail {

/// What the headers of Windows and OS/2 say, in one form.
struct BmpHeader {
  Size size;
  bool top_down = false;
  /// For each pixel: 1, 2, 4 or 8 with a palette, and else 16, 24 or 32.
  unsigned bits = 0;
  bool run_length = false;
  /// Where red, green and blue lie in a pixel without a palette. Each is one run of bits, or 0.
  std::array<std::uint32_t, 3> masks{};
  /// 0 if it has no alpha.
  std::uint32_t alpha_mask = 0;
  Palette palette{};
  /// The file from its first pixel on, which may be too short.
  std::span<const std::uint8_t> data;
};

/// For a file with a BMP's signature. Throws DataError.
BmpHeader read_bmp_header(std::span<const std::uint8_t> file, std::int64_t max_pixels);

}  // namespace stoker::image::detail
