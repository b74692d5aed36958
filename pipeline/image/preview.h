#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>

#include "stoker/pipeline/core/batch.h"
#include "stoker/pipeline/image/recipe.h"

namespace stoker::image {

/// Writes a PNG with every image of `batches` in a grid, in order. The images have 1 or 3 channels,
/// and a type that recipes give. One of floats is stretched over its own range of values.
void write_preview(const std::filesystem::path& path, std::span<const Array> batches,
                   Layout layout);

/// A batch's images as RGB, uint8 and NHWC, for `write_preview` or `SummaryWriter::add_images`. Its
/// `mask`, `boxes`, `classes`, `instance_masks` and `keypoints` are drawn on them, and its `label`
/// or `caption` below them. Throws ConfigError if `field` has no images.
Array draw_samples(const Batch& batch, std::span<const std::string> class_names = {},
                   std::string_view field = "image");

namespace detail {

/// Writes a batch of one image as RGB.
void draw_image(const Array& image, Layout layout, std::uint8_t* pixels);

struct Png {
  std::string bytes;
  std::size_t height = 0;
  std::size_t width = 0;
};

/// The same picture, with `gap` white pixels around each image.
Png draw_grid(std::span<const Array> batches, Layout layout, std::size_t gap);

}  // namespace detail

}  // namespace stoker::image
