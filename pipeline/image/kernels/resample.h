#pragma once

#include "stoker/pipeline/image/detail/scratch.h"
#include "stoker/pipeline/image/detail/taps.h"
#include "stoker/pipeline/image/detail/view.h"
#include "stoker/pipeline/image/kernels/canvas.h"

namespace stoker::image::detail {

/// Resizes, flips, normalises and changes type and layout in one pass. `source` has 1 or 3
/// channels, and is exactly the pixels that the taps need.
void resample(const View& source, const Taps& rows, const Taps& columns, const Canvas& canvas,
              Scratch<float>& scratch);

/// Resizes only vertically, which needs no transposing, and gives whole levels.
void resample_rows(const BytePlanes& source, const Taps& rows, const Canvas& canvas,
                   Scratch<float>& scratch);

}  // namespace stoker::image::detail
