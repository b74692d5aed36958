// The output is made in bands of as many rows as a vector has lanes. A band is first resized
// vertically, where neighbouring bytes share their weights. Then it is transposed, so that a vector
// holds one column of it, and the horizontal resize is also plain multiplications with no gather.

#include "stoker/pipeline/image/kernels/resample.h"

#include <algorithm>
#include <array>
#include <cstdint>

#include "stoker/pipeline/image/kernels/store.h"
#include "stoker/pipeline/image/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "stoker/pipeline/image/kernels/resample.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace stoker::image::detail::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::CappedTag<float, 16>;
using Vector = hn::Vec<Floats>;
constexpr Floats floats;
constexpr std::ptrdiff_t lanes = hn::MaxLanes(floats);

/// Values of a row that are resized vertically at a time: a band of them stays in the L1 cache.
constexpr std::ptrdiff_t strip = 288;

constexpr std::ptrdiff_t whole_vectors(std::ptrdiff_t count) {
  return (count + lanes - 1) / lanes * lanes;
}

/// Transposes a square of `lanes` by `lanes` floats. Both sides are aligned.
HWY_INLINE void transpose(const float* in, std::ptrdiff_t in_stride, float* out,
                          std::ptrdiff_t out_stride) {
#if HWY_TARGET == HWY_SCALAR
  static_cast<void>(in_stride + out_stride);
  *out = *in;
#else
  // Shuffles work within 128 bits, so the parts of wider vectors are swapped by the loads.
  const auto load = [in, in_stride](std::ptrdiff_t row, std::ptrdiff_t column) HWY_ATTR {
    const hn::Full128<float> four;
    const float* const at = in + (row * in_stride) + column;
#if HWY_TARGET == HWY_AVX3
    const auto two = [&](const float* from) HWY_ATTR {
      return hn::Combine(hn::Half<Floats>(), hn::Load(four, from + (4 * in_stride)),
                         hn::Load(four, from));
    };
    return hn::Combine(floats, two(at + (8 * in_stride)), two(at));
#elif HWY_TARGET == HWY_AVX2
    return hn::Combine(floats, hn::Load(four, at + (4 * in_stride)), hn::Load(four, at));
#else
    return hn::Load(four, at);
#endif
  };
  for (std::ptrdiff_t column = 0; column < lanes; column += 4) {
    const Vector even_low = hn::InterleaveLower(floats, load(0, column), load(2, column));
    const Vector even_high = hn::InterleaveUpper(floats, load(0, column), load(2, column));
    const Vector odd_low = hn::InterleaveLower(floats, load(1, column), load(3, column));
    const Vector odd_high = hn::InterleaveUpper(floats, load(1, column), load(3, column));
    float* const to = out + (column * out_stride);
    hn::Store(hn::InterleaveLower(floats, even_low, odd_low), floats, to);
    hn::Store(hn::InterleaveUpper(floats, even_low, odd_low), floats, to + out_stride);
    hn::Store(hn::InterleaveLower(floats, even_high, odd_high), floats, to + (2 * out_stride));
    hn::Store(hn::InterleaveUpper(floats, even_high, odd_high), floats, to + (3 * out_stride));
  }
#endif
}

/// The source rows of one output row.
struct Stack {
  const std::uint8_t* top;
  std::ptrdiff_t stride;
  const float* weights;
  int height;
};

/// Blends `Count` vectors, from value `x` on. Several at once hide the latency of the additions.
template <std::size_t Count, class Tag>
HWY_INLINE void blend(Tag tag, const Stack& stack, std::ptrdiff_t x, float* out) {
  const hn::Rebind<std::uint8_t, Tag> bytes;
  const hn::Rebind<std::int32_t, Tag> integers;
  std::array<hn::Vec<Tag>, Count> sums{};
  for (auto& sum : sums) sum = hn::Zero(tag);
  const std::uint8_t* row = stack.top + x;
  for (int k = 0; k < stack.height; ++k) {
    const auto weight = hn::Set(tag, stack.weights[k]);
    for (std::size_t i = 0; i < Count; ++i) {
      const auto values = hn::LoadU(bytes, row + (k * stack.stride) + (i * lanes));
      sums[i] = hn::MulAdd(hn::ConvertTo(tag, hn::PromoteTo(integers, values)), weight, sums[i]);
    }
  }
  for (std::size_t i = 0; i < Count; ++i) hn::StoreU(sums[i], tag, out + x + (i * lanes));
}

