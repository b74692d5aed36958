#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <vector>

#include "stoker/pipeline/image/detail/float_ops.h"
#include "stoker/pipeline/image/detail/geometry.h"
#include "stoker/pipeline/image/kernels/canvas.h"
#include "stoker/pipeline/image/recipe.h"

// How an image gets from its file to its place in the batch. Paths are within pipeline/image/.
//
// 1. The plan reads the header and draws the random numbers. All crops, pads and flips, and the
//    resize, fold into one description for each axis (detail/geometry.h). What cannot fold, such as
//    a rotation, begins another leg, which asks the one before only for the region that it needs.
//    Masks, boxes and key points follow the same plan (targets/). Brightness and normalisation fold
//    into one multiplication and one addition (detail/float_ops.h).
// 2. The filter's taps say which source pixels are needed. The decoder makes only that region
//    (codecs/), and in a JPEG or PNG stops after its last row. A region of over 2M is resized in
//    strips as it is decoded (detail/row_window.h), except in a PNG that is interlaced or has alpha
//    or 16 bits, and in a picture that EXIF turns. A progressive JPEG holds all its coefficients,
//    and a WebP or a TIFF is decoded whole.
// 3. In a baseline JPEG, Stoker decodes the Huffman codes itself, two coefficients at a time
//    (codecs/huffman_scan.h), and for the usual kinds makes the pixels too
//    (codecs/baseline_rows.h). On anything irregular, libjpeg-turbo decodes the file alone, so the
//    pixels and the errors are always its own.
// 4. One pass resizes, flips, normalises, and changes the type and the layout
//    (kernels/resample.cpp, or kernels/copy.cpp where the size stays). Highway chooses AVX-512,
//    AVX2, SSE4, NEON or plain code at run time. Large resized outputs are written with streaming
//    stores.
// 5. Operations on whole levels work on a uint8 image in the processor's cache, between the resize
//    and the floats (detail/uint8_augmenter.h). Operations on floats that did not fold work in
//    place.
//
// Scratch memory counts in the budget and is kept between images, so Stoker's own code allocates
// nothing in steady state. The codecs' libraries make a few allocations for each image.
//
// To add to it:
//
// - A recipe is a function that returns a `Recipe`, with an entry in built_in_recipes.cpp.
// - A format is a `Decoder` in codecs/, with an entry in codecs/codecs.cpp.
// - A filter is a curve, or a class with `reach` and `weigh`, in detail/taps.cpp. Enter it in
//   `Filter` and in `Taps::compute`.
// - An operation is a struct in operations.h, with its checks in detail/rehearsal.cpp, and either
//   an `add` in `Geometry` or `FloatOps` or a `draw` in detail/policies.h. Enter it in `Operation`,
//   and its kinds in detail/kinds.h.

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
