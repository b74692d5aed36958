#include "stoker/pipeline/image/detail/policies.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <utility>

namespace stoker::image::detail {
namespace {

/// What the effects come to at the largest magnitude.
struct Limits {
  double shear;
  double translate_x;
  double translate_y;
  double rotate;
  double enhance;
  double bits_dropped;
};

/// torch.linspace from 0, with its float32 roundings: they decide how many whole pixels a shift
/// has.
double part_of(double limit, int magnitude) {
  const auto end = static_cast<float>(limit);
  const double step = end / max_magnitude;
  const bool lower_half = magnitude < max_magnitude / 2;
  return static_cast<float>(lower_half ? step * magnitude
                                       : end - (step * (max_magnitude - magnitude)));
}

double amount_of(const Limits& limits, Effect effect, int magnitude, bool negative) {
  const auto part = [&](double limit) { return (negative ? -1 : 1) * part_of(limit, magnitude); };
  switch (effect) {
    case Effect::shear_x:
    case Effect::shear_y:
      return part(limits.shear);
    case Effect::translate_x:
      return std::trunc(part(limits.translate_x));
    case Effect::translate_y:
      return std::trunc(part(limits.translate_y));
    case Effect::rotate:
      return part(limits.rotate);
    case Effect::brightness:
    case Effect::saturation:
    case Effect::contrast:
    case Effect::sharpness:
      return 1 + part(limits.enhance);
    case Effect::posterize:
      return 8 - std::round(part_of(limits.bits_dropped, magnitude));
    case Effect::solarize:
      return 255 - part_of(255, magnitude);
    default:
      return 0;
  }
}

Effect any_effect(Random& random) {
  return static_cast<Effect>(random.below(policy_effects));
}

}  // namespace

DrawnEffect rand_augment(Effect effect, int magnitude, bool negative, Size image) {
  constexpr double shift = 150.0 / 331;
  const Limits limits{.shear = 0.3,
                      .translate_x = shift * image.width,
                      .translate_y = shift * image.height,
                      .rotate = 30,
                      .enhance = 0.9,
                      .bits_dropped = 4};
  return {effect, amount_of(limits, effect, magnitude, negative)};
}

DrawnEffect trivial_augment(Effect effect, int magnitude, bool negative) {
  constexpr Limits limits{.shear = 0.99,
                          .translate_x = 32,
                          .translate_y = 32,
                          .rotate = 135,
                          .enhance = 0.99,
                          .bits_dropped = 6};
  return {effect, amount_of(limits, effect, magnitude, negative)};
}

void draw(const ColorJitter& jitter, Size /*image*/, Random& random,
          std::vector<DrawnEffect>& chosen) {
  std::array<std::pair<Effect, double>, 4> parts{{{Effect::brightness, jitter.brightness},
                                                  {Effect::contrast, jitter.contrast},
                                                  {Effect::saturation, jitter.saturation},
                                                  {Effect::hue, jitter.hue}}};
  for (std::size_t i = parts.size() - 1; i > 0; --i)
    std::swap(parts[i], parts[random.below(i + 1)]);
  for (const auto& [effect, spread] : parts) {
    if (spread == 0) continue;
    chosen.push_back({effect, effect == Effect::hue
                                  ? random.uniform(-spread, spread)
                                  : random.uniform(std::max(1 - spread, 0.0), 1 + spread)});
  }
}

void draw(const RandAugment& policy, Size image, Random& random, std::vector<DrawnEffect>& chosen) {
  for (int i = 0; i < policy.num_ops; ++i) {
    const Effect effect = any_effect(random);
    chosen.push_back(rand_augment(effect, policy.magnitude, random.chance(0.5), image));
  }
}

void draw(const TrivialAugmentWide& /*policy*/, Size /*image*/, Random& random,
          std::vector<DrawnEffect>& chosen) {
  const Effect effect = any_effect(random);
  const int magnitude = random.between(0, max_magnitude);
  chosen.push_back(trivial_augment(effect, magnitude, random.chance(0.5)));
}

void draw(const RandomPhotometricDistort& distort, Size /*image*/, Random& random,
          std::vector<DrawnEffect>& chosen) {
  const auto perhaps = [&](Effect effect, Range range) {
    if (random.chance(distort.probability))
      chosen.push_back({effect, random.uniform(range.low, range.high)});
  };
  const bool contrast_is_early = random.chance(0.5);
  perhaps(Effect::brightness, distort.brightness);
  if (contrast_is_early) perhaps(Effect::contrast, distort.contrast);
  perhaps(Effect::saturation, distort.saturation);
  perhaps(Effect::hue, distort.hue);
  if (!contrast_is_early) perhaps(Effect::contrast, distort.contrast);
  perhaps(Effect::reorder_channels, {0, 6});
}

void draw(const GaussianBlur& blur, Size /*image*/, Random& random,
          std::vector<DrawnEffect>& chosen) {
  chosen.push_back(
      {Effect::blur, random.uniform(blur.sigma.low, blur.sigma.high), blur.kernel_size});
}

void draw(const RandomGrayscale& grey, Size /*image*/, Random& random,
          std::vector<DrawnEffect>& chosen) {
  if (random.chance(grey.probability)) chosen.push_back({Effect::saturation, 0});
}

void draw(const RandomSolarize& solarize, Size /*image*/, Random& random,
          std::vector<DrawnEffect>& chosen) {
  if (random.chance(solarize.probability)) chosen.push_back({Effect::solarize, solarize.threshold});
}

Warp warp_of(const DrawnEffect& drawn, Size image) {
  const double amount = drawn.amount;
  if (drawn.effect == Effect::shear_x) return {.x = {1, amount, 0}};
  if (drawn.effect == Effect::shear_y) return {.y = {amount, 1, 0}};
  if (drawn.effect == Effect::translate_x) return {.x = {1, 0, -amount}};
  if (drawn.effect == Effect::translate_y) return {.y = {0, 1, -amount}};
  // Anticlockwise, about the centre.
  const double cos = std::cos(amount * std::numbers::pi / 180);
  const double sin = std::sin(amount * std::numbers::pi / 180);
  const double x = image.width / 2.0;
  const double y = image.height / 2.0;
  return {{cos, -sin, x - (cos * x) + (sin * y)}, {sin, cos, y - (sin * x) - (cos * y)}};
}

}  // namespace stoker::image::detail
