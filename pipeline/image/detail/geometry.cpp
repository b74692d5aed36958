#include "stoker/pipeline/image/detail/geometry.h"

#include <algorithm>
#include <cmath>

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

void Axis::trim_to(int begin, int pixels) noexcept {
  const double step = static_cast<double>(length) / scaled;
  const double reach = (2 * std::max(step, 1.0)) + 1;  // Beyond that of any filter.
  const auto output = [&](double source) {
    return static_cast<int>(
        std::clamp<double>(std::floor((source - offset) / step), first, first + count));
  };
  const int from = output(begin - reach);
  const int to = output(begin + pixels + reach + step);
  before += from - first;
  after += first + count - to;
  first = from;
  count = to - from;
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
  if (!crop.pads) {
    frame(random_box(size(), crop.size, random));
    return;
  }
  const auto offset = [&](int slack) {
    return random.between(std::min(slack, 0), std::max(slack, 0));
  };
  frame(
      {offset(size().height - crop.size.height), offset(size().width - crop.size.width), crop.size},
      crop.fill);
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
         checked_size(size().height + both, size().width + both, max_pixels_)},
        pad.fill);
}

void Geometry::add(const Resize& resize, Random& /*random*/) {
  scale(resize.size, resize.filter);
}

void Geometry::add(const ResizeShortSide& resize, Random& random) {
  const int side =
      resize.max_side > resize.side ? random.between(resize.side, resize.max_side) : resize.side;
  scale(with_short_side(size(), side, resize.rounding), resize.filter);
}

void Geometry::add(const ShrinkToFit& shrink, Random& /*random*/) {
  scale(shrunk_to_fit(size(), shrink.size), shrink.filter);
}

void Geometry::add(const RandomFlip& flip, Random& random) {
  if (random.chance(flip.probability)) mirror(/*is_vertical=*/false);
}

void Geometry::add(const RandomVerticalFlip& flip, Random& random) {
  if (random.chance(flip.probability)) mirror(/*is_vertical=*/true);
}

void Geometry::add(const Letterbox& box, Random& /*random*/) {
  scale(scaled_to_fit(size(), box.size), box.filter);
  const auto offset = [&](int slack) { return box.centred ? -(slack / 2) : 0; };
  frame({offset(box.size.height - size().height), offset(box.size.width - size().width), box.size},
        box.fill);
}

void Geometry::add(const PadToMultiple& pad, Random& /*random*/) {
  const auto side = [&](std::int64_t pixels) {
    return (pixels + pad.multiple - 1) / pad.multiple * pad.multiple;
  };
  frame({.size = checked_size(side(size().height), side(size().width), max_pixels_)}, pad.fill);
}

void Geometry::add(const RandomShortestSize& resize, Random& random) {
  const Size image = size();
  const double side = resize.sides[random.below(resize.sides.size())];
  double factor = side / std::min(image.height, image.width);
  if (resize.max_side > 0)
    factor = std::min(factor, 1.0 * resize.max_side / std::max(image.height, image.width));
  scale(scaled_by(image, factor), resize.filter);
}

void Geometry::add(const ScaleJitter& jitter, Random& random) {
  const double fitting =
      std::min(1.0 * jitter.size.height / size().height, 1.0 * jitter.size.width / size().width);
  scale(scaled_by(size(), fitting * random.uniform(jitter.factor.low, jitter.factor.high)),
        jitter.filter);
}

void Geometry::add(const RandomZoomOut& zoom, Random& random) {
  if (!random.chance(zoom.probability)) return;
  const Size canvas = scaled_by(size(), random.uniform(zoom.factor.low, zoom.factor.high));
  if (std::max(canvas.height, canvas.width) > max_side)
    refuse_size(canvas.height, canvas.width, max_pixels_);
  const auto offset = [&](int slack) { return -static_cast<int>(slack * random.uniform()); };
  frame({offset(canvas.height - size().height), offset(canvas.width - size().width), canvas},
        zoom.fill);
}

void Geometry::add(const RandomIoUCrop& crop, Random& random) {
  if (const auto window = iou_window(size(), crop, objects_->all(), random)) frame(*window);
}