HWY_INLINE void blend_row(Stack stack, std::ptrdiff_t count, float* out) {
  // The zeros that fill the run save no branch here, as one row's loops all have the same length.
  while (stack.height > 1 && stack.weights[stack.height - 1] == 0) --stack.height;
  std::ptrdiff_t x = 0;
  for (; x + (6 * lanes) <= count; x += 6 * lanes) blend<6>(floats, stack, x, out);
  if (x < count && count >= 6 * lanes) {
    // Overlapping what is done already is cheaper than a tail of small steps.
    blend<6>(floats, stack, count - (6 * lanes), out);
    return;
  }
  for (; x + lanes <= count; x += lanes) blend<1>(floats, stack, x, out);
  for (; x < count; ++x) blend<1>(hn::CappedTag<float, 1>(), stack, x, out);
}

/// Resizes the band at row `top` vertically. `turned` gets one vector for each value of a row.
void resize_vertically(const View& source, const Taps& rows, int top, float* strips,
                       float* turned) {
  const std::ptrdiff_t values = std::ptrdiff_t{source.size.width} * source.channels;
  const int height = std::min<int>(lanes, rows.outputs() - top);
  // What the next band adds. Pixels from a cache are cold, and their rows too short for the
  // processor to see them coming.
  const int next_begin = rows.start(top + height - 1) + rows.run();
  const int next_end = rows.start(std::min(top + (2 * height), rows.outputs()) - 1) + rows.run();
  for (std::ptrdiff_t left = 0; left < values; left += strip) {
    // The last strip is made wide enough for the fastest loop.
    if (left > 0) left = std::min(left, whole_vectors(values - (7 * lanes)));
    const std::ptrdiff_t count = std::min(strip, values - left);
    for (int y = 0; y < height; ++y) {
      for (int next = next_begin + y; next < next_end; next += lanes) {
        for (std::ptrdiff_t x = 0; x < count; x += 64) hwy::Prefetch(source.row(next) + left + x);
      }
      const std::uint8_t* const first = source.row(rows.start(top + y)) + left;
      blend_row({first, source.stride, rows.weights(top + y), rows.run()}, count,
                strips + (y * strip));
    }
    for (std::ptrdiff_t x = 0; x < count; x += lanes) {
      transpose(strips + x, strip, turned + ((left + x) * lanes), lanes);
    }
  }
}

/// Pillow gives whole levels, and weights that were trained on those notice fractions.
HWY_INLINE Vector whole_levels(Vector values) {
  return hn::Round(hn::Min(hn::Max(values, hn::Zero(floats)), hn::Set(floats, 255)));
}

/// Resizes a turned band horizontally, and turns it back into `lanes` rows for each channel.
/// `Run` is the taps' run where that is short enough to unroll, and else 0.
template <int Channels, int Run, bool Clamped = false>
void resize_horizontally(const float* turned, const Taps& columns, const Affine& affine,
                         float* band) {
  const int width = columns.outputs();
  const int run = Run != 0 ? Run : columns.run();
  const std::ptrdiff_t stride = whole_vectors(width);
  HWY_ALIGN std::array<std::array<float, lanes * lanes>, Channels> squares{};
  for (int left = 0; left < width; left += lanes) {
    const int count = std::min<int>(lanes, width - left);
    for (int x = 0; x < count; ++x) {
      const float* const in = turned + (columns.start(left + x) * lanes * Channels);
      const float* const weights = columns.weights(left + x);
      std::array<Vector, Channels> sums{};
      for (Vector& sum : sums) sum = hn::Zero(floats);
      for (int k = 0; k < run; ++k) {
        const Vector weight = hn::Set(floats, weights[k]);
        for (int c = 0; c < Channels; ++c) {
          const Vector values = hn::Load(floats, in + (((k * Channels) + c) * lanes));
          sums[c] = hn::MulAdd(values, weight, sums[c]);
        }
      }
      for (int c = 0; c < Channels; ++c) {
        if constexpr (Clamped) sums[c] = whole_levels(sums[c]);
        const Vector result =
            hn::MulAdd(sums[c], hn::Set(floats, affine.scale[c]), hn::Set(floats, affine.bias[c]));
        hn::Store(result, floats, &squares[c][x * lanes]);
      }
    }
    for (int c = 0; c < Channels; ++c) {
      transpose(squares[c].data(), lanes, band + (c * lanes * stride) + left, stride);
    }
  }
}

