#pragma once

#include <cstdint>

#include "stoker/pipeline/image/codecs/decoder.h"
#include "stoker/pipeline/image/detail/geometry.h"
#include "stoker/pipeline/image/detail/row_window.h"
#include "stoker/pipeline/image/detail/scratch.h"
#include "stoker/pipeline/image/detail/taps.h"
#include "stoker/pipeline/image/kernels/canvas.h"

namespace stoker::image::detail {

/// Carries out a pass: asks the source for the region that it needs, pads, and runs a kernel.
class Renderer {
 public:
  explicit Renderer(int channels) noexcept : channels_(channels) {}

  /// Fills a canvas of `pass.size()` pixels.
  void render(Source& source, const Pass& pass, const Canvas& canvas);
  /// A region of the source, with the renderer's channels. It is valid until the next call.
  View read(Source& source, const Region& region);

 private:
  void pad(const Pass& pass, const Canvas& canvas) const;
  void pick(const View& pixels, const Taps& rows, const Canvas& canvas) const;
  void draw(Source& source, const Pass& pass, const Canvas& canvas);
  void resize(Source& source, const Region& region, const Taps& rows, Filter filter,
              const Canvas& canvas);

  int channels_;
  Taps rows_;
  Taps columns_;
  Taps unchanged_;
  Taps band_;
  RowWindow window_;
  Scratch<std::uint8_t> halfway_;
  Scratch<std::uint8_t> converted_;
  Scratch<float> floats_;
};

}  // namespace stoker::image::detail
