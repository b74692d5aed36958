#include "stoker/pipeline/image/kernels/copy.h"

#include <algorithm>
#include <array>
#include <cstdint>

#include "stoker/pipeline/image/kernels/store.h"
#include "stoker/pipeline/image/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "stoker/pipeline/image/kernels/copy.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace stoker::image::detail::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

/// For rows that are at least one vector wide. It works on copies, so that the compiler knows that
/// no store changes them.
template <int Channels, bool Mirrored, class Tag>
void copy_rows(Tag tag, const View source, const Canvas& canvas) {
  auto* const out = reinterpret_cast<float*>(canvas.data);
  const std::ptrdiff_t stride = canvas.stride;
  const std::ptrdiff_t plane = canvas.plane;
  const Affine affine = canvas.affine;
  const hn::Rebind<std::uint8_t, Tag> bytes;
  const hn::Rebind<std::int32_t, Tag> integers;
  constexpr std::ptrdiff_t lanes = hn::MaxLanes(Tag());
  const std::ptrdiff_t last = source.size.width - lanes;

  const auto copy_vector = [&](int y, std::ptrdiff_t x) HWY_ATTR {
    const std::uint8_t* const from = source.row(y) + ((Mirrored ? last - x : x) * Channels);
    std::array<hn::Vec<decltype(bytes)>, Channels> channels{};
    if constexpr (Channels == 1) {
      channels[0] = hn::LoadU(bytes, from);
    } else {
      hn::LoadInterleaved3(bytes, from, channels[0], channels[1], channels[2]);
    }
    for (int c = 0; c < Channels; ++c) {
      auto values = hn::ConvertTo(tag, hn::PromoteTo(integers, channels[c]));
      if constexpr (Mirrored && lanes > 1) values = hn::Reverse(tag, values);
      values = hn::MulAdd(values, hn::Set(tag, affine.scale[c]), hn::Set(tag, affine.bias[c]));
      hn::StoreU(values, tag, out + (c * plane) + (y * stride) + x);
    }
  };
  for (int y = 0; y < source.size.height; ++y) {
    HWY_UNROLL(4)
    for (std::ptrdiff_t x = 0; x < last; x += lanes) copy_vector(y, x);
    copy_vector(y, last);  // May overlap the one before, which is cheaper than a scalar tail.
  }
}

template <int Channels, bool Mirrored>
void copy_any_width(const View& source, const Canvas& canvas) {
  // NOLINTNEXTLINE(bugprone-branch-clone): they differ where vectors are wide.
  if (source.size.width >= 16) {
    copy_rows<Channels, Mirrored>(hn::CappedTag<float, 16>(), source, canvas);
  } else if (source.size.width >= 8) {
    copy_rows<Channels, Mirrored>(hn::CappedTag<float, 8>(), source, canvas);
  } else {
    copy_rows<Channels, Mirrored>(hn::CappedTag<float, 1>(), source, canvas);
  }
}

template <int Channels>
void copy_channels(View source, bool mirrored, const Canvas& canvas) {
  if (mirrored) {
    copy_any_width<Channels, true>(source, canvas);
    return;
  }
  const std::ptrdiff_t width = source.size.width;
  // Small images spend their time at the ends of rows, so rows without gaps become one.
  if (source.stride == width * Channels && canvas.stride == width) {
    source.size = {1, source.size.height * source.size.width};
  }
  copy_any_width<Channels, false>(source, canvas);
}

void copy_to_floats(const View& source, bool mirrored, const Canvas& canvas) {
  if (source.channels == 1) {
    copy_channels<1>(source, mirrored, canvas);
  } else {
    copy_channels<3>(source, mirrored, canvas);
  }
}

using Bytes = hn::CappedTag<std::uint8_t, 32>;

/// These two are for at least 32 pixels. The last vector may overlap the one before.
void split_colours(const std::uint8_t* pixels, std::ptrdiff_t count, std::uint8_t* red,
                   std::ptrdiff_t plane) {
  constexpr std::ptrdiff_t lanes = hn::MaxLanes(Bytes());
  for (std::ptrdiff_t next = 0; next < count; next += lanes) {
    const std::ptrdiff_t x = std::min(next, count - lanes);
    std::array<hn::Vec<Bytes>, 3> rgb{};
    hn::LoadInterleaved3(Bytes(), pixels + (3 * x), rgb[0], rgb[1], rgb[2]);
    for (int c = 0; c < 3; ++c) hn::StoreU(rgb[c], Bytes(), red + (c * plane) + x);
  }
}

