#pragma once

#include <cstddef>

#include "stoker/pipeline/image/preprocessor.h"
#include "stoker/pipeline/transform.h"

namespace stoker::image::detail {

/// The field `image` that a recipe with this output writes.
Field image_field(const Output& output);

/// The reverse. Throws ConfigError for a field that does not say which its axes are.
Output output_of(const Field& field);

/// Raw pixels if the value has a shape, and else an image file, whose `channels` are 0. Throws
/// DataError if it is neither.
Pixels pixels_of(const Value& value);

/// Decodes an image that `pixels_of` has given into the field of that number.
void write_image(Preprocessor& preprocessor, const Output& output, const Pixels& image,
                 Random& random, Row& row, std::size_t number);

}  // namespace stoker::image::detail
