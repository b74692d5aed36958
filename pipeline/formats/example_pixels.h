#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "stoker/pipeline/core/schema.h"
#include "stoker/pipeline/formats/example.h"

// An image in a tf.Example is a file, or raw pixels that other features describe.

namespace stoker::detail {

inline constexpr std::string_view slim_image_key = "image/encoded";
inline constexpr std::string_view slim_label_key = "image/class/label";

/// The format, the height, the width and the channels.
inline constexpr std::size_t pixel_key_count = 4;
using PixelShape = std::array<std::int64_t, 3>;

/// The names of those features for the image `name`. They are Slim's unless the data has others.
std::array<std::string, pixel_key_count> pixel_keys(std::string_view name, const Schema& stored);

/// The height, width and channels if `bytes` are raw pixels, or nothing for an image file. They are
/// raw if the format is "raw", or is missing and they are no image file. Without a height and a
/// width they must be square. Throws DataError if they do not fit what the features state.
std::optional<PixelShape> raw_shape(
    std::string_view name, std::string_view bytes,
    std::span<const std::optional<Feature>, pixel_key_count> stated);

}  // namespace stoker::detail
