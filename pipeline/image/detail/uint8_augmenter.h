#pragma once

#include <cstdint>

#include "stoker/pipeline/image/detail/policies.h"
#include "stoker/pipeline/image/detail/scratch.h"
#include "stoker/pipeline/image/detail/view.h"
#include "stoker/pipeline/image/kernels/warp.h"

namespace stoker::image::detail {

/// Holds one image as uint8, and changes it as torchvision changes an image of Pillow's.
class Uint8Augmenter {
 public:
  /// Makes room for an image, which the caller then writes.
  void start(Size size, int channels);

  void apply(const DrawnEffect& drawn);
  void move(const Warp& how);

  /// Its address changes with `apply`.
  const BytePlanes& image() const noexcept { return image_; }

 private:
  void enhance(Effect effect, float factor);
  void reorder_channels(int order);

  Scratch<std::uint8_t> memory_;
  Scratch<float> floats_;
  BytePlanes image_;
  /// Room for a second image.
  std::uint8_t* spare_ = nullptr;
};

}  // namespace stoker::image::detail
