#pragma once

#include <optional>

#include "stoker/pipeline/image/detail/objects.h"
#include "stoker/pipeline/image/detail/view.h"
#include "stoker/pipeline/image/operations.h"

/// The box or size that each geometric operation chooses, rounded as its original rounds.
namespace stoker::image::detail {

Region random_resized_box(Size image, const RandomResizedCrop& crop, Random& random);
Region distorted_box(Size image, const DistortedBoxCrop& crop, Random& random);
Region central_fraction(Size image, const CentralFraction& crop);

/// These two throw DataError if the image is too small.
Region central_box(Size image, const CenterCrop& crop);
Region random_box(Size image, Size size, Random& random);

/// The longer side stops a little beyond `max_side`, so that it cannot overflow.
Size with_short_side(Size image, int side, Rounding rounding);
Size shrunk_to_fit(Size image, Size room);
Size scaled_to_fit(Size image, Size room);
/// Each side is rounded down, to at least 1.
Size scaled_by(Size image, double factor);

/// The window, if there is to be one. Objects whose centres it lacks are then gone.
std::optional<Region> iou_window(Size image, const RandomIoUCrop& crop,
                                 std::span<Objects::Object> objects, Random& random);

/// What is to be erased, if anything.
std::optional<Region> erased_box(Size image, const RandomErasing& erasing, Random& random);

}  // namespace stoker::image::detail
