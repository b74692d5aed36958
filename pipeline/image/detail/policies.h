#pragma once

#include <cstdint>
#include <vector>

#include "stoker/pipeline/image/kernels/warp.h"
#include "stoker/pipeline/image/operations.h"

/// What torchvision's augmentations choose to do to an image.
namespace stoker::image::detail {

/// The first fourteen are the choices of RandAugment and TrivialAugment, in torchvision's order.
enum class Effect : std::uint8_t {
  identity,
  shear_x,
  shear_y,
  translate_x,
  translate_y,
  rotate,
  brightness,
  saturation,
  contrast,
  sharpness,
  posterize,
  solarize,
  autocontrast,
  equalize,
  hue,
  blur,
  reorder_channels,
};

inline constexpr int policy_effects = 14;
inline constexpr int max_magnitude = 30;

struct DrawnEffect {
  Effect effect = Effect::identity;
  /// A slope, pixels, degrees, a factor, bits, a threshold, turns, a sigma, or the number of one
  /// of the six orders, as suits the effect.
  double amount = 0;
  /// A blur's kernel size.
  int extent = 0;
};

inline bool moves_pixels(const DrawnEffect& drawn) noexcept {
  return drawn.effect >= Effect::shear_x && drawn.effect <= Effect::rotate;
}

/// Whether what becomes of a pixel depends on others.
inline bool needs_whole_image(const DrawnEffect& drawn) noexcept {
  using enum Effect;
  const Effect effect = drawn.effect;
  return moves_pixels(drawn) || effect == contrast || effect == sharpness ||
         effect == autocontrast || effect == equalize || effect == blur;
}

/// For an effect that `moves_pixels`.
Warp warp_of(const DrawnEffect& drawn, Size image);

DrawnEffect rand_augment(Effect effect, int magnitude, bool negative, Size image);
DrawnEffect trivial_augment(Effect effect, int magnitude, bool negative);

/// These add to `chosen`.
void draw(const ColorJitter& jitter, Size image, Random& random, std::vector<DrawnEffect>& chosen);
void draw(const RandAugment& policy, Size image, Random& random, std::vector<DrawnEffect>& chosen);
void draw(const TrivialAugmentWide& policy, Size image, Random& random,
          std::vector<DrawnEffect>& chosen);
void draw(const RandomPhotometricDistort& distort, Size image, Random& random,
          std::vector<DrawnEffect>& chosen);
void draw(const GaussianBlur& blur, Size image, Random& random, std::vector<DrawnEffect>& chosen);
void draw(const RandomGrayscale& grey, Size image, Random& random,
          std::vector<DrawnEffect>& chosen);
void draw(const RandomSolarize& solarize, Size image, Random& random,
          std::vector<DrawnEffect>& chosen);

}  // namespace stoker::image::detail
