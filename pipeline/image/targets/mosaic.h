#pragma once

#include <deque>
#include <span>
#include <vector>

#include "stoker/pipeline/image/detail/painter.h"

namespace stoker::image::detail {

inline constexpr std::size_t mosaic_tiles = 4;

/// Where each image lies on a mosaic's canvas, and how large. There are four of them, or one.
std::vector<Region> draw_mosaic(const Mosaic& mosaic, std::span<const Size> images, Random& random);

/// Images on one canvas. Only what is read of each is decoded and resized.
class MosaicSource final : public Source {
 public:
  explicit MosaicSource(int channels) : channels_(channels) {}

  /// With a `mask`, that is the fill.
  void start(const Colour& fill, MaskFill mask) noexcept;
  /// The source must outlive the reading.
  void add(Source& image, Size size, const Region& place);
  View read(const Region& region, int channels) override;

 private:
  struct Tile {
    explicit Tile(int channels) : resized(channels) {}

    Geometry geometry{usual_max_pixels};
    LegSource resized;
    Region place;
  };

  int channels_;
  Colour fill_{};
  MaskFill mask_;
  std::deque<Tile> tiles_;
  std::size_t used_ = 0;
  Scratch<std::uint8_t> pixels_;
};

}  // namespace stoker::image::detail
