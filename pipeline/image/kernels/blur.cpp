#include "stoker/pipeline/image/kernels/blur.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "stoker/pipeline/image/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "stoker/pipeline/image/kernels/blur.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace stoker::image::detail::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

int reflected(int index, int side) {
  while (side > 1 && (index < 0 || index >= side))
    index = index < 0 ? -index : (2 * side) - 2 - index;
  return side > 1 ? index : 0;
}

/// For a plane that is at least one vector wide. `weights` run from the middle outwards. `rows` has
/// room for the plane as floats, with as many more at both ends of each row.
template <class Tag>
void blur_plane(Tag tag, const View plane, std::span<const float> weights, float* rows,
                std::uint8_t* out) {
  const hn::Rebind<std::uint8_t, Tag> bytes;
  const hn::Rebind<std::int32_t, Tag> integers;
  const auto [height, width] = plane.size;
  const auto radius = static_cast<int>(weights.size()) - 1;
  const std::ptrdiff_t stride = width + (2 * radius);
  constexpr int step = hn::MaxLanes(Tag());
  // The last vector may overlap the one before, which is cheaper than a scalar tail.
  const auto each_vector = [&](const auto& work) HWY_ATTR {
    for (int x = 0; x < width - step; x += step) work(x);
    work(width - step);
  };
  for (int y = 0; y < height; ++y) {
    float* const row = rows + (y * stride) + radius;
    const bool is_inside = y >= radius && y + radius < height;
    each_vector([&](int x) HWY_ATTR {
      const auto load = [&](int at) HWY_ATTR {
        return hn::PromoteTo(
            integers, hn::LoadU(bytes, plane.row(is_inside ? at : reflected(at, height)) + x));
      };
      auto sum = hn::Mul(hn::ConvertTo(tag, load(y)), hn::Set(tag, weights[0]));
      for (int k = 1; k <= radius; ++k)
        sum = hn::MulAdd(hn::ConvertTo(tag, hn::Add(load(y - k), load(y + k))),
                         hn::Set(tag, weights[k]), sum);
      hn::StoreU(sum, tag, row + x);
    });
    for (int k = 1; k <= radius; ++k) {
      row[-k] = row[reflected(-k, width)];
      row[width - 1 + k] = row[reflected(width - 1 + k, width)];
    }
  }
  // A load across several stores that are still under way would stall, so this is a second pass.
  for (int y = 0; y < height; ++y, out += width) {
    const float* const row = rows + (y * stride) + radius;
    each_vector([&](int x) HWY_ATTR {
      auto sum = hn::Mul(hn::LoadU(tag, row + x), hn::Set(tag, weights[0]));
      for (int k = 1; k <= radius; ++k) {
        const auto pair = hn::Add(hn::LoadU(tag, row + x - k), hn::LoadU(tag, row + x + k));
        sum = hn::MulAdd(pair, hn::Set(tag, weights[k]), sum);
      }
      hn::StoreU(hn::DemoteTo(bytes, hn::NearestInt(sum)), bytes, out + x);
    });
  }
}

void blur_any_width(const View& plane, std::span<const float> weights, float* rows,
                    std::uint8_t* out) {
  if (plane.size.width >= 16) {
    blur_plane(hn::CappedTag<float, 16>(), plane, weights, rows, out);
  } else {
    blur_plane(hn::CappedTag<float, 1>(), plane, weights, rows, out);
  }
}

}  // namespace
}  // namespace stoker::image::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stoker::image::detail {

HWY_EXPORT(blur_any_width);

void blur(const BytePlanes& image, int kernel_size, double sigma, std::uint8_t* out,
          Scratch<float>& scratch) {
  // Further out, all the weights together are below a fiftieth of a level.
  const int radius = std::min(kernel_size / 2, static_cast<int>(std::min(4 * sigma, 1e6)) + 1);
  const std::ptrdiff_t values = area({image.size.height, image.size.width + (2 * radius)});
  float* const rows = scratch.room_for(values + radius + 1);
  const std::span weights(rows + values, static_cast<std::size_t>(radius) + 1);
  const auto curve = [sigma](int k) { return std::exp(-0.5 * k * k / (sigma * sigma)); };
  double total = 1;
  for (int k = 1; k <= radius; ++k) total += 2 * curve(k);
  for (int k = 0; k <= radius; ++k) weights[k] = static_cast<float>(curve(k) / total);
  for (int c = 0; c < image.channels; ++c) {
    HWY_DYNAMIC_DISPATCH(blur_any_width)(View::dense(image.plane(c), image.size, 1), weights, rows,
                                         out + (c * area(image.size)));
  }
}

}  // namespace stoker::image::detail
#endif
