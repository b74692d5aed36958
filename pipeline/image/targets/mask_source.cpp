#include "stoker/pipeline/image/targets/mask_source.h"

#include <algorithm>

#include <fmt/format.h>

#include "stoker/runtime/error.h"

namespace stoker::image::detail {
namespace {

void paint(std::uint8_t& pixel, std::uint8_t value) noexcept {
  pixel = pixel == 0 || pixel == value ? value : ignored_class;
}

}  // namespace

StoredMask::StoredMask(std::int64_t max_pixels, bool as_colours)
    : max_pixels_(max_pixels),
      codecs_({.palette_indices = !as_colours, .max_pixels = max_pixels}) {}

Size StoredMask::open(const Pixels& mask) {
  if (mask.channels != 0) {
    source_ = &raw_;
    has_indices_ = mask.channels == 1;
    is_lossy_ = false;
    orientation_ = 1;
    return raw_.open(mask, max_pixels_);
  }
  const std::span bytes(reinterpret_cast<const std::uint8_t*>(mask.bytes.data()),
                        mask.bytes.size());
  try {
    Decoder& decoder = codecs_.decoder_for(bytes);
    const Size size = decoder.open(bytes);
    source_ = &decoder;
    has_indices_ = decoder.has_indices();
    is_lossy_ = codecs_.format() == "JPEG";
    orientation_ = decoder.is_always_turned() ? 1 : decoder.orientation();
    if (orientation_ == decoder.orientation()) return size;
    if (decoder.depth().bits != 8) throw DataError("it is a TIFF of 16 bits that is stored turned");
    source_ = &upright_;
    return upright_.open(decoder, size, decoder.orientation());
  } catch (const DataError& error) {
    throw DataError(fmt::format("in the mask, {}", error.what()));
  }
}

View StoredMask::read(const Region& region) {
  if (source_->depth().bits == 8) return source_->read(region, 3);
  const StoredPixels whole = source_->read_stored();
  std::uint8_t* const pixels = narrowed_.room_for(area(whole.size));
  for (std::ptrdiff_t i = 0; i < area(whole.size); ++i) {
    const unsigned value = whole.at(i, 0);
    if (value > ignored_class && value != UINT16_MAX)
      throw DataError(fmt::format("the mask has the value {}, and classes end at 254", value));
    pixels[i] = static_cast<std::uint8_t>(value);
  }
  return View::dense(pixels, whole.size, 1).crop(region);
}

MaskSource::MaskSource(const MaskReading& reading, std::int64_t max_pixels)
    : is_binary_(reading.is_binary),
      stored_(max_pixels, reading.is_binary || !reading.colours.empty()) {
  for (const std::uint32_t colour : reading.colours) classes_.emplace(colour, classes_.size());
  if (!classes_.empty()) classes_.emplace(0xFFFFFFU, ignored_class);
}

std::uint8_t MaskSource::class_of(std::uint32_t colour) const {
  if (is_binary_) return (colour & 0x808080U) != 0 ? 1 : 0;
  const auto level = static_cast<std::uint8_t>(colour);
  const bool is_grey = colour == level * 0x010101U;
  if (classes_.empty() && is_grey) return level;
  if (const auto found = classes_.find(colour); found != classes_.end()) return found->second;
  throw DataError(fmt::format(
      "the mask has the {}, which is no class's. --mask_values says how to read masks: indices, "
      "binary, or each class's value.",
      is_grey ? fmt::format("value {}", level) : fmt::format("colour #{:06x}", colour)));
}

View MaskSource::read(const Region& region, int /*channels*/) {
  if (stored_.is_lossy() && !is_binary_) {
    throw DataError(
        "the mask is a JPEG, which blurs its classes. Save it as a PNG, or if it has only two, "
        "pass --mask_values=binary.");
  }
  const View stored = stored_.read(region);
  if (stored.channels == 1 && !is_binary_ && classes_.empty()) return stored;
  std::uint8_t* const pixels = pixels_.room_for(area(region.size));
  std::uint8_t* out = pixels;
  std::uint32_t last = UINT32_MAX;
  std::uint8_t last_class = 0;
  for (int y = 0; y < region.size.height; ++y) {
    for (int x = 0; x < region.size.width; ++x) {
      if (const std::uint32_t colour = colour_at(stored, y, x); colour != last)
        last_class = class_of(last = colour);
      *out++ = last_class;
    }
  }
  return View::dense(pixels, region.size, 1);
}

View ShapeSource::read(const Region& region, int /*channels*/) {
  std::uint8_t* const pixels = pixels_.room_for(area(region.size));
  std::fill_n(pixels, area(region.size), 0);
  for (const auto& [shape, value] : shapes_) {
    if (shape.empty())
      throw DataError("an object has a box and no outline, so no mask can be made of it");
    stoker::detail::is_outline(shape) ? paint_outline(shape, value, region, pixels)
                                      : paint_file(shape, value, region, pixels);
  }
  return View::dense(pixels, region.size, 1);
}

void ShapeSource::paint_outline(std::string_view outline, std::uint8_t value, const Region& region,
                                std::uint8_t* pixels) {
  stoker::detail::trace_outline(outline, size_.height, size_.width, runs_);
  const std::int64_t height = size_.height;
  const std::int64_t width = region.size.width;
  for (const auto [begin, end] : runs_) {
    for (std::int64_t x = std::max<std::int64_t>(begin / height, region.left);
         x < region.left + width && x * height < end; ++x) {
      const std::int64_t first = (x * height) + region.top;
      for (std::int64_t y = std::max<std::int64_t>(begin - first, 0);
           y < std::min<std::int64_t>(end - first, region.size.height); ++y)
        paint(pixels[(y * width) + x - region.left], value);
    }
  }
}

void ShapeSource::paint_file(std::string_view file, std::uint8_t value, const Region& region,
                             std::uint8_t* pixels) {
  check_mask_size(stored_.open({std::as_bytes(std::span(file))}), size_);
  const View shape = stored_.read(region);
  const std::uint32_t counted_bits = stored_.is_lossy() ? 0x808080U : UINT32_MAX;
  for (int y = 0; y < region.size.height; ++y) {
    for (int x = 0; x < region.size.width; ++x, ++pixels) {
      if ((colour_at(shape, y, x) & counted_bits) != 0) paint(*pixels, value);
    }
  }
}

void check_mask_size(Size mask, Size image) {
  if (mask == image) return;
  throw DataError(fmt::format("the mask has another size than its image: {} x {} against {} x {}",
                              mask.width, mask.height, image.width, image.height));
}

}  // namespace stoker::image::detail
