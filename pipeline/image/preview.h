#pragma once

#include <filesystem>
#include <span>
#include <string>

#include "stoker/pipeline/core/array.h"
#include "stoker/pipeline/image/recipe.h"

namespace stoker::image {

/// Writes a PNG with every image of `batches` in a grid, in order. The images have 1 or 3 channels,
/// and a type that recipes give. One of floats is stretched over its own range of values.
void write_preview(const std::filesystem::path& path, std::span<const Array> batches,
                   Layout layout);

namespace detail {

struct Png {
  std::string bytes;
  std::size_t height = 0;
  std::size_t width = 0;
};

/// The same picture, with `gap` white pixels around each image.
Png draw_grid(std::span<const Array> batches, Layout layout, std::size_t gap);

}  // namespace detail

}  // namespace stoker::image
