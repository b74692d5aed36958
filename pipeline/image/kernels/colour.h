#pragma once

#include <cstddef>
#include <span>

#include "stoker/pipeline/image/kernels/canvas.h"
#include "stoker/pipeline/image/operations.h"

/// Operations on float images. `before` is applied to the values as they are read, which saves a
/// pass over the image.
namespace stoker::image::detail {

/// Limits the values to [low, high], and then changes them by `after`.
void clamp(const Planes& image, const Affine& before, Clamp limits, const Affine& after);

/// These three need three channels. `grayscale` leaves its result in the first.
void scale_saturation(const Planes& image, const Affine& before, float factor);
void turn_hue(const Planes& image, const Affine& before, float turns);
void grayscale(const Planes& image, const Affine& before);

/// The same on whole levels, to which it rounds.
void turn_hue(const BytePlanes& image, float turns);

struct Moments {
  double mean = 0;
  double variance = 0;
};

Moments moments(std::span<const float> values);

}  // namespace stoker::image::detail
