#include "stoker/pipeline/image/detail/painter.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "stoker/pipeline/image/kernels/copy.h"
#include "stoker/pipeline/image/kernels/project.h"
#include "stoker/pipeline/image/kernels/store.h"

namespace stoker::image::detail {
namespace {

/// The pixels of an image that a region sees through `to_source`. There is at least one.
Region seen_through(const Matrix& to_source, const Region& region, Size image) {
  const Box box{1.0 * region.left, 1.0 * region.top, 1.0 * region.left + region.size.width,
                1.0 * region.top + region.size.height};
  if (to_source.at[6] != 0 || to_source.at[7] != 0)
    return {.size = image};  // It may see the horizon.
  const Box seen = bounds_of(box, to_source);
  const auto within = [](double place, int low, int high) {
    return static_cast<int>(std::clamp<double>(std::floor(place), low, high));
  };
  const int top = within(seen.top - 1, 0, image.height - 1);
  const int left = within(seen.left - 1, 0, image.width - 1);
  return {top,
          left,
          {within(seen.bottom + 2, top + 1, image.height) - top,
           within(seen.right + 2, left + 1, image.width) - left}};
}

}  // namespace

void LegSource::start(Source& source, const Geometry& geometry, const Leg& leg,
                      MaskFill mask) noexcept {
  source_ = &source;
  pass_ = leg.pass;
  effects_ = geometry.effects_of(leg);
  projection_ = leg.projection ? &*leg.projection : nullptr;
  mask_ = mask;
  if (!mask) return;
  pass_.filter = Filter::nearest;
  pass_.fill.fill(*mask);
  if (std::ranges::none_of(effects_, moves_pixels)) effects_ = {};
}

void LegSource::draw(const Pass& pass, const Canvas& canvas) {
  if (effects_.empty()) {
    renderer_.render(*source_, pass, canvas);
    return;
  }
  augmenter_.start(pass.size(), channels_);
  renderer_.render(
      *source_, pass,
      Canvas::of(augmenter_.image().data, pass.size(), channels_, Layout::channels_first));
  for (const DrawnEffect& drawn : effects_) {
    if (!mask_) {
      augmenter_.apply(drawn);
    } else if (moves_pixels(drawn)) {
      Warp how = warp_of(drawn, pass.size());
      how.outside = *mask_;
      augmenter_.move(how);
    }
  }
  copy(augmenter_.image(), canvas, in_transit_);
}

View LegSource::read_unprojected(const Region& region) {
  Pass pass = pass_;
  const bool is_whole = std::ranges::any_of(effects_, needs_whole_image);
  if (!is_whole) pass.frame(region);
  const Axis& rows = pass.rows;
  const Axis& columns = pass.columns;
  if (effects_.empty() && !pass.is_resized() && !pass.is_padded() && !rows.mirrored &&
      !columns.mirrored)
    return renderer_.read(*source_,
                          {rows.offset + rows.first, columns.offset + columns.first, region.size});
  std::uint8_t* const pixels = pixels_.room_for(area(pass.size()) * channels_);
  draw(pass, Canvas::of(pixels, pass.size(), channels_, Layout::channels_last));
  const View made = View::dense(pixels, pass.size(), channels_);
  return is_whole ? made.crop(region) : made;
}

View LegSource::read(const Region& region, int /*channels*/) {
  if (projection_ == nullptr) return read_unprojected(region);
  const Matrix back = projection_->move.inverse();
  const Region seen = seen_through(back, region, pass_.size());
  std::uint8_t* const pixels = projected_.room_for(area(region.size) * channels_);
  project(
      read_unprojected(seen),
      Matrix::shift(region.left, region.top).then(back).then(Matrix::shift(-seen.left, -seen.top)),
      projection_->bilinear && !mask_, mask_ ? pass_.fill : projection_->fill, region.size, pixels);
  return View::dense(pixels, region.size, channels_);
}

void Painter::write(Source& image, const Plan& plan, std::span<std::byte> destination) {
  canvas_ = plan.canvas();
  canvas_.data = destination.data();
  if (plan.float_ops().is_only_opening()) {
    draw(image, plan.geometry(), canvas_);
  } else {
    write_coloured(image, plan);
  }
  if (std::exchange(canvas_.streamed, false)) finish_streaming();
  for (const Region& box : plan.erased()) fill(canvas_, box, plan.erased_colour());
}

void Painter::write_mask(Source& mask, const Plan& plan, std::uint8_t outside,
                         std::uint8_t* destination) {
  draw(mask, plan.geometry(), Canvas::of(destination, plan.size(), 1, Layout::channels_first),
       outside);
}

void Painter::draw(Source& image, const Geometry& geometry, const Canvas& canvas, MaskFill mask) {
  const std::span<const Leg> legs = geometry.legs();
  if (legs.size() == 1 && legs[0].effects == 0 && !mask) {  // Small images notice anything more.
    renderer_.render(image, legs[0].pass, canvas);
    return;
  }
  while (legs_.size() < legs.size()) legs_.emplace_back(channels_);
  for (std::size_t i = 0; i < legs.size(); ++i)
    legs_[i].start(i == 0 ? image : legs_[i - 1], geometry, legs[i], mask);
  legs_[legs.size() - 1].draw(canvas);
}

/// For operations that need the whole image as floats. They work in the destination if they can.
void Painter::write_coloured(Source& image, const Plan& plan) {
  const Size size = plan.size();
  const std::ptrdiff_t count = area(size) * channels_;
  const bool in_place = canvas_.is_float_planes() && canvas_.channels == channels_;
  float* const values =
      in_place ? reinterpret_cast<float*>(canvas_.data) : floats_.room_for(count + FloatRun::slack);
  Canvas floats = Canvas::of(values, size, channels_);
  floats.affine = plan.float_ops().opening();
  draw(image, plan.geometry(), floats);
  plan.float_ops().finish({{values, values + count}, channels_, size.height, size.width});
  if (!in_place) store({values, floats.plane, floats.plane}, canvas_, 0);
}

}  // namespace stoker::image::detail
