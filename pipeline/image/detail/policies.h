#pragma once

#include <cstdint>
#include <vector>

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
};

inline constexpr int policy_effects = 14;
inline constexpr int max_magnitude = 30;

struct DrawnEffect {
  Effect effect = Effect::identity;
  /// A slope, pixels, degrees, a factor, bits, a threshold or turns, as suits the effect.
  double amount = 0;
};

DrawnEffect rand_augment(Effect effect, int magnitude, bool negative, Size image);
DrawnEffect trivial_augment(Effect effect, int magnitude, bool negative);

/// These add to `chosen`.
void draw(const ColorJitter& jitter, Size image, Random& random, std::vector<DrawnEffect>& chosen);
void draw(const RandAugment& policy, Size image, Random& random, std::vector<DrawnEffect>& chosen);
void draw(const TrivialAugmentWide& policy, Size image, Random& random,
          std::vector<DrawnEffect>& chosen);

}  // namespace stoker::image::detail
