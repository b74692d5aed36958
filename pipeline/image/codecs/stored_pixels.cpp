#include "stoker/pipeline/image/codecs/stored_pixels.h"

namespace stoker::image::detail {

View narrowed(const StoredPixels& image, int bits_in_use, Scratch<std::uint8_t>& scratch) {
  const int colours = image.colours();
  if (image.bits == 8 && !image.has_alpha()) return View::dense(image.data, image.size, colours);
  std::uint8_t* const pixels = scratch.room_for(area(image.size) * colours);
  const auto shift = static_cast<unsigned>(bits_in_use - 8);
  std::uint8_t* to = pixels;
  for (std::ptrdiff_t pixel = 0; pixel < area(image.size); ++pixel) {
    for (int c = 0; c < colours; ++c)
      *to++ = static_cast<std::uint8_t>(image.at(pixel, c) >> shift);
  }
  return View::dense(pixels, image.size, colours);
}

}  // namespace stoker::image::detail
