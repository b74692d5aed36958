#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "stoker/pipeline/core/array.h"

// The forms in which people save labelled images as arrays. Values are in a batch's types.

namespace stoker::detail {

/// How the rows of an array become pixels of one byte, with their channels last.
struct PixelForm {
  /// Throws DataError for a value outside the form's range.
  Buffer to_pixels(std::span<const std::byte> row) const;
  /// Whether `to_pixels` would only copy.
  bool is_plain() const noexcept { return dtype == DType::uint8 && !channels_first; }

  DType dtype = DType::uint8;
  /// Height, width and channels.
  Shape shape;
  bool channels_first = false;
  /// The values that stand for black and for white.
  double low = 0;
  double high = 255;
};

/// By a row's type and shape alone. Nothing if it can be no image.
std::optional<PixelForm> pixel_form_of(const Field& row);

/// With the range that some of the values show: 0 to 1, 0 to 255, or -1 to 1. Nothing if they may
/// well be other numbers than pixels.
std::optional<PixelForm> with_range_of(PixelForm form, const Field& row,
                                       std::span<const std::byte> sample);

/// Each row's class, from one whole number or a one-hot row. Nothing for any other labels.
std::optional<std::vector<std::int64_t>> classes_in(const Field& label,
                                                    std::span<const std::byte> all);

/// For a message: why arrays with these fields were not taken for labelled images, and what to do.
std::string why_not_labelled_images(std::span<const Field> fields);

}  // namespace stoker::detail