auto horizontal_kernel(int channels, int run, bool clamped) {
  if (clamped) {
    return channels == 1 ? resize_horizontally<1, 0, true> : resize_horizontally<3, 0, true>;
  }
  if (channels == 1) return resize_horizontally<1, 0>;
  switch (run) {
    case 2:
      return resize_horizontally<3, 2>;
    case 3:
      return resize_horizontally<3, 3>;
    case 4:
      return resize_horizontally<3, 4>;
    default:
      return resize_horizontally<3, 0>;
  }
}

/// Stores the first `size.height` rows of a band.
void put(const float* band, int top, Size size, const Canvas& canvas) {
  const std::ptrdiff_t stride = whole_vectors(size.width);
  if (stride == size.width && stride == canvas.stride) size = {1, size.height * size.width};
  for (int y = 0; y < size.height; ++y) {
    store({band + (y * stride), size.width, lanes * stride}, canvas, (top + y) * canvas.stride);
  }
}

void resample_bands(const View& source, const Taps& rows, const Taps& columns, const Canvas& canvas,
                    Scratch<float>& scratch) {
  const int channels = source.channels;
  const std::ptrdiff_t turned_row = whole_vectors(std::ptrdiff_t{source.size.width} * channels);
  const std::ptrdiff_t band_row = whole_vectors(columns.outputs()) * channels;
  float* const strips = scratch.room_for(lanes * (strip + turned_row + band_row));
  float* const turned = strips + (lanes * strip);
  float* const band = turned + (lanes * turned_row);
  // Lanes beyond the image are computed and dropped, but stale denormals in them would be slow.
  std::fill_n(strips, lanes * strip, 0.0F);

  const auto horizontal =
      horizontal_kernel(channels, columns.run(), rows.overshoots() || columns.overshoots());
  for (int top = 0; top < rows.outputs(); top += lanes) {
    resize_vertically(source, rows, top, strips, turned);
    horizontal(turned, columns, canvas.affine, band);
    const Size size{std::min<int>(lanes, rows.outputs() - top), columns.outputs()};
    put(band, top, size, canvas);
  }
}

void resample_plane_rows(const BytePlanes& source, const Taps& rows, const Canvas& canvas,
                         Scratch<float>& scratch) {
  const std::ptrdiff_t width = source.size.width;
  const std::ptrdiff_t stride = whole_vectors(width);
  float* const band = scratch.room_for((lanes * stride * source.channels) + FloatRun::slack);
  for (int top = 0; top < rows.outputs(); top += lanes) {
    const int height = std::min<int>(lanes, rows.outputs() - top);
    for (int c = 0; c < source.channels; ++c) {
      const Vector scale = hn::Set(floats, canvas.affine.scale[c]);
      const Vector bias = hn::Set(floats, canvas.affine.bias[c]);
      for (int y = 0; y < height; ++y) {
        float* const row = band + (((c * lanes) + y) * stride);
        hn::Store(hn::Zero(floats), floats, row + stride - lanes);
        blend_row({source.plane(c) + (rows.start(top + y) * width), width, rows.weights(top + y),
                   rows.run()},
                  width, row);
        for (std::ptrdiff_t x = 0; x < width; x += lanes)
          hn::Store(hn::MulAdd(whole_levels(hn::Load(floats, row + x)), scale, bias), floats,
                    row + x);
      }
    }
    put(band, top, {height, source.size.width}, canvas);
  }
}

}  // namespace
}  // namespace stoker::image::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stoker::image::detail {

HWY_EXPORT(resample_bands);
HWY_EXPORT(resample_plane_rows);

void resample_rows(const BytePlanes& source, const Taps& rows, const Canvas& canvas,
                   Scratch<float>& scratch) {
  HWY_DYNAMIC_DISPATCH(resample_plane_rows)(source, rows, canvas, scratch);
}

void resample(const View& source, const Taps& rows, const Taps& columns, const Canvas& canvas,
              Scratch<float>& scratch) {
  HWY_DYNAMIC_DISPATCH(resample_bands)(source, rows, columns, canvas, scratch);
}

}  // namespace stoker::image::detail
#endif
