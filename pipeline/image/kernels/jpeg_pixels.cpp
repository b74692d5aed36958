#include "stoker/pipeline/image/kernels/jpeg_pixels.h"

#include <array>
#include <bit>

#include "stoker/pipeline/image/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "stoker/pipeline/image/kernels/jpeg_pixels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace stoker::image::detail::HWY_NAMESPACE {
namespace {

bool has_vectors() {
  return HWY_TARGET != HWY_SCALAR && std::endian::native == std::endian::little;
}

#if HWY_TARGET == HWY_SCALAR

bool transform_tiles(std::int16_t* /*tiles*/, int /*count*/, const std::int16_t* /*quantisation*/,
                     std::uint8_t* /*samples*/, std::ptrdiff_t /*stride*/) {
  return false;
}
void double_row(const std::uint8_t* /*nearest*/, const std::uint8_t* /*other*/, int /*count*/,
                std::uint8_t* /*doubled*/) {}
void colour_row(const std::uint8_t* /*luma*/, const std::uint8_t* /*blue*/,
                const std::uint8_t* /*red*/, int /*count*/, std::uint8_t* /*pixels*/) {}

#else

namespace hn = hwy::HWY_NAMESPACE;
using Shorts = hn::CappedTag<std::int16_t, tile_width>;
constexpr Shorts shorts;
constexpr hn::Repartition<std::int32_t, Shorts> ints;
constexpr hn::Repartition<std::uint8_t, Shorts> bytes;
constexpr hn::Rebind<std::uint8_t, Shorts> narrow_bytes;
constexpr int lanes = hn::MaxLanes(shorts);
using Vector = hn::Vec<Shorts>;
using Wide = hn::Vec<decltype(ints)>;
/// Each 128 bits of the eight vectors are one block.
using Blocks = std::array<Vector, 8>;

/// Adds `first` times each even lane, and `second` times the odd one beside it, to `sum`.
HWY_INLINE Wide weighed(Vector pairs, int first, int second, Wide sum) {
  const auto both =
      (static_cast<unsigned>(second) << 16U) | (static_cast<unsigned>(first) & 0xFFFFU);
  const Vector weights = hn::BitCast(shorts, hn::Set(ints, static_cast<std::int32_t>(both)));
  Wide spare = hn::Zero(ints);
  const Wide products = hn::ReorderWidenMulAccumulate(ints, pairs, weights, hn::Zero(ints), spare);
  return hn::Add(sum, hn::RearrangeToOddPlusEven(products, spare));
}

/// One dimension of the transform, for half of the lanes. The constants have 13 bits of fraction.
template <bool Upper>
HWY_INLINE std::array<Wide, 8> transform_half(const Blocks& in, Wide rounding) {
  const auto pair = [&in](int a, int b) HWY_ATTR {
    return Upper ? hn::InterleaveUpper(shorts, in[a], in[b])
                 : hn::InterleaveLower(shorts, in[a], in[b]);
  };
  const Wide zero = hn::Zero(ints);
  const Wide sum = weighed(pair(0, 4), 8192, 8192, rounding);
  const Wide difference = weighed(pair(0, 4), 8192, -8192, rounding);
  const Wide outer = weighed(pair(2, 6), 10703, 4433, zero);
  const Wide inner = weighed(pair(2, 6), 4433, -10704, zero);
  const std::array even{hn::Add(sum, outer), hn::Add(difference, inner), hn::Sub(difference, inner),
                        hn::Sub(sum, outer)};
  const Vector low = pair(1, 3);
  const Vector high = pair(5, 7);
  const std::array odd{weighed(low, 11363, 9633, weighed(high, 6437, 2260, zero)),
                       weighed(low, 9633, -2259, weighed(high, -11362, -6436, zero)),
                       weighed(low, 6437, -11362, weighed(high, 2261, 9633, zero)),
                       weighed(low, 2260, -6436, weighed(high, 9633, -11363, zero))};
  std::array<Wide, 8> out{};
  for (std::size_t i = 0; i < 4; ++i) {
    out[i] = hn::Add(even[i], odd[i]);
    out[7 - i] = hn::Sub(even[i], odd[i]);
  }
  return out;
}

/// Transforms each column, and gives the results rounded, with `offset` added.
template <unsigned Shift>
HWY_INLINE Blocks transform(const Blocks& in, unsigned offset) {
  const Wide rounding = hn::Set(ints, static_cast<int>((offset << Shift) + (1U << (Shift - 1))));
  const std::array<Wide, 8> lower = transform_half<false>(in, rounding);
  const std::array<Wide, 8> upper = transform_half<true>(in, rounding);
  Blocks out{};
  for (std::size_t i = 0; i < 8; ++i) {
    out[i] = hn::ReorderDemote2To(shorts, hn::ShiftRight<Shift>(lower[i]),
                                  hn::ShiftRight<Shift>(upper[i]));
  }
  return out;
}

/// Three perfect shuffles of eight rows transpose them.
HWY_INLINE Blocks transposed(Blocks rows) {
  for (int round = 0; round < 3; ++round) {
    const Blocks before = rows;
    for (std::size_t i = 0; i < 4; ++i) {
      rows[2 * i] = hn::InterleaveLower(shorts, before[i], before[i + 4]);
      rows[(2 * i) + 1] = hn::InterleaveUpper(shorts, before[i], before[i + 4]);
    }
  }
  return rows;
}

bool transform_tiles(std::int16_t* tiles, int count, const std::int16_t* quantisation,
                     std::uint8_t* samples, std::ptrdiff_t stride) {
  // A picture's values stay near 4,096 between the passes. Within this limit no sum overflows.
  const Vector limit = hn::Set(shorts, 16384);
  Vector beyond = hn::Zero(shorts);
  for (std::ptrdiff_t x = 0; x < std::ptrdiff_t{count} * tile_width; x += lanes) {
    std::int16_t* const first = tiles + (x / tile_width * tile_size) + (x % tile_width);
    Blocks rows{};
    for (std::ptrdiff_t y = 0; y < 8; ++y) {
      rows[y] = hn::Mul(hn::Load(shorts, first + (y * tile_width)),
                        hn::LoadDup128(shorts, quantisation + (8 * y)));
      hn::Store(hn::Zero(shorts), shorts, first + (y * tile_width));
    }
    rows = transform<11>(rows, 0);
    for (const Vector& row : rows) beyond = hn::Or(beyond, hn::Add(row, limit));
    rows = transposed(transform<18>(transposed(rows), 128));
    for (std::ptrdiff_t y = 0; y < 8; ++y)
      hn::StoreU(hn::DemoteTo(narrow_bytes, rows[y]), narrow_bytes, samples + (y * stride) + x);
  }
  return hn::AllFalse(shorts, hn::Lt(beyond, hn::Zero(shorts)));
}

HWY_INLINE Vector widened(const std::uint8_t* samples) {
  return hn::PromoteTo(shorts, hn::LoadU(narrow_bytes, samples));
}

HWY_INLINE Vector thrice_plus(Vector value, Vector more) {
  return hn::Add(hn::Add(value, value), hn::Add(value, more));
}

/// Both have values from 0 to 255.
HWY_INLINE auto interleaved(Vector even, Vector odd) {
  return hn::BitCast(bytes, hn::Or(even, hn::ShiftLeft<8>(odd)));
}

void double_row(const std::uint8_t* nearest, const std::uint8_t* other, int count,
                std::uint8_t* doubled) {
  // Neighbours round differently, so that the mean stays the same.
  const Vector even_bias = hn::Set(shorts, other != nullptr ? 8 : 4);
  const Vector odd_bias = hn::Set(shorts, other != nullptr ? 7 : 8);
  if (other == nullptr) other = nearest;
  const auto column = [nearest, other](std::ptrdiff_t x) HWY_ATTR {
    return thrice_plus(widened(nearest + x), widened(other + x));
  };
  for (std::ptrdiff_t x = 0; x < count; x += lanes) {
    const Vector middle = column(x);
    const Vector even = thrice_plus(middle, hn::Add(column(x - 1), even_bias));
    const Vector odd = thrice_plus(middle, hn::Add(column(x + 1), odd_bias));
    hn::StoreU(interleaved(hn::ShiftRight<4>(even), hn::ShiftRight<4>(odd)), bytes,
               doubled + (2 * x));
  }
}

/// `value` times `factor` / 65,536, rounded.
HWY_INLINE Vector scaled(Vector value, std::int16_t factor) {
  const Vector doubled = hn::MulHigh(hn::Add(value, value), hn::Set(shorts, factor));
  return hn::ShiftRight<1>(hn::Add(doubled, hn::Set(shorts, 1)));
}

/// The factors are JFIF's with 16 bits of fraction, less the whole numbers that would not fit.
HWY_INLINE std::array<Vector, 3> rgb_of(Vector luma, Vector blue, Vector red) {
  blue = hn::Sub(blue, hn::Set(shorts, 128));
  red = hn::Sub(red, hn::Set(shorts, 128));
  const auto green_of = [](Vector pairs) HWY_ATTR {
    return hn::ShiftRight<16>(weighed(pairs, -22554, 18734, hn::Set(ints, 32768)));
  };
  const Vector green =
      hn::ReorderDemote2To(shorts, green_of(hn::InterleaveLower(shorts, blue, red)),
                           green_of(hn::InterleaveUpper(shorts, blue, red)));
  const auto level = [luma](Vector difference) HWY_ATTR {
    return hn::Min(hn::Max(hn::Add(luma, difference), hn::Zero(shorts)), hn::Set(shorts, 255));
  };
  return {level(hn::Add(red, scaled(red, 26345))), level(hn::Sub(green, red)),
          level(hn::Add(hn::Add(blue, blue), scaled(blue, -14942)))};
}

void colour_row(const std::uint8_t* luma, const std::uint8_t* blue, const std::uint8_t* red,
                int count, std::uint8_t* pixels) {
  const hn::RebindToUnsigned<Shorts> pairs;
  const auto even = [](const std::uint8_t* at) HWY_ATTR {
    return hn::And(hn::BitCast(shorts, hn::LoadU(bytes, at)), hn::Set(shorts, 255));
  };
  const auto odd = [pairs](const std::uint8_t* at) HWY_ATTR {
    return hn::BitCast(shorts, hn::ShiftRight<8>(hn::BitCast(pairs, hn::LoadU(bytes, at))));
  };
  for (std::ptrdiff_t x = 0; x < count; x += std::ptrdiff_t{2} * lanes) {
    if (blue == nullptr) {
      const auto grey = hn::LoadU(bytes, luma + x);
      hn::StoreInterleaved3(grey, grey, grey, bytes, pixels + (3 * x));
      continue;
    }
    const std::array evens = rgb_of(even(luma + x), even(blue + x), even(red + x));
    const std::array odds = rgb_of(odd(luma + x), odd(blue + x), odd(red + x));
    hn::StoreInterleaved3(interleaved(evens[0], odds[0]), interleaved(evens[1], odds[1]),
                          interleaved(evens[2], odds[2]), bytes, pixels + (3 * x));
  }
}

#endif

}  // namespace
}  // namespace stoker::image::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stoker::image::detail {

HWY_EXPORT(has_vectors);
HWY_EXPORT(transform_tiles);
HWY_EXPORT(double_row);
HWY_EXPORT(colour_row);

bool has_jpeg_kernels() {
  return HWY_DYNAMIC_DISPATCH(has_vectors)();
}

bool inverse_dct(std::int16_t* tiles, int count, const std::int16_t* quantisation,
                 std::uint8_t* samples, std::ptrdiff_t stride) {
  return HWY_DYNAMIC_DISPATCH(transform_tiles)(tiles, count, quantisation, samples, stride);
}

void double_chroma(const std::uint8_t* nearest, const std::uint8_t* other, int count,
                   std::uint8_t* doubled) {
  HWY_DYNAMIC_DISPATCH(double_row)(nearest, other, count, doubled);
}

void ycc_to_rgb(const std::uint8_t* luma, const std::uint8_t* blue, const std::uint8_t* red,
                int count, std::uint8_t* pixels) {
  HWY_DYNAMIC_DISPATCH(colour_row)(luma, blue, red, count, pixels);
}

}  // namespace stoker::image::detail
#endif
