#pragma once

#include <cstdint>
#include <variant>
#include <vector>

#include "stoker/pipeline/image/kernels/canvas.h"
#include "stoker/pipeline/image/operations.h"

namespace stoker::image::detail {

/// One image's operations on values, with their random numbers drawn.
///
/// Affine operations take no pass of their own. Those at the start are left to whoever makes the
/// floats, and the others ride on a neighbour.
class FloatOps {
 public:
  void start() noexcept {
    opening_ = {};
    steps_.clear();
  }

  void add(const RandomBrightness& brightness, Random& random);
  void add(const RandomSaturation& saturation, Random& random);
  void add(const RandomContrast& contrast, Random& random);
  void add(const RandomHue& hue, Random& random);
  void add(const Clamp& clamp, Random& random);
  void add(const Grayscale& grayscale, Random& random);
  void add(const Normalize& normalize, Random& random);
  void add(const Standardize& standardize, Random& random);
  /// Keeps a reference to `operation`.
  void add(const PixelOperation& operation, Random& random);

  /// What must have been done to the image before `finish`.
  const Affine& opening() const noexcept { return opening_; }
  bool is_only_opening() const noexcept { return steps_.empty(); }

  /// Does the rest, in place. `Grayscale` leaves its result in the first channel.
  void finish(Planes image) const;

 private:
  struct Saturation {
    float factor;
  };
  struct Contrast {
    float factor;
  };
  struct Hue {
    float turns;
  };
  struct UsersOwn {
    const PixelOperation* operation;
    std::uint64_t key;
  };
  using Step =
      std::variant<Affine, Saturation, Contrast, Hue, Clamp, Grayscale, Standardize, UsersOwn>;
  class Painter;

  void add(const Affine& affine);

  Affine opening_;
  std::vector<Step> steps_;
};

}  // namespace stoker::image::detail
