#pragma once

#include "stoker/pipeline/image/codecs/decoder.h"
#include "stoker/pipeline/image/preprocessor.h"

namespace stoker::image::detail {

/// Pixels that are already in memory, and are read where they lie.
class RawSource final : public Source {
 public:
  RawSource() = default;
  explicit RawSource(const View& image) noexcept : image_(image) {}

  /// Throws DataError unless the shape is an image's, and fits the bytes.
  Size open(const Pixels& pixels, std::int64_t max_pixels);

  View read(const Region& region, int /*channels*/) override { return image_.crop(region); }
  Depth depth() const noexcept override { return {.has_alpha = image_.channels == 4}; }
  StoredPixels read_stored() override { return {image_.data, image_.size, image_.channels}; }

 private:
  View image_;
};

}  // namespace stoker::image::detail
