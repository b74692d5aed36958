#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <span>

#include "stoker/pipeline/image/detail/plan.h"
#include "stoker/pipeline/image/detail/renderer.h"
#include "stoker/pipeline/image/detail/uint8_augmenter.h"

namespace stoker::image::detail {

/// What a mask is filled with. It then follows only the geometry, and takes the nearest values.
using MaskFill = std::optional<std::uint8_t>;

/// What one leg makes of a source. It computes only the region that is read, and reads only what
/// that needs, so a late crop still spares the decoder.
class LegSource final : public Source {
 public:
  explicit LegSource(int channels) : channels_(channels), renderer_(channels) {}

  /// The source and the geometry must outlive the reading.
  void start(Source& source, const Geometry& geometry, const Leg& leg, MaskFill mask) noexcept;

  View read(const Region& region, int channels) override;
  /// All of it, for a leg with no projection.
  void draw(const Canvas& canvas) { draw(pass_, canvas); }

 private:
  void draw(const Pass& pass, const Canvas& canvas);
  View read_unprojected(const Region& region);

  int channels_;
  Renderer renderer_;
  Uint8Augmenter augmenter_;
  Scratch<float> in_transit_;
  Scratch<std::uint8_t> pixels_;
  Scratch<std::uint8_t> projected_;

  Source* source_ = nullptr;
  Pass pass_{{}};
  std::span<const DrawnEffect> effects_;
  const Projection* projection_ = nullptr;
  MaskFill mask_;
};

/// Carries plans out. It keeps its scratch memory from one to the next.
class Painter {
 public:
  explicit Painter(int channels) : channels_(channels), renderer_(channels) {}

  /// `destination` has the plan's bytes.
  void write(Source& image, const Plan& plan, std::span<std::byte> destination);
  /// For a painter of one channel. `destination` has a byte for each pixel.
  void write_mask(Source& mask, const Plan& plan, std::uint8_t outside, std::uint8_t* destination);

 private:
  void draw(Source& image, const Geometry& geometry, const Canvas& canvas, MaskFill mask = {});
  void write_coloured(Source& image, const Plan& plan);

  int channels_;
  Renderer renderer_;
  std::deque<LegSource> legs_;
  Scratch<float> floats_;
  Canvas canvas_;
};

}  // namespace stoker::image::detail
