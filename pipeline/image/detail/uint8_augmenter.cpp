#include "stoker/pipeline/image/detail/uint8_augmenter.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <utility>

#include "stoker/pipeline/image/kernels/blend.h"
#include "stoker/pipeline/image/kernels/colour.h"
#include "stoker/pipeline/image/kernels/levels.h"
#include "stoker/pipeline/image/kernels/store.h"

namespace stoker::image::detail {
namespace {

/// Anticlockwise, about the centre.
Warp rotation(double degrees, Size size) {
  const double cos = std::cos(degrees * std::numbers::pi / 180);
  const double sin = std::sin(degrees * std::numbers::pi / 180);
  const double x = size.width / 2.0;
  const double y = size.height / 2.0;
  return {{cos, -sin, x - (cos * x) + (sin * y)}, {sin, cos, y - (sin * x) - (cos * y)}};
}

}  // namespace

void Uint8Augmenter::start(Size size, int channels) {
  const std::ptrdiff_t count = area(size) * channels;
  image_ = {memory_.room_for(2 * count), size, channels};
  spare_ = image_.data + count;
}

void Uint8Augmenter::apply(const DrawnEffect& drawn) {
  const double amount = drawn.amount;
  switch (drawn.effect) {
    case Effect::identity:
      break;
    case Effect::shear_x:
      move({.x = {1, amount, 0}});
      break;
    case Effect::shear_y:
      move({.y = {amount, 1, 0}});
      break;
    case Effect::translate_x:
      move({.x = {1, 0, -amount}});
      break;
    case Effect::translate_y:
      move({.y = {0, 1, -amount}});
      break;
    case Effect::rotate:
      move(rotation(amount, image_.size));
      break;
    case Effect::brightness:
    case Effect::saturation:
    case Effect::contrast:
    case Effect::sharpness:
      enhance(drawn.effect, static_cast<float>(amount));
      break;
    case Effect::posterize:
      posterize(image_, static_cast<int>(amount));
      break;
    case Effect::solarize:
      solarize(image_, amount);
      break;
    case Effect::autocontrast:
      autocontrast(image_);
      break;
    case Effect::equalize:
      equalize(image_);
      break;
    case Effect::hue:
      if (image_.channels == 3) turn_hues(static_cast<float>(amount));
      break;
  }
}

void Uint8Augmenter::move(const Warp& how) {
  warp(image_, how, spare_);
  std::swap(image_.data, spare_);
}

void Uint8Augmenter::enhance(Effect effect, float factor) {
  const std::ptrdiff_t count = area(image_.size);
  if (effect == Effect::brightness) std::fill_n(spare_, count, 0);
  if (effect == Effect::saturation) luma(image_, spare_);
  if (effect == Effect::contrast) {
    const std::uint64_t mean = ((2 * luma(image_, spare_)) + count) / (2 * count);
    std::fill_n(spare_, count, static_cast<std::uint8_t>(mean));
  }
  for (int c = 0; c < image_.channels; ++c) {
    if (effect == Effect::sharpness) smooth(image_.plane(c), image_.size, spare_);
    blend(image_.plane(c), spare_, count, factor);
  }
}

void Uint8Augmenter::turn_hues(float turns) const {
  constexpr std::ptrdiff_t most = 1024;
  std::array<float, (3 * most) + FloatRun::slack> floats{};
  const Canvas canvas = Canvas::of(image_.data, image_.size, 3, Layout::channels_first);
  for (std::ptrdiff_t first = 0; first < canvas.plane; first += most) {
    const std::ptrdiff_t count = std::min(most, canvas.plane - first);
    for (int c = 0; c < 3; ++c) std::copy_n(image_.plane(c) + first, count, &floats[c * count]);
    turn_hue({std::span(floats).first(3 * count), 3, 1, static_cast<int>(count)}, {}, turns);
    store({floats.data(), count, count}, canvas, first);
  }
}

}  // namespace stoker::image::detail
