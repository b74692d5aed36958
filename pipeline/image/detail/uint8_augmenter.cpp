#include "stoker/pipeline/image/detail/uint8_augmenter.h"

#include <algorithm>
#include <array>
#include <utility>

#include "stoker/pipeline/image/kernels/blend.h"
#include "stoker/pipeline/image/kernels/blur.h"
#include "stoker/pipeline/image/kernels/colour.h"
#include "stoker/pipeline/image/kernels/levels.h"

namespace stoker::image::detail {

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
    case Effect::shear_y:
    case Effect::translate_x:
    case Effect::translate_y:
    case Effect::rotate:
      move(warp_of(drawn, image_.size));
      break;
    case Effect::blur:
      blur(image_, drawn.extent, amount, spare_, floats_);
      std::swap(image_.data, spare_);
      break;
    case Effect::reorder_channels:
      if (image_.channels == 3) reorder_channels(static_cast<int>(amount));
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
      if (image_.channels == 3) turn_hue(image_, static_cast<float>(amount));
      break;
  }
}

void Uint8Augmenter::move(const Warp& how) {
  warp(image_, how, spare_);
  std::swap(image_.data, spare_);
}

void Uint8Augmenter::reorder_channels(int order) {
  std::array channels{0, 1, 2};
  for (; order > 0; --order) std::ranges::next_permutation(channels);
  const std::ptrdiff_t count = area(image_.size);
  for (int c = 0; c < 3; ++c) std::copy_n(image_.plane(channels[c]), count, spare_ + (c * count));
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

}  // namespace stoker::image::detail
