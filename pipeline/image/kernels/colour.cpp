#include "stoker/pipeline/image/kernels/colour.h"

#include <algorithm>
#include <array>

#include "stoker/pipeline/image/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "stoker/pipeline/image/kernels/colour.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace stoker::image::detail::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::CappedTag<float, 8>;
using Vector = hn::Vec<Floats>;
using Rgb = std::array<Vector, 3>;
constexpr Floats floats;
constexpr std::ptrdiff_t lanes = hn::MaxLanes(floats);

HWY_INLINE Vector all(float value) {
  return hn::Set(floats, value);
}

/// Loads up to `lanes` values. The lanes beyond `count` get `filler`.
HWY_INLINE Vector load(const float* from, std::ptrdiff_t count, float filler = 0) {
  if (HWY_LIKELY(count >= lanes)) return hn::LoadU(floats, from);
  std::array<float, lanes> spare{};
  spare.fill(filler);
  std::copy_n(from, count, spare.data());
  return hn::LoadU(floats, spare.data());
}

HWY_INLINE void store(Vector values, float* to, std::ptrdiff_t count) {
  if (HWY_LIKELY(count >= lanes)) {
    hn::StoreU(values, floats, to);
    return;
  }
  std::array<float, lanes> spare{};
  hn::StoreU(values, floats, spare.data());
  std::copy_n(spare.data(), count, to);
}

HWY_INLINE Vector apply(const Affine& affine, int channel, Vector values) {
  return hn::MulAdd(values, all(affine.scale[channel]), all(affine.bias[channel]));
}

/// Lets `change` work on the colours, a vector of pixels at a time.
template <class Change>
HWY_INLINE void for_each_colour(const Planes& image, const Affine before, Change change) {
  const std::ptrdiff_t plane = std::ptrdiff_t{image.height} * image.width;
  float* const data = image.values.data();
  for (std::ptrdiff_t i = 0; i < plane; i += lanes) {
    Rgb rgb{};
    for (int c = 0; c < 3; ++c) rgb[c] = apply(before, c, load(data + (c * plane) + i, plane - i));
    change(rgb);
    for (int c = 0; c < 3; ++c) store(rgb[c], data + (c * plane) + i, plane - i);
  }
}

HWY_INLINE Vector brightest(const Rgb& rgb) {
  return hn::Max(hn::Max(rgb[0], rgb[1]), rgb[2]);
}

HWY_INLINE Vector darkest(const Rgb& rgb) {
  return hn::Min(hn::Min(rgb[0], rgb[1]), rgb[2]);
}

void clamp_values(const Planes& image, const Affine before, Clamp limits, const Affine after) {
  const std::ptrdiff_t plane = std::ptrdiff_t{image.height} * image.width;
  for (int c = 0; c < image.channels; ++c) {
    float* const data = image.values.data() + (c * plane);
    for (std::ptrdiff_t i = 0; i < plane; i += lanes) {
      const Vector values = apply(before, c, load(data + i, plane - i));
      const Vector limited = hn::Min(hn::Max(values, all(limits.low)), all(limits.high));
      store(apply(after, c, limited), data + i, plane - i);
    }
  }
}

/// With hue and value fixed, saturation is each channel's distance from the brightest.
void scale_saturation_of(const Planes& image, const Affine& before, float factor) {
  for_each_colour(image, before, [factor](Rgb& rgb) HWY_ATTR {
    const Vector value = brightest(rgb);
    const Vector range = hn::Sub(value, darkest(rgb));
    const auto coloured = hn::Gt(hn::Min(value, range), all(0));
    const Vector stretch =
        hn::IfThenElseZero(coloured, hn::Min(all(factor), hn::Div(value, range)));
    for (Vector& channel : rgb) channel = hn::NegMulAdd(hn::Sub(value, channel), stretch, value);
  });
}

/// Hue counts sixths of a turn here: red is at 0, green at 2 and blue at 4.
template <class Tag>
HWY_INLINE void turn_colours(Tag tag, std::array<hn::Vec<Tag>, 3>& rgb, float turns) {
  const auto each = [tag](float number) HWY_ATTR { return hn::Set(tag, number); };
  const auto value = hn::Max(hn::Max(rgb[0], rgb[1]), rgb[2]);
  const auto range = hn::Sub(value, hn::Min(hn::Min(rgb[0], rgb[1]), rgb[2]));
  const auto inverse = hn::IfThenElseZero(hn::Gt(range, each(1e-20F)), hn::Div(each(1), range));
  auto hue = hn::MulAdd(hn::Sub(rgb[0], rgb[1]), inverse, each(4));
  hue = hn::IfThenElse(hn::Eq(value, rgb[1]), hn::MulAdd(hn::Sub(rgb[2], rgb[0]), inverse, each(2)),
                       hue);
  hue = hn::IfThenElse(hn::Eq(value, rgb[0]), hn::Mul(hn::Sub(rgb[1], rgb[2]), inverse), hue);
  for (int c = 0; c < 3; ++c) {
    // A channel is at its brightest within one sixth of its own hue, and darkest beyond two.
    const auto away = hn::Add(hue, each((6 * turns) - static_cast<float>(2 * c)));
    const auto circles = hn::Round(hn::Mul(away, each(1.0F / 6)));
    const auto distance = hn::Abs(hn::NegMulAdd(circles, each(6), away));
    const auto fade = hn::Min(hn::Max(hn::Sub(distance, each(1)), each(0)), each(1));
    rgb[c] = hn::NegMulAdd(range, fade, value);
  }
}

