#pragma once

#include <cstdint>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "stoker/pipeline/core/annotations.h"
#include "stoker/pipeline/formats/annotations/outline.h"
#include "stoker/pipeline/image/codecs/codecs.h"
#include "stoker/pipeline/image/codecs/raw.h"
#include "stoker/pipeline/image/codecs/upright.h"

namespace stoker::image::detail {

/// What a loss leaves out, and what a mask is filled with.
inline constexpr std::uint8_t ignored_class = 255;

/// One mask after another, as the numbers that its file stores.
class StoredMask {
 public:
  /// With `as_colours`, a palette's colours take the place of its indices.
  StoredMask(std::int64_t max_pixels, bool as_colours);

  /// The bytes must outlive the reading. Throws DataError.
  Size open(const Pixels& mask);
  /// One channel or more. Throws DataError for 16 bits with a value above 255.
  View read(const Region& region);

  /// Whether it has one number a pixel.
  bool has_indices() const noexcept { return has_indices_; }
  bool is_lossy() const noexcept { return is_lossy_; }
  /// EXIF's, which is not applied.
  int orientation() const noexcept { return orientation_; }

 private:
  std::int64_t max_pixels_;
  Codecs codecs_;
  RawSource raw_;
  UprightSource upright_;
  Scratch<std::uint8_t> narrowed_;
  Source* source_ = nullptr;
  bool has_indices_ = false;
  bool is_lossy_ = false;
  int orientation_ = 1;
};

/// A pixel as 0xRRGGBB.
inline std::uint32_t colour_at(const View& pixels, int y, int x) noexcept {
  const std::uint8_t* const pixel = pixels.row(y) + (std::ptrdiff_t{x} * pixels.channels);
  if (pixels.channels < 3) return pixel[0] * 0x010101U;
  return (std::uint32_t{pixel[0]} << 16U) | (std::uint32_t{pixel[1]} << 8U) | pixel[2];
}

/// One mask after another, as one channel of classes.
class MaskSource final : public Source {
 public:
  MaskSource(const MaskReading& reading, std::int64_t max_pixels);

  Size open(const Pixels& mask) { return stored_.open(mask); }
  int orientation() const noexcept { return stored_.orientation(); }
  View read(const Region& region, int channels) override;

 private:
  std::uint8_t class_of(std::uint32_t colour) const;

  bool is_binary_;
  std::unordered_map<std::uint32_t, std::uint8_t> classes_;
  StoredMask stored_;
  Scratch<std::uint8_t> pixels_;
};

/// Objects' shapes, painted on zeros. Where two values meet, the pixel is ignored.
class ShapeSource final : public Source {
 public:
  explicit ShapeSource(std::int64_t max_pixels) : stored_(max_pixels, /*as_colours=*/false) {}

  void start(Size image) {
    size_ = image;
    shapes_.clear();
  }
  /// An outline, or an image file that is not 0 where the object is. It must outlive the reading.
  void add(std::string_view shape, std::uint8_t value) { shapes_.emplace_back(shape, value); }
  View read(const Region& region, int channels) override;

 private:
  void paint_outline(std::string_view outline, std::uint8_t value, const Region& region,
                     std::uint8_t* pixels);
  void paint_file(std::string_view file, std::uint8_t value, const Region& region,
                  std::uint8_t* pixels);

  Size size_;
  std::vector<std::pair<std::string_view, std::uint8_t>> shapes_;
  std::vector<stoker::detail::PixelRun> runs_;
  StoredMask stored_;
  Scratch<std::uint8_t> pixels_;
};

/// Throws DataError unless the two are equal.
void check_mask_size(Size mask, Size image);

}  // namespace stoker::image::detail
