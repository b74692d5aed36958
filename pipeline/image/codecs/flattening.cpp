#include "stoker/pipeline/image/codecs/flattening.h"

#include <algorithm>
#include <array>
#include <bit>
#include <climits>

#include <fmt/format.h>

#include "stoker/runtime/error.h"

namespace stoker::image::detail {
namespace {

/// Levels that differ by less than this show nothing, and are often a lossy codec's noise.
constexpr unsigned visible_levels = 8;
/// An alpha that varies by this many levels draws something.
constexpr unsigned drawing_levels = 64;
/// Twelve bits in use reach no higher level than this in the high byte.
constexpr unsigned twelve_bit_level = 15;

struct Extremes {
  void add(unsigned value) noexcept {
    low = std::min(low, value);
    high = std::max(high, value);
  }
  unsigned spread() const noexcept { return high - low; }

  unsigned low = UINT_MAX;
  unsigned high = 0;
};

/// The widest spread within one channel, and the highest value in any.
struct Contrast {
  void add(const Extremes& channel) noexcept {
    spread = std::max(spread, channel.spread());
    high = std::max(high, channel.high);
  }

  unsigned spread = 0;
  unsigned high = 0;
};

Contrast contrast_of(const StoredPixels& image, int first_channel, int channels) {
  Contrast contrast;
  for (int c = first_channel; c < first_channel + channels; ++c) {
    Extremes channel;
    for (std::ptrdiff_t pixel = 0; pixel < area(image.size); ++pixel)
      channel.add(image.at(pixel, c));
    contrast.add(channel);
  }
  return contrast;
}

/// Sensors have an even number of bits, and a dim picture does not reach the highest.
int likely_bits(unsigned highest) {
  const int bits = std::bit_width(highest);
  return std::max(8, (bits + 1) / 2 * 2);
}

void check_bits(const StoredPixels& image, int bits_in_use) {
  const Contrast found = contrast_of(image, 0, image.colours());
  if (bits_in_use != 0) {
    if (found.high >> static_cast<unsigned>(bits_in_use) == 0) return;
    throw DataError(
        fmt::format("the picture has the value {}, which is too high for --bits_in_use={}. Pass "
                    "--bits_in_use={}",
                    found.high, bits_in_use, likely_bits(found.high)));
  }
  if (found.spread == 0) return;
  if (found.high >> 8U <= twelve_bit_level) {
    throw DataError(
        fmt::format("the picture has 16 bits but no value above {}, so it would be all but black. "
                    "Say how many bits the pictures use, such as --bits_in_use={}, or 16 if it is "
                    "meant to be this dark",
                    found.high, likely_bits(found.high)));
  }
  if (found.spread >= visible_levels && found.spread < 256) {
    throw DataError(
        fmt::format("the picture's 16-bit values differ by {} at most, so in 8 bits it would be "
                    "blank. Stretch the pictures' values, or pass --bits_in_use={} to read it so",
                    found.spread, likely_bits(found.high)));
  }
}

void check_alpha(const StoredPixels& image, const View& result) {
  if (!may_be_blank(result, {.has_alpha = true})) return;
  const unsigned alpha_levels =
      contrast_of(image, image.colours(), 1).spread >> static_cast<unsigned>(image.bits - 8);
  if (alpha_levels < drawing_levels) return;
  throw DataError(
      fmt::format("the picture is drawn in its alpha channel alone, so it would be blank. Blend it "
                  "on a background that it shows against, with --background={}",
                  result.data[0] < 128 ? "white" : "black"));
}

/// As Pillow's `paste` with a mask rounds.
View blended(const View& colours, const StoredPixels& image,
             const std::array<std::uint8_t, 3>& background, Scratch<std::uint8_t>& scratch) {
  std::uint8_t* const pixels = scratch.room_for(area(image.size) * 3);
  std::uint8_t* to = pixels;
  const auto shift = static_cast<unsigned>(image.bits - 8);
  for (std::ptrdiff_t pixel = 0; pixel < area(image.size); ++pixel) {
    const unsigned alpha = image.at(pixel, image.colours()) >> shift;
    for (int c = 0; c < 3; ++c) {
      const unsigned own = colours.data[(pixel * colours.channels) + (c % colours.channels)];
      *to++ = static_cast<std::uint8_t>((own * alpha + background[c] * (255 - alpha) + 127) / 255);
    }
  }
  return View::dense(pixels, image.size, 3);
}

}  // namespace

bool may_be_blank(const View& pixels, const Depth& depth) noexcept {
  std::array<Extremes, 3> channels;
  const int colours = std::min(pixels.channels, 3);
  for (int y = 0; y < pixels.size.height; ++y) {
    Contrast so_far;
    for (int c = 0; c < colours; ++c) {
      for (std::ptrdiff_t x = 0; x < pixels.size.width; ++x)
        channels[c].add(pixels.row(y)[(x * pixels.channels) + c]);
      so_far.add(channels[c]);
    }
    const bool dark = depth.bits == 16 && so_far.high <= twelve_bit_level;
    if (so_far.spread >= visible_levels && !dark) return false;
  }
  return true;
}

View FlatteningSource::read(const Region& region, int channels) {
  const Depth depth = stored_->depth();
  const bool as_usual =
      !(depth.has_alpha && decoding_.background) && (depth.bits == 8 || decoding_.bits_in_use == 0);
  if (as_usual) {
    const View pixels = stored_->read(region, channels);
    if (!may_be_blank(pixels, depth)) return pixels;
  }
  return flatten(stored_->read_stored()).crop(region);
}

View FlatteningSource::flatten(const StoredPixels& image) {
  int bits = image.bits;
  if (bits == 16) {
    check_bits(image, decoding_.bits_in_use);
    if (decoding_.bits_in_use != 0) bits = decoding_.bits_in_use;
  }
  View result = narrowed(image, bits, narrowed_);
  if (!image.has_alpha()) return result;
  if (decoding_.background) result = blended(result, image, *decoding_.background, blended_);
  check_alpha(image, result);
  return result;
}

}  // namespace stoker::image::detail
