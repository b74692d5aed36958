#pragma once

#include <array>
#include <cstddef>

#include "stoker/pipeline/image/detail/view.h"
#include "stoker/pipeline/image/kernels/canvas.h"

namespace stoker::image::detail {

/// A run of finished pixels as floats, a channel after another.
struct FloatRun {
  /// This many floats after the last must be readable too.
  static constexpr std::ptrdiff_t slack = 16;

  const float* data = nullptr;
  std::ptrdiff_t count = 0;
  /// Floats from one channel to the next.
  std::ptrdiff_t plane = 0;
};

/// Gives a run the canvas's type and layout, from its pixel number `first` on. Values go to the
/// nearest of the type, and halves to the even one. The canvas's `affine` is not applied.
void store(const FloatRun& run, const Canvas& canvas, std::ptrdiff_t first);

/// Paints a region in one colour, which is stored likewise.
void fill(const Canvas& canvas, const Region& region, const std::array<float, 3>& colour);

/// Streaming stores are not ordered with later ones, nor with the release that hands the batch to
/// another thread, until this is called.
void finish_streaming();

}  // namespace stoker::image::detail
