// Mostly plain loops, which the compiler vectorises for each of Highway's targets.

#include "stoker/pipeline/image/kernels/blend.h"

#include <algorithm>

#include "stoker/pipeline/image/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "stoker/pipeline/image/kernels/blend.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace stoker::image::detail::HWY_NAMESPACE {
namespace {

void blend_values(std::uint8_t* HWY_RESTRICT values, const std::uint8_t* HWY_RESTRICT dull,
                  std::ptrdiff_t count, float factor) {
  namespace hn = hwy::HWY_NAMESPACE;
  const hn::CappedTag<float, 16> floats;
  const hn::Rebind<std::uint8_t, decltype(floats)> bytes;
  const hn::Rebind<std::int32_t, decltype(floats)> integers;
  constexpr std::ptrdiff_t lanes = hn::MaxLanes(floats);
  std::ptrdiff_t i = 0;
  for (; i + lanes <= count; i += lanes) {
    const auto origin = hn::ConvertTo(floats, hn::PromoteTo(integers, hn::LoadU(bytes, dull + i)));
    const auto own = hn::ConvertTo(floats, hn::PromoteTo(integers, hn::LoadU(bytes, values + i)));
    const auto moved = hn::Add(origin, hn::Mul(hn::Set(floats, factor), hn::Sub(own, origin)));
    hn::StoreU(hn::DemoteTo(bytes, hn::ConvertTo(integers, moved)), bytes, values + i);
  }
  for (; i < count; ++i) {
    const auto origin = static_cast<float>(dull[i]);
    const auto moved =
        static_cast<int>(origin + (factor * (static_cast<float>(values[i]) - origin)));
    values[i] = static_cast<std::uint8_t>(std::min(std::max(moved, 0), 255));
  }
}

std::uint64_t luma_of(const BytePlanes& image, std::uint8_t* HWY_RESTRICT out) {
  const std::ptrdiff_t count = area(image.size);
  const std::uint8_t* const red = image.data;
  if (image.channels == 1) {
    std::copy_n(red, count, out);
  } else {
    for (std::ptrdiff_t i = 0; i < count; ++i)
      out[i] = grey_of(red[i], red[count + i], red[(2 * count) + i]);
  }
  constexpr std::ptrdiff_t block = 256;  // So that its sum fits 16 bits.
  std::uint64_t total = 0;
  for (std::ptrdiff_t start = 0; start < count; start += block) {
    std::uint16_t sum = 0;
    for (std::ptrdiff_t i = start; i < std::min(start + block, count); ++i) sum += out[i];
    total += sum;
  }
  return total;
}

void smooth_plane(const std::uint8_t* HWY_RESTRICT plane, Size size,
                  std::uint8_t* HWY_RESTRICT out) {
  const std::ptrdiff_t width = size.width;
  const std::ptrdiff_t count = area(size);
  // All inner rows as one. Their ends come out wrong, and are put right below.
  for (std::ptrdiff_t i = width + 1; i < count - width - 1; ++i) {
    const auto three = [](const std::uint8_t* at) HWY_ATTR { return at[-1] + at[0] + at[1]; };
    const auto sum = static_cast<std::uint16_t>(three(plane + i - width) + three(plane + i) +
                                                three(plane + i + width) + (4 * plane[i]) + 6);
    out[i] = static_cast<std::uint8_t>(sum / 13);
  }
  std::copy_n(plane, width, out);
  std::copy_n(plane + count - width, width, out + count - width);
  for (std::ptrdiff_t i = width; i < count; i += width) {
    out[i - 1] = plane[i - 1];
    out[i] = plane[i];
  }
}

}  // namespace
}  // namespace stoker::image::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stoker::image::detail {

HWY_EXPORT(blend_values);
HWY_EXPORT(luma_of);
HWY_EXPORT(smooth_plane);

void blend(std::uint8_t* values, const std::uint8_t* dull, std::ptrdiff_t count, float factor) {
  HWY_DYNAMIC_DISPATCH(blend_values)(values, dull, count, factor);
}

std::uint64_t luma(const BytePlanes& image, std::uint8_t* out) {
  return HWY_DYNAMIC_DISPATCH(luma_of)(image, out);
}

void smooth(const std::uint8_t* plane, Size size, std::uint8_t* out) {
  HWY_DYNAMIC_DISPATCH(smooth_plane)(plane, size, out);
}

}  // namespace stoker::image::detail
#endif
