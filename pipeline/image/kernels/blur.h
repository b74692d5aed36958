#pragma once

#include <cstdint>

#include "stoker/pipeline/image/detail/scratch.h"
#include "stoker/pipeline/image/detail/view.h"

namespace stoker::image::detail {

/// torchvision's Gaussian blur, which mirrors the image about its outermost pixels. `kernel_size`
/// is odd, and `out` has room for another such image.
void blur(const BytePlanes& image, int kernel_size, double sigma, std::uint8_t* out,
          Scratch<float>& scratch);

}  // namespace stoker::image::detail