void turn_hue_of(const Planes& image, const Affine& before, float turns) {
  for_each_colour(image, before, [turns](Rgb& rgb) HWY_ATTR { turn_colours(floats, rgb, turns); });
}

/// Takes whole vectors from pixel `first` on, and returns where it has stopped.
template <class Tag>
HWY_INLINE std::ptrdiff_t turn_levels(Tag tag, const BytePlanes image, std::ptrdiff_t first,
                                      float turns) {
  const hn::Rebind<std::uint8_t, Tag> bytes;
  const hn::Rebind<std::int32_t, Tag> integers;
  constexpr std::ptrdiff_t step = hn::MaxLanes(Tag());
  for (; first + step <= area(image.size); first += step) {
    std::array<hn::Vec<Tag>, 3> rgb{};
    for (int c = 0; c < 3; ++c)
      rgb[c] =
          hn::ConvertTo(tag, hn::PromoteTo(integers, hn::LoadU(bytes, image.plane(c) + first)));
    turn_colours(tag, rgb, turns);
    for (int c = 0; c < 3; ++c)
      hn::StoreU(hn::DemoteTo(bytes, hn::NearestInt(rgb[c])), bytes, image.plane(c) + first);
  }
  return first;
}

void turn_hue_of_levels(const BytePlanes& image, float turns) {
  turn_levels(hn::CappedTag<float, 1>(), image,
              turn_levels(hn::CappedTag<float, 16>(), image, 0, turns), turns);
}

void grayscale_of(const Planes& image, const Affine& before) {
  for_each_colour(image, before, [](Rgb& rgb) HWY_ATTR {
    const Vector red = hn::Mul(rgb[0], all(0.2989F));
    rgb[0] = hn::MulAdd(rgb[2], all(0.1140F), hn::MulAdd(rgb[1], all(0.5870F), red));
  });
}

/// Floats are summed in short blocks, and the blocks in double. Counting from the first value
/// keeps the variance of a nearly flat image from drowning in the rounding of large squares.
Moments moments_of(std::span<const float> values) {
  constexpr std::ptrdiff_t block = 32 * lanes;
  const std::ptrdiff_t count = std::ssize(values);
  const float origin = values.front();
  double sum = 0;
  double squares = 0;
  for (std::ptrdiff_t start = 0; start < count; start += block) {
    Vector block_sum = all(0);
    Vector block_squares = all(0);
    for (std::ptrdiff_t i = start; i < std::min(start + block, count); i += lanes) {
      const Vector offset = hn::Sub(load(&values[i], count - i, origin), all(origin));
      block_sum = hn::Add(block_sum, offset);
      block_squares = hn::MulAdd(offset, offset, block_squares);
    }
    sum += hn::GetLane(hn::SumOfLanes(floats, block_sum));
    squares += hn::GetLane(hn::SumOfLanes(floats, block_squares));
  }
  const double mean = sum / static_cast<double>(count);
  return {origin + mean, std::max((squares / static_cast<double>(count)) - (mean * mean), 0.0)};
}

}  // namespace
}  // namespace stoker::image::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stoker::image::detail {

HWY_EXPORT(clamp_values);
HWY_EXPORT(scale_saturation_of);
HWY_EXPORT(turn_hue_of);
HWY_EXPORT(turn_hue_of_levels);
HWY_EXPORT(grayscale_of);
HWY_EXPORT(moments_of);

void clamp(const Planes& image, const Affine& before, Clamp limits, const Affine& after) {
  HWY_DYNAMIC_DISPATCH(clamp_values)(image, before, limits, after);
}

void scale_saturation(const Planes& image, const Affine& before, float factor) {
  HWY_DYNAMIC_DISPATCH(scale_saturation_of)(image, before, factor);
}

void turn_hue(const Planes& image, const Affine& before, float turns) {
  HWY_DYNAMIC_DISPATCH(turn_hue_of)(image, before, turns);
}

void turn_hue(const BytePlanes& image, float turns) {
  HWY_DYNAMIC_DISPATCH(turn_hue_of_levels)(image, turns);
}

void grayscale(const Planes& image, const Affine& before) {
  HWY_DYNAMIC_DISPATCH(grayscale_of)(image, before);
}

Moments moments(std::span<const float> values) {
  return HWY_DYNAMIC_DISPATCH(moments_of)(values);
}

}  // namespace stoker::image::detail
#endif
