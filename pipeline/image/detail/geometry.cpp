#include "stoker/pipeline/image/detail/geometry.h"

#include <algorithm>

#include "stoker/pipeline/image/detail/boxes.h"

namespace stoker::image::detail {

void Axis::frame(int from, int side) noexcept {
  if (mirrored) from = size() - from - side;
  const int cut = std::clamp(from - before, 0, count);
  before = std::clamp(before - from, 0, side);
  first += cut;
  count = std::min(count - cut, side - before);
  after = side - before - count;
}

void Axis::resize(int side) noexcept {
  offset += first;
  length = count;
  first = 0;
  scaled = side;
  count = side;
}

void Geometry::add(const RandomResizedCrop& crop, Random& random) {
  frame(random_resized_box(size(), crop, random));
  scale(crop.size, crop.filter);
}

void Geometry::add(const DistortedBoxCrop& crop, Random& random) {
  frame(distorted_box(size(), crop, random));
}

void Geometry::add(const CenterCrop& crop, Random& /*random*/) {
  frame(central_box(size(), crop));
}

void Geometry::add(const CentralFraction& crop, Random& /*random*/) {
  frame(central_fraction(size(), crop));
}

void Geometry::add(const RandomCrop& crop, Random& random) {
  frame(random_box(size(), crop.size, random));
}

void Geometry::add(const CropOrPad& crop, Random& /*random*/) {
  const Size image = size();
  if (image == crop.size) return;
  // Division rounds towards zero, so the odd pixel is cut or added at the far end.
  frame({(image.height - crop.size.height) / 2, (image.width - crop.size.width) / 2, crop.size});
}

void Geometry::add(const Pad& pad, Random& /*random*/) {
  const int both = 2 * pad.pixels;
  frame({-pad.pixels, -pad.pixels,
         checked_size(size().height + both, size().width + both, max_pixels_)});
}

void Geometry::add(const Resize& resize, Random& /*random*/) {
  scale(resize.size, resize.filter);
}

void Geometry::add(const ResizeShortSide& resize, Random& random) {
  const int side =
      resize.max_side > resize.side ? random.between(resize.side, resize.max_side) : resize.side;
  const Size target = with_short_side(size(), side, resize.rounding);
  // The area may pass the limit for now: a crop usually follows, and only that is computed.
  if (std::max(target.height, target.width) > max_side) {
    refuse_size(target.height, target.width, max_pixels_);
  }
  scale(target, resize.filter);
}

void Geometry::add(const ShrinkToFit& shrink, Random& /*random*/) {
  scale(shrunk_to_fit(size(), shrink.size), shrink.filter);
}

void Geometry::add(const RandomFlip& flip, Random& random) {
  bool& mirrored = passes_.back().columns.mirrored;
  mirrored = mirrored != random.chance(flip.probability);
}

void Geometry::frame(const Region& region) {
  passes_.back().rows.frame(region.top, region.size.height);
  passes_.back().columns.frame(region.left, region.size.width);
}

void Geometry::scale(Size target, Filter filter) {
  const Size image = size();
  if (target == image) return;
  const Pass& last = passes_.back();
  // These filters lean to one side, so unlike the others they cannot change places with a flip.
  const bool lopsided =
      last.columns.mirrored && (filter == Filter::tf1_bilinear || filter == Filter::nearest);
  if (last.is_resized() || last.is_padded() || lopsided) {
    passes_.emplace_back(checked_size(image.height, image.width, max_pixels_));
  }
  Pass& pass = passes_.back();
  pass.rows.resize(target.height);
  pass.columns.resize(target.width);
  pass.filter = filter;
}

}  // namespace stoker::image::detail