void Geometry::add(const DropSmallBoxes& drop, Random& /*random*/) {
  if (objects_ == nullptr) return;
  for (Objects::Object& object : objects_->all()) {
    const Box& box = object.box;
    object.is_gone |= object.has_box && (std::min(box.width(), box.height()) < drop.min_side ||
                                         box.width() * box.height() < drop.min_area);
  }
}

// Most of a zoomed-out canvas is padding, which need not be made only to be resized.
void Geometry::finish() {
  for (std::size_t i = 1; i < legs_.size(); ++i) {
    const Leg& before = legs_[i - 1];
    Pass& pass = legs_[i].pass;
    if (before.effects > 0 || before.projection || !before.pass.is_padded() || !pass.is_resized() ||
        (pass.is_padded() && pass.fill != before.pass.fill)) {
      continue;
    }
    pass.rows.trim_to(before.pass.rows.start(), before.pass.rows.count);
    pass.columns.trim_to(before.pass.columns.start(), before.pass.columns.count);
    pass.fill = before.pass.fill;
  }
}

Pass& Geometry::begin_leg(Size image) {
  return legs_
      .emplace_back(Pass(checked_size(image.height, image.width, max_pixels_)), effects_.size())
      .pass;
}

void Geometry::frame(const Region& region, const Colour& fill) {
  const Leg& last = legs_.back();
  const bool pads = overlap(region, {.size = size()}).size != region.size;
  if (last.effects > 0 || (pads && last.pass.is_padded() && last.pass.fill != fill))
    begin_leg(size());
  Pass& pass = legs_.back().pass;
  pass.frame(region);
  if (pads) pass.fill = fill;
  if (objects_ != nullptr) objects_->move(Matrix::shift(-region.left, -region.top), region.size);
}

void Geometry::scale(Size target, Filter filter) {
  const Size image = size();
  if (target == image) return;
  // The area may pass the limit for now: a crop usually follows, and only that is computed.
  if (std::max(target.height, target.width) > max_side)
    refuse_size(target.height, target.width, max_pixels_);
  const Pass& last = legs_.back().pass;
  // These filters lean to one side, so unlike the others they cannot change places with a flip.
  const bool lopsided = (last.columns.mirrored || last.rows.mirrored) &&
                        (filter == Filter::tf1_bilinear || filter == Filter::nearest);
  if (last.is_resized() || last.is_padded() || lopsided || legs_.back().effects > 0)
    begin_leg(image);
  Pass& pass = legs_.back().pass;
  pass.rows.resize(target.height);
  pass.columns.resize(target.width);
  pass.filter = filter;
  if (objects_ == nullptr) return;
  objects_->move(
      Matrix::scaling(1.0 * target.width / image.width, 1.0 * target.height / image.height),
      target);
}

// Any effect that moves no pixel treats both directions alike, so the flip can go before it.
void Geometry::mirror(bool is_vertical) {
  if (std::ranges::any_of(effects_of(legs_.back()), moves_pixels)) begin_leg(size());
  Axis& axis = is_vertical ? legs_.back().pass.rows : legs_.back().pass.columns;
  axis.mirrored = !axis.mirrored;
  if (objects_ != nullptr) objects_->mirror(size(), is_vertical);
}

void Geometry::project(const Projection& projection) {
  checked_size(size().height, size().width, max_pixels_);
  legs_.back().projection = projection;
  begin_leg(projection.size);
  if (objects_ != nullptr) objects_->move(projection.move, projection.size);
}

void Geometry::take_new_effects() {
  for (Leg& leg = legs_.back(); leg.first_effect + leg.effects < effects_.size(); ++leg.effects) {
    const DrawnEffect& drawn = effects_[leg.first_effect + leg.effects];
    if (objects_ == nullptr || !moves_pixels(drawn)) continue;
    const Warp back = warp_of(drawn, size());
    const Matrix to_source{{back.x.by_x, back.x.by_y, back.x.offset, back.y.by_x, back.y.by_y,
                            back.y.offset, 0, 0, 1}};
    objects_->move(to_source.inverse(), size());
  }
}

}  // namespace stoker::image::detail
