#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <vector>

#include "stoker/pipeline/image/detail/float_ops.h"
#include "stoker/pipeline/image/detail/geometry.h"
#include "stoker/pipeline/image/kernels/canvas.h"
#include "stoker/pipeline/image/recipe.h"

namespace stoker::image::detail {

/// One image's draw of a whole recipe. It serves image after image.
class Plan {
 public:
  /// Throws ConfigError as `Recipe::output` does.
  Plan(const Recipe& recipe, int channels);

  /// The objects, unless they are null, are moved as the image will be.
  void draw(Size image, Random& random, Objects* objects = nullptr) {
    // For small images, making the same plan again would be much of the work.
    if (!is_fixed_ || image != drawn_for_ || objects != nullptr) draw_anew(image, random, objects);
  }

  /// Of the result.
  Size size() const noexcept { return size_; }
  std::size_t bytes() const noexcept { return bytes_; }
  /// It describes the result, and has no memory.
  const Canvas& canvas() const noexcept { return canvas_; }

  const Geometry& geometry() const noexcept { return geometry_; }
  const FloatOps& float_ops() const noexcept { return float_ops_; }
  std::span<const Region> erased() const noexcept { return erased_; }
  const std::array<float, 3>& erased_colour() const noexcept { return erased_colour_; }

  /// No pixel of the image outside it is read.
  Region window() const noexcept;

 private:
  void draw_anew(Size image, Random& random, Objects* objects);
  void add(const Operation& operation, Random& random);

  std::vector<Operation> operations_;
  bool is_fixed_;
  std::array<float, 3> erased_colour_;
  Output output_;
  /// A low limit on what is read must not forbid enlarging it.
  std::int64_t max_made_pixels_;

  Size drawn_for_;
  Geometry geometry_;
  FloatOps float_ops_;
  std::vector<Region> erased_;
  Size size_;
  std::size_t bytes_ = 0;
  Canvas canvas_;
};

/// Throws ConfigError for a recipe that can work only on annotated images.
void check_needs_no_targets(const Recipe& recipe);

}  // namespace stoker::image::detail
