#include "stoker/pipeline/image/cache/downscaler.h"

#include <algorithm>
#include <cmath>
#include <variant>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "stoker/pipeline/image/detail/kinds.h"
#include "stoker/pipeline/image/detail/view.h"

namespace stoker::detail {
namespace {

using image::detail::OneOf;

// What the usual evaluation keeps of the shorter side: 224 of 256.
constexpr double usual_crop = 0.875;

// Follows a recipe as far as its first resize, which says how many pixels are of use. A crop or a
// pad before that counts in the image's own pixels, so that any cap would change its meaning.
struct Reach {
  template <class Step>
  void operator()(const Step& step) {
    if (settled) return;
    if constexpr (OneOf<Step, image::CentralFraction>) {
      kept *= step.fraction;
    } else if constexpr (OneOf<Step, image::DistortedBoxCrop>) {
      kept *= usual_crop;
    } else if constexpr (OneOf<Step, image::RandomResizedCrop>) {
      settle(std::max(step.size.height, step.size.width) / usual_crop, step.filter);
    } else if constexpr (OneOf<Step, image::Resize, image::ShrinkToFit, image::Letterbox>) {
      settle(std::max(step.size.height, step.size.width), step.filter);
    } else if constexpr (OneOf<Step, image::ResizeShortSide>) {
      settle(std::max(step.side, step.max_side), step.filter);
    } else if constexpr (image::detail::Nesting<Step> || OneOf<Step, image::GaussianBlur> ||
                         (image::detail::Geometric<Step> &&
                          !OneOf<Step, image::RandomFlip, image::RandomVerticalFlip>)) {
      settled = true;
    }
  }

  void settle(double pixels, image::Filter wanted) {
    settled = true;
    cap.side =
        static_cast<int>(std::min<double>(std::ceil(pixels / kept), image::detail::max_side));
    if (wanted != image::Filter::tf1_bilinear) cap.filter = wanted;  // That one skips pixels.
  }

  Cap cap;
  double kept = 1;
  bool settled = false;
};

image::Size plan(image::Preprocessor& preprocessor, const image::Pixels& source) {
  Random unused{0};
  return source.channels == 0 ? preprocessor.plan(source.bytes, unused)
                              : preprocessor.plan(source, unused);
}

}  // namespace

Cap cap_for(const image::Recipe& recipe, int channels, int side) {
  Reach reach{.cap = {.channels = channels, .decoding = recipe.decoding()}};
  for (const image::Operation& operation : recipe.operations()) std::visit(reach, operation);
  if (side != 0) reach.cap.side = std::min(side, image::detail::max_side);
  if (reach.cap.decoding.palette_indices) reach.cap.filter = image::Filter::nearest;
  return reach.cap;
}

std::string describe(const Cap& cap) {
  const image::Decoding& decoding = cap.decoding;
  std::string text = fmt::format("image_size={} filter={} channels={} dct_scaling={} fast_idct={}",
                                 cap.side, static_cast<int>(cap.filter), cap.channels,
                                 decoding.dct_scaling, decoding.fast_idct);
  // Only when set, so that the folders of runs without them keep their names.
  if (decoding.exif_orientation) text += " exif_orientation=true";
  if (decoding.palette_indices) text += " palette_indices=true";
  if (decoding.background) text += fmt::format(" background={}", *decoding.background);
  if (decoding.bits_in_use != 0) text += fmt::format(" bits_in_use={}", decoding.bits_in_use);
  // A hit must not let in an image that a miss would refuse.
  if (decoding.max_pixels != image::detail::usual_max_pixels) {
    text += fmt::format(" max_pixels={}", decoding.max_pixels);
  }
  return text;
}

Downscaler::Downscaler(const Cap& cap)
    : cap_(cap), whole_(image::Recipe().with_decoding(cap.decoding), cap.channels) {
  if (cap.side == 0) return;
  const image::Recipe shrink{image::ResizeShortSide{.side = cap.side, .filter = cap.filter}};
  shrunk_.emplace(shrink.with_decoding(cap.decoding), cap.channels);
}

image::Pixels Downscaler::decode(const image::Pixels& source,
                                 image::detail::Scratch<std::byte>& scratch) {
  image::Size size = plan(whole_, source);
  const bool shrinks = shrunk_ && std::min(size.height, size.width) > cap_.side;
  if (shrinks) size = plan(*shrunk_, source);
  const std::ptrdiff_t bytes = image::detail::area(size) * cap_.channels;
  const std::span pixels(scratch.room_for(bytes), static_cast<std::size_t>(bytes));
  (shrinks ? *shrunk_ : whole_).write(pixels);
  return {pixels, size.height, size.width, cap_.channels};
}

}  // namespace stoker::detail
