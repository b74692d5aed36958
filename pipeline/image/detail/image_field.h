#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "stoker/pipeline/image/preprocessor.h"
#include "stoker/pipeline/transform.h"
#include "stoker/runtime/error.h"

namespace stoker::image::detail {

/// In the order of the output's layout.
std::array<std::int64_t, 3> shape_of(const Output& output, std::int64_t height, std::int64_t width);

/// The field `image` that a recipe with this output writes.
Field image_field(const Output& output);

/// The reverse. Throws ConfigError for a field that does not say which its axes are.
Output output_of(const Field& field);

/// Raw pixels if the value has a shape, and else an image file, whose `channels` are 0. Throws
/// DataError if it is neither.
inline Pixels pixels_of(const Value& value) {
  const std::span<const std::int64_t> shape = value.shape;
  if (value.dtype == DType::uint8 && shape.size() == 3) {
    // The span was just written in two halves, and to read it whole would stall the processor.
    const std::size_t size = std::min<std::size_t>(value.bytes.size(), PTRDIFF_MAX);
    return {value.bytes.first(size), static_cast<int>(shape[0]), static_cast<int>(shape[1]),
            static_cast<int>(shape[2])};
  }
  if (value.strings.size() == 1) return {std::as_bytes(std::span(value.strings[0]))};
  if (value.dtype == DType::uint8 && shape.size() < 2) return {value.bytes};
  throw DataError("the image is neither one file nor uint8 of a height, a width and channels");
}

/// Decodes an image that `pixels_of` has given into the field of that number.
void write_image(Preprocessor& preprocessor, const Output& output, const Pixels& image,
                 Random& random, Row& row, std::size_t number);

}  // namespace stoker::image::detail
