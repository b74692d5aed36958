#pragma once

#include <cstdint>

#include "stoker/pipeline/image/detail/view.h"

namespace stoker::image::detail {

/// One coordinate in the source, from the coordinates of a point in the result.
struct Linear {
  double by_x = 0;
  double by_y = 0;
  double offset = 0;
};

struct Warp {
  Linear x = {.by_x = 1};
  Linear y = {.by_y = 1};
  std::uint8_t outside = 0;
};

/// Gives each pixel of `out` the nearest one of the source, or `outside`. It steps in
/// Pillow's fixed point, and so picks the same pixels.
void warp(const BytePlanes& source, const Warp& warp, std::uint8_t* out);

}  // namespace stoker::image::detail
