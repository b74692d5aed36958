#pragma once

#include <optional>

#include "stoker/pipeline/image/detail/matrix.h"
#include "stoker/pipeline/image/operations.h"

namespace stoker::image::detail {

/// A move that does not keep rows as rows.
struct Projection {
  Matrix move;
  /// Of the result.
  Size size;
  bool bilinear = false;
  Colour fill = {};
};

/// These draw as torchvision does. They give nothing for an image that stays as it is.
std::optional<Projection> draw_projection(const RandomAffine& affine, Size image, Random& random);
std::optional<Projection> draw_projection(const RandomRotation& rotation, Size image,
                                          Random& random);
std::optional<Projection> draw_projection(const RandomPerspective& perspective, Size image,
                                          Random& random);

}  // namespace stoker::image::detail
