#include "stoker/pipeline/image/preview.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "stoker/pipeline/core/numbers.h"
#include "stoker/pipeline/image/codecs/encoders.h"
#include "stoker/pipeline/io/atomic_file.h"
#include "stoker/runtime/error.h"

namespace stoker::image {
namespace {

// What is not finite is drawn black, and leaves the rest as it would be.
std::vector<float> finite_values(const Array& array) {
  const stoker::detail::Numbers numbers(array);
  std::vector<float> values(numbers.size());
  float least = HUGE_VALF;
  for (std::size_t i = 0; i < values.size(); ++i) {
    values[i] = static_cast<float>(numbers[i]);
    if (std::isfinite(values[i])) least = std::min(least, values[i]);
  }
  std::ranges::replace_if(
      values, [](float value) { return !std::isfinite(value); }, std::isfinite(least) ? least : 0);
  return values;
}

// One image of a batch.
class Tile {
 public:
  Tile(Array image, Layout layout)
      : image_(std::move(image)), planar_(layout == Layout::channels_first) {}

  std::size_t height() const { return axis(planar_ ? 2 : 1); }
  std::size_t width() const { return axis(planar_ ? 3 : 2); }

  /// As RGB, in rows that are `stride` bytes apart.
  void draw(std::uint8_t* corner, std::size_t stride) const {
    const std::vector<float> values = finite_values(image_);
    if (values.empty()) return;
    std::ranges::minmax_result<float> range{0, 255};
    if (image_.dtype() != DType::uint8) range = std::ranges::minmax(values);
    const float spread = std::max(range.max - range.min, 1e-12F);
    const std::size_t channels = axis(planar_ ? 1 : 3);
    const std::size_t pixels = values.size() / channels;
    const std::size_t columns = width();
    for (std::size_t pixel = 0; pixel < pixels; ++pixel) {
      std::uint8_t* const to = corner + pixel / columns * stride + pixel % columns * 3;
      for (std::size_t colour = 0; colour < 3; ++colour) {
        const std::size_t channel = std::min(colour, channels - 1);
        const float value = values[planar_ ? channel * pixels + pixel : pixel * channels + channel];
        to[colour] = static_cast<std::uint8_t>(std::lround(255 * (value - range.min) / spread));
      }
    }
  }

 private:
  std::size_t axis(std::size_t number) const {
    return static_cast<std::size_t>(image_.shape().at(number));
  }

  Array image_;
  bool planar_;
};

}  // namespace

void detail::draw_image(const Array& image, Layout layout, std::uint8_t* pixels) {
  const Tile tile(image, layout);
  tile.draw(pixels, 3 * tile.width());
}

detail::Png detail::draw_grid(std::span<const Array> batches, Layout layout, std::size_t gap) {
  std::vector<Tile> tiles;
  std::size_t cell_height = 0;
  std::size_t cell_width = 0;
  for (const Array& batch : batches) {
    if (batch.shape().size() != 4) throw ConfigError("a preview needs batches of images");
    for (std::size_t row = 0; std::cmp_less(row, batch.shape()[0]); ++row) {
      const Tile& tile = tiles.emplace_back(batch.slice(row, row + 1), layout);
      cell_height = std::max(cell_height, tile.height() + gap);
      cell_width = std::max(cell_width, tile.width() + gap);
    }
  }
  if (tiles.empty()) throw Error("there is no image to preview");

  const auto columns = static_cast<std::size_t>(std::ceil(std::sqrt(tiles.size())));
  const std::size_t width = columns * cell_width + gap;
  const std::size_t height = (tiles.size() + columns - 1) / columns * cell_height + gap;
  std::vector<std::uint8_t> rgb(height * width * 3, 255);
  for (std::size_t i = 0; i < tiles.size(); ++i) {
    const std::size_t top = i / columns * cell_height + gap;
    const std::size_t left = i % columns * cell_width + gap;
    tiles[i].draw(&rgb[(top * width + left) * 3], width * 3);
  }
  return {encode_png({std::as_bytes(std::span(rgb)), static_cast<int>(height),
                      static_cast<int>(width), 3}),
          height, width};
}

void write_preview(const std::filesystem::path& path, std::span<const Array> batches,
                   Layout layout) {
  stoker::detail::write_atomically(path, detail::draw_grid(batches, layout, /*gap=*/2).bytes);
}

}  // namespace stoker::image
