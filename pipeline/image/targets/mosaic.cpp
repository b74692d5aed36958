#include "stoker/pipeline/image/targets/mosaic.h"

#include <algorithm>

#include "stoker/pipeline/image/detail/boxes.h"

namespace stoker::image::detail {

std::vector<Region> draw_mosaic(const Mosaic& mosaic, std::span<const Size> images,
                                Random& random) {
  const int side = mosaic.side;
  const int middle_y = random.between(side / 2, side + (side / 2));
  const int middle_x = random.between(side / 2, side + (side / 2));
  std::vector<Region> places;
  for (const Size image : images) {
    const Size size = scaled_to_fit(image, {side, side});
    const std::size_t corner = places.size();
    places.push_back(images.size() == 1
                         ? Region{side - (size.height / 2), side - (size.width / 2), size}
                         : Region{middle_y - (corner < 2 ? size.height : 0),
                                  middle_x - (corner % 2 == 0 ? size.width : 0), size});
  }
  return places;
}

void MosaicSource::start(const Colour& fill, MaskFill mask) noexcept {
  fill_ = fill;
  if (channels_ == 1) fill_.fill(mask.value_or(grey_of(fill[0], fill[1], fill[2])));
  mask_ = mask;
  used_ = 0;
}

void MosaicSource::add(Source& image, Size size, const Region& place) {
  if (used_ == tiles_.size()) tiles_.emplace_back(channels_);
  Tile& tile = tiles_[used_++];
  Random unused{0};
  tile.geometry.start(size, nullptr);
  tile.geometry.add(Resize{place.size}, unused);
  tile.resized.start(image, tile.geometry, tile.geometry.legs().front(), mask_);
  tile.place = place;
}

View MosaicSource::read(const Region& region, int /*channels*/) {
  std::uint8_t* const pixels = pixels_.room_for(area(region.size) * channels_);
  const View canvas = View::dense(pixels, region.size, channels_);
  for (std::ptrdiff_t i = 0; i < canvas.stride; ++i) pixels[i] = fill_[i % channels_];
  for (int y = 1; y < region.size.height; ++y)
    std::copy_n(pixels, canvas.stride, pixels + (y * canvas.stride));
  for (std::size_t i = 0; i < used_; ++i) {
    const Region seen = overlap(region, tiles_[i].place);
    if (area(seen.size) == 0) continue;
    const View part = tiles_[i].resized.read(relative(seen, tiles_[i].place), channels_);
    std::uint8_t* const corner = pixels + (canvas.crop(relative(seen, region)).data - pixels);
    for (int y = 0; y < seen.size.height; ++y)
      std::copy_n(part.row(y), seen.size.width * channels_, corner + (y * canvas.stride));
  }
  return canvas;
}

}  // namespace stoker::image::detail