void join_colours(const std::uint8_t* red, std::ptrdiff_t count, std::uint8_t* pixels) {
  constexpr std::ptrdiff_t lanes = hn::MaxLanes(Bytes());
  for (std::ptrdiff_t next = 0; next < count; next += lanes) {
    const std::uint8_t* const from = red + std::min(next, count - lanes);
    hn::StoreInterleaved3(hn::LoadU(Bytes(), from), hn::LoadU(Bytes(), from + count),
                          hn::LoadU(Bytes(), from + (2 * count)), Bytes(),
                          pixels + (3 * (from - red)));
  }
}

}  // namespace
}  // namespace stoker::image::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stoker::image::detail {

HWY_EXPORT(copy_to_floats);
HWY_EXPORT(split_colours);
HWY_EXPORT(join_colours);

namespace {

/// Pixels that are floats at one time, on their way to another type or layout.
constexpr int in_transit = 1024;
constexpr int vector_of_bytes = 32;

void copy_bytes(const View& source, bool mirrored, const Canvas& canvas) {
  const std::ptrdiff_t bytes = std::ptrdiff_t{source.size.width} * source.channels;
  for (int y = 0; y < source.size.height; ++y) {
    const std::uint8_t* const from = source.row(y);
    auto* const to = reinterpret_cast<std::uint8_t*>(canvas.at(0, y * canvas.stride));
    if (!mirrored) {
      std::copy_n(from, bytes, to);
    } else if (source.channels == 1) {
      std::reverse_copy(from, from + bytes, to);
    } else {
      for (std::ptrdiff_t x = 0; x < bytes; x += 3) std::copy_n(from + bytes - 3 - x, 3, to + x);
    }
  }
}

bool takes_plain_bytes(const Canvas& canvas) {
  return canvas.dtype == DType::uint8 && canvas.affine == Affine{};
}

void copy_through_floats(const View& source, bool mirrored, const Canvas& canvas,
                         Scratch<float>& scratch) {
  const auto [height, width] = source.size;
  const int at_once = canvas.stride == width ? std::max(in_transit / width, 1) : 1;
  float* const floats =
      scratch.room_for((area({at_once, width}) * source.channels) + FloatRun::slack);
  for (int top = 0; top < height; top += at_once) {
    const Size size{std::min(at_once, height - top), width};
    Canvas transit = Canvas::of(floats, size, source.channels);
    transit.affine = canvas.affine;
    HWY_DYNAMIC_DISPATCH(copy_to_floats)(source.crop({top, 0, size}), mirrored, transit);
    store({floats, area(size), area(size)}, canvas, top * canvas.stride);
  }
}

}  // namespace

void copy(const View& source, bool mirrored, const Canvas& canvas, Scratch<float>& scratch) {
  if (canvas.is_float_planes()) {
    HWY_DYNAMIC_DISPATCH(copy_to_floats)(source, mirrored, canvas);
  } else if (takes_plain_bytes(canvas) && (canvas.channels == 1 || !canvas.is_planar())) {
    copy_bytes(source, mirrored, canvas);
  } else if (takes_plain_bytes(canvas) && !mirrored && source.size.width >= vector_of_bytes) {
    for (int y = 0; y < source.size.height; ++y) {
      auto* const red = reinterpret_cast<std::uint8_t*>(canvas.at(0, y * canvas.stride));
      HWY_DYNAMIC_DISPATCH(split_colours)(source.row(y), source.size.width, red, canvas.plane);
    }
  } else {
    copy_through_floats(source, mirrored, canvas, scratch);
  }
}

void copy(const BytePlanes& source, const Canvas& canvas, Scratch<float>& scratch) {
  const std::ptrdiff_t pixels = area(source.size);
  if (takes_plain_bytes(canvas) && canvas.is_planar()) {
    std::copy_n(source.data, pixels * source.channels,
                reinterpret_cast<std::uint8_t*>(canvas.data));
    return;
  }
  if (takes_plain_bytes(canvas) && pixels >= vector_of_bytes) {
    HWY_DYNAMIC_DISPATCH(join_colours)(source.data, pixels,
                                       reinterpret_cast<std::uint8_t*>(canvas.data));
    return;
  }
  constexpr std::ptrdiff_t most = in_transit;
  float* const floats = scratch.room_for((most * source.channels) + FloatRun::slack);
  for (std::ptrdiff_t first = 0; first < pixels; first += most) {
    const Size size{1, static_cast<int>(std::min(most, pixels - first))};
    for (int c = 0; c < source.channels; ++c) {
      Canvas transit = Canvas::of(floats + (c * most), size, 1);
      transit.affine.scale[0] = canvas.affine.scale[c];
      transit.affine.bias[0] = canvas.affine.bias[c];
      const View part = View::dense(source.plane(c) + first, size, 1);
      HWY_DYNAMIC_DISPATCH(copy_to_floats)(part, false, transit);
    }
    store({floats, size.width, most}, canvas, first);
  }
}

}  // namespace stoker::image::detail
#endif
