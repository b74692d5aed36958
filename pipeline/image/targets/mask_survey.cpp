#include "stoker/pipeline/image/targets/mask_survey.h"

#include <algorithm>
#include <set>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace stoker::image::detail {
namespace {

constexpr std::uint32_t white = 0xFFFFFF;
constexpr std::size_t most_counted_values = 1024;

bool is_grey_colour(std::uint32_t colour) {
  return colour == (colour & 255U) * 0x010101U;
}

std::string doubt_about_levels(std::vector<std::uint32_t> greys) {
  for (std::uint32_t& grey : greys) grey &= 255U;
  return fmt::format(
      "the masks have only the levels {0}. If each is a class, pass --mask_values={0}. If 255 is "
      "to be ignored, and the others are the classes' numbers, pass --mask_values=indices.",
      fmt::join(greys, ","));
}

// As where classes were spread over the levels, so that a person can see them.
bool are_spread_out(const std::vector<std::uint32_t>& greys) {
  return greys.size() <= 8 && greys.back() == white && greys[greys[0] == 0 ? 1 : 0] >= 0x200000;
}

// Pascal VOC deals a class's bits out to red, green and blue, from their highest bits down.
std::vector<std::uint32_t> voc_colours() {
  std::vector<std::uint32_t> colours(256);
  for (unsigned label = 0; label < colours.size(); ++label) {
    for (unsigned bit = 0; bit < 8; ++bit)
      colours[label] |= ((label >> bit) & 1U) << (23 - (8 * (bit % 3)) - (bit / 3));
  }
  return colours;
}

}  // namespace

bool looks_like_mask(const Pixels& image) {
  StoredMask stored(usual_max_pixels, /*as_colours=*/false);
  const Size size = stored.open(image);
  if (!stored.has_indices() || stored.is_lossy()) return false;
  const View pixels = stored.read({.size = size});
  std::set<std::uint32_t> values{colour_at(pixels, 0, 0)};
  std::ptrdiff_t changes = 0;
  for (int y = 0; y < size.height; ++y) {
    for (int x = 1; x < size.width; ++x) {
      if (colour_at(pixels, y, x) == colour_at(pixels, y, x - 1)) continue;
      ++changes;
      values.insert(colour_at(pixels, y, x));
    }
  }
  return values.size() <= 8 || (values.size() <= 64 && changes < area(size) / 8);
}

void MaskSurvey::add(const Pixels& mask) {
  const Size size = stored_.open(mask);
  const View pixels = stored_.read({.size = size});
  is_lossy_ |= stored_.is_lossy();
  ++masks_;
  for (int y = 0; y < size.height && counts_.size() < most_counted_values; ++y) {
    for (int x = 0, begin = 0; x < size.width; begin = x) {
      const std::uint32_t colour = colour_at(pixels, y, x);
      while (x < size.width && colour_at(pixels, y, x) == colour) ++x;
      counts_[colour] += x - begin;
    }
  }
}

// Masks with only 0 and 255 are binary, unless a later one has a class.
bool MaskSurvey::has_seen_enough() const noexcept {
  const std::size_t others = counts_.size() - counts_.count(0) - counts_.count(white);
  return masks_ >= (others > 0 ? 4U : 16U) && counts_.size() > 1;
}

void MaskSurvey::conclude(Annotations& annotations) const {
  std::vector<std::uint32_t> values;
  std::uint64_t dark = 0;
  std::uint64_t bright = 0;
  std::uint64_t between = 0;
  for (const auto& [colour, pixels] : counts_) {
    values.push_back(colour);
    const std::uint32_t high_bits = colour & 0xE0E0E0U;
    std::uint64_t& lit = high_bits == 0xE0E0E0U ? bright : between;
    (high_bits == 0 ? dark : lit) += pixels;
  }
  const auto are_among = [&](const std::vector<std::uint32_t>& colours) {
    return std::ranges::all_of(values, [&](std::uint32_t value) {
      return value == white || std::ranges::count(colours, value) > 0;
    });
  };
  const bool is_grey = std::ranges::all_of(values, is_grey_colour);
  const auto bright_values =
      std::ranges::count_if(values, [](std::uint32_t value) { return value >= 0x800000; });
  // Smoothing and JPEG leave many levels, in few pixels, at the edges between black and white.
  const bool is_blurred =
      (is_lossy_ || bright_values > 4) && between < bright && 10 * between < dark + bright;
  MaskReading& reading = annotations.mask_reading;
  if (!is_grey && !reading.colours.empty() && !is_lossy_) return;
  reading = {.is_binary = is_blurred || (is_lossy_ && between == 0)};
  if (reading.is_binary) return;
  if (is_lossy_) {
    annotations.mask_doubt =
        "the masks are JPEGs, which blur their classes. Save them as PNGs, or if they have only "
        "two classes, pass --mask_values=binary.";
  } else if (are_among({0})) {
    if (masks_ > 0) reading.colours = {0, white};
  } else if (is_grey && are_spread_out(values)) {
    annotations.mask_doubt = doubt_about_levels(values);
  } else if (!is_grey && are_among(voc_colours())) {
    reading.colours = voc_colours();
  } else if (!is_grey && values.size() == 2 && values[0] == 0) {
    reading.colours = values;
  } else if (!is_grey) {
    values.resize(std::min<std::size_t>(values.size(), 12));
    annotations.mask_doubt = fmt::format(
        "the masks have colours, and nothing says which class each is. List them in the order of "
        "their classes, as in --mask_values='#{:06x}'.",
        fmt::join(values, ",#"));
  }
}

}  // namespace stoker::image::detail
