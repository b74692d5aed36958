#pragma once

#include <cstdint>

#include "stoker/pipeline/image/detail/matrix.h"
#include "stoker/pipeline/image/detail/view.h"

namespace stoker::image::detail {

/// Fills `out`, which has the source's channels in HWC order. `to_source` takes each pixel's centre
/// to its place in the source, around which lies the colour `fill`.
void project(const View& source, const Matrix& to_source, bool bilinear, const Colour& fill,
             Size size, std::uint8_t* out);

}  // namespace stoker::image::detail
