#include "stoker/pipeline/image/detail/boxes.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include <fmt/format.h>

#include "stoker/runtime/error.h"

namespace stoker::image::detail {
namespace {

/// A length that is too large for any image stays so, but fits an int.
int to_length(double length) {
  return static_cast<int>(std::min(length, 2.0 * max_side));
}

/// Halves go to the even neighbour, as in Python's `round` and C's `lrint`.
int rounded(double length) {
  return to_length(std::nearbyint(length));
}

bool fits(Size box, Size image) {
  return box.height > 0 && box.width > 0 && box.height <= image.height && box.width <= image.width;
}

void require_fit(Size box, Size image) {
  if (fits(box, image)) return;
  throw DataError(fmt::format(
      "the image is {} high and {} wide, too small for a crop of {} by {}. Choose a smaller size, "
      "or a recipe that resizes",
      image.height, image.width, box.height, box.width));
}

/// One attempt of torchvision's sampler. `ratios` are of the width to the height.
Size random_size(Size image, Range shares, Range ratios, Random& random) {
  const double pixels = static_cast<double>(area(image)) * random.uniform(shares.low, shares.high);
  const double ratio = std::exp(random.uniform(std::log(ratios.low), std::log(ratios.high)));
  return {rounded(std::sqrt(pixels / ratio)), rounded(std::sqrt(pixels * ratio))};
}

/// One attempt of TensorFlow's sampler, which draws the height rather than the area, in float32.
std::optional<Size> distorted_size(Size image, const DistortedBoxCrop& crop, Random& random) {
  const auto ratio = static_cast<float>(random.uniform(crop.ratio.low, crop.ratio.high));
  const auto area_of = [](Size size) { return static_cast<float>(area(size)); };
  const auto with_height = [ratio](int height) {
    return Size{height, rounded(static_cast<float>(height) * ratio)};
  };
  const float min_area = static_cast<float>(crop.area.low) * area_of(image);
  const float max_area = static_cast<float>(crop.area.high) * area_of(image);

  int max_height = rounded(std::sqrt(max_area / ratio));
  if (with_height(max_height).width > image.width) {
    max_height = to_length((image.width + 0.5 - 1e-7) / ratio);
    if (with_height(max_height).width > image.width) --max_height;
  }
  max_height = std::min(max_height, image.height);
  const int min_height = std::min(rounded(std::sqrt(min_area / ratio)), max_height);

  Size size = with_height(random.between(min_height, max_height));
  if (area_of(size) < min_area) size = with_height(size.height + 1);
  if (area_of(size) > max_area) size = with_height(size.height - 1);

  const bool allowed = area_of(size) >= min_area && area_of(size) <= max_area &&
                       area_of(size) / area_of(image) >= static_cast<float>(crop.min_covered);
  return allowed && fits(size, image) ? std::optional(size) : std::nullopt;
}

bool has_centre_in(const Objects::Object& object, const Region& window) {
  const double x = ((object.box.left + object.box.right) / 2) - window.left;
  const double y = ((object.box.top + object.box.bottom) / 2) - window.top;
  return !object.is_gone && x > 0 && x < window.size.width && y > 0 && y < window.size.height;
}

/// For a box whose centre is in the window.
double intersection_over_union(const Box& box, const Region& window) {
  const auto shared = [](double low, double high, int start, int side) {
    return std::min<double>(high, start + side) - std::max<double>(low, start);
  };
  const double both = shared(box.left, box.right, window.left, window.size.width) *
                      shared(box.top, box.bottom, window.top, window.size.height);
  return both / ((box.width() * box.height()) + static_cast<double>(area(window.size)) - both);
}

}  // namespace

Region random_resized_box(Size image, const RandomResizedCrop& crop, Random& random) {
  for (int attempt = 0; attempt < 10; ++attempt) {
    const Size size = random_size(image, crop.area, crop.ratio, random);
    if (fits(size, image)) return random_box(image, size, random);
  }
  Size size = image;
  const double ratio = static_cast<double>(image.width) / image.height;
  if (ratio < crop.ratio.low) size.height = std::max(1, rounded(image.width / crop.ratio.low));
  if (ratio > crop.ratio.high) size.width = std::max(1, rounded(image.height * crop.ratio.high));
  return central_box(image, {.size = size, .rounding = Rounding::down});
}

std::optional<Region> erased_box(Size image, const RandomErasing& erasing, Random& random) {
  if (!random.chance(erasing.probability)) return std::nullopt;
  for (int attempt = 0; attempt < 10; ++attempt) {
    const Size turned = random_size(image, erasing.area, erasing.ratio, random);
    const Size size{turned.width, turned.height};
    if (size.height < image.height && size.width < image.width) {
      return fits(size, image) ? std::optional(random_box(image, size, random)) : std::nullopt;
    }
  }
  return std::nullopt;
}

Region distorted_box(Size image, const DistortedBoxCrop& crop, Random& random) {
  // TensorFlow never draws the last offset that would fit.
  const auto offset = [&random](int slack) { return random.between(0, std::max(slack - 1, 0)); };
  for (int attempt = 0; attempt < crop.attempts; ++attempt) {
    if (const std::optional<Size> size = distorted_size(image, crop, random)) {
      return {offset(image.height - size->height), offset(image.width - size->width), *size};
    }
  }
  return {.size = image};
}

Region central_fraction(Size image, const CentralFraction& crop) {
  const auto margin = [&crop](int side) { return to_length((side - (side * crop.fraction)) / 2); };
  const int top = margin(image.height);
  const int left = margin(image.width);
  return {top, left, {image.height - (2 * top), image.width - (2 * left)}};
}

Region central_box(Size image, const CenterCrop& crop) {
  if (!crop.pads) require_fit(crop.size, image);
  const auto half = [&crop](int slack) {
    return crop.rounding == Rounding::down || slack < 0 ? slack / 2 : rounded(slack / 2.0);
  };
  return {half(image.height - crop.size.height), half(image.width - crop.size.width), crop.size};
}

Region random_box(Size image, Size size, Random& random) {
  require_fit(size, image);
  return {random.between(0, image.height - size.height),
          random.between(0, image.width - size.width), size};
}

Size scaled_to_fit(Size image, Size room) {
  const double scale = std::min(static_cast<double>(room.height) / image.height,
                                static_cast<double>(room.width) / image.width);
  return {std::max(rounded(image.height * scale), 1), std::max(rounded(image.width * scale), 1)};
}

Size shrunk_to_fit(Size image, Size room) {
  const bool is_small = image.height <= room.height && image.width <= room.width;
  return is_small ? image : scaled_to_fit(image, room);
}

Size scaled_by(Size image, double factor) {
  return {std::max(to_length(image.height * factor), 1),
          std::max(to_length(image.width * factor), 1)};
}

std::optional<Region> iou_window(Size image, const RandomIoUCrop& crop,
                                 std::span<Objects::Object> objects, Random& random) {
  constexpr int most_rounds = 100;  // torchvision would go on for ever.
  const auto share = [&](int side) {
    return to_length(side * random.uniform(crop.sides.low, crop.sides.high));
  };
  for (int round = 0; round < most_rounds && !objects.empty(); ++round) {
    const double threshold = crop.thresholds[random.below(crop.thresholds.size())];
    if (threshold >= 1) break;
    for (int attempt = 0; attempt < crop.attempts; ++attempt) {
      const Size size{share(image.height), share(image.width)};
      const double ratio = static_cast<double>(size.width) / size.height;
      if (!fits(size, image) || ratio < crop.ratio.low || ratio > crop.ratio.high) continue;
      const Region window{to_length((image.height - size.height) * random.uniform()),
                          to_length((image.width - size.width) * random.uniform()), size};
      const auto suffices = [&](const Objects::Object& one) {
        return has_centre_in(one, window) && intersection_over_union(one.box, window) >= threshold;
      };
      if (std::ranges::none_of(objects, suffices)) continue;
      for (Objects::Object& one : objects) one.is_gone = !has_centre_in(one, window);
      return window;
    }
  }
  return std::nullopt;
}

Size with_short_side(Size image, int side, Rounding rounding) {
  const auto [shorter, longer] = std::minmax(image.height, image.width);
  // Slim scales in float32, which decides on which side of a half the product falls.
  const float scale = static_cast<float>(side) / static_cast<float>(shorter);
  const int long_side = rounding == Rounding::nearest
                            ? rounded(static_cast<float>(longer) * scale)
                            : to_length(static_cast<double>(side) * longer / shorter);
  return image.height <= image.width ? Size{side, long_side} : Size{long_side, side};
}

}  // namespace stoker::image::detail
