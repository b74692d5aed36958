// Samples with their targets drawn on them. The declaration is in image/preview.h.

#include <algorithm>
#include <array>
#include <cmath>
#include <string>

#include "stoker/pipeline/core/numbers.h"
#include "stoker/pipeline/image/drawing/lettering.h"
#include "stoker/pipeline/image/preview.h"

namespace stoker::image {
namespace {

using stoker::detail::Numbers;

constexpr Colour paper{255, 255, 255};
constexpr Colour ink{0, 0, 0};

// Neighbouring classes get hues that are far apart.
Colour colour_of_class(std::int64_t label) {
  const double hue =
      std::fmod(0.618 * static_cast<double>(std::max<std::int64_t>(label, 0)), 1) * 6;
  Colour colour{};
  for (std::size_t c = 0; c < colour.size(); ++c) {
    const double away = std::abs(std::fmod(hue + 6 - (2.0 * static_cast<double>(c)), 6) - 3);
    colour[c] = static_cast<std::uint8_t>(64 + (191 * std::clamp(away - 1, 0.0, 1.0)));
  }
  return colour;
}

// One sample's RGB pixels, with a strip for words below its image.
class Sheet {
 public:
  Sheet(std::uint8_t* pixels, Size whole, int scale)
      : pixels_(pixels), whole_(whole), scale_(scale) {}

  static int scale_for(Size image) {
    return std::clamp(std::min(image.height, image.width) / 112, 1, 2);
  }
  static int line_height(int scale) { return (detail::letter_height + 2) * scale; }

  void blend(int y, int x, const Colour& colour, int percent = 100) {
    if (y < 0 || x < 0 || y >= whole_.height || x >= whole_.width) return;
    std::uint8_t* const pixel = pixels_ + (3 * ((std::ptrdiff_t{y} * whole_.width) + x));
    for (std::size_t c = 0; c < 3; ++c)
      pixel[c] =
          static_cast<std::uint8_t>(((pixel[c] * (100 - percent)) + (colour[c] * percent)) / 100);
  }

  void fill(int top, int left, int height, int width, const Colour& colour) {
    for (int y = top; y < top + height; ++y) {
      for (int x = left; x < left + width; ++x) blend(y, x, colour);
    }
  }

  void write(std::string_view text, int top, int left, const Colour& ground) {
    const int advance = (detail::letter_width + 1) * scale_;
    text = text.substr(0, whole_.width / advance);
    fill(top, left, line_height(scale_), (static_cast<int>(text.size()) * advance) + scale_,
         ground);
    for (const char letter : text) {
      for (int i = 0; i < detail::letter_height * detail::letter_width; ++i) {
        const int y = i / detail::letter_width;
        const int x = i % detail::letter_width;
        if (detail::is_inked(letter, y, x))
          fill(top + ((y + 1) * scale_), left + ((x + 1) * scale_), scale_, scale_, ink);
      }
      left += advance;
    }
  }

  void draw_box(const std::array<int, 4>& box, std::string_view name, const Colour& colour) {
    const auto [left, top, right, bottom] = box;
    for (const int y : {top, bottom - scale_}) fill(y, left, scale_, right - left, colour);
    for (const int x : {left, right - scale_}) fill(top, x, bottom - top, scale_, colour);
    write(name, std::max(top - line_height(scale_), 0), left, colour);
  }

  void draw_point(int y, int x, const Colour& colour) {
    fill(y - scale_ - 1, x - scale_ - 1, (2 * scale_) + 3, (2 * scale_) + 3, ink);
    fill(y - scale_, x - scale_, (2 * scale_) + 1, (2 * scale_) + 1, colour);
  }

  int pixel_at(double place) const {
    return std::isfinite(place) ? static_cast<int>(std::clamp<double>(
                                      std::round(place), -8, std::max(whole_.height, whole_.width)))
                                : 0;
  }

 private:
  std::uint8_t* pixels_;
  Size whole_;
  int scale_;
};

// Draws the targets of a batch's rows. A field that has not the usual shape is left out.
class TargetDrawer {
 public:
  TargetDrawer(const Batch& batch, std::span<const std::string> names, Size image)
      : batch_(&batch), names_(names), image_(image) {}

  bool has_words() const {
    return field("label", {}) != nullptr || field("caption", {any}) != nullptr;
  }

  std::string words(std::size_t row) const {
    if (const Array* label = field("label", {}))
      return name_of(static_cast<std::int64_t>(Numbers(*label)[row]));
    const Array caption = (*batch_)["caption"].slice(row, row + 1);
    return std::string(caption.buffer().text().substr(0, caption.buffer().text().find('\0')));
  }

  void draw(std::size_t row, Sheet& sheet) const {
    if (const Array* mask = field("mask", {image_.height, image_.width})) {
      tint(Numbers(mask->slice(row, row + 1)), 0, sheet, [](double value) {
        return value == 255 ? paper : colour_of_class(static_cast<std::int64_t>(value) - 1);
      });
    }
    const Array* boxes = field("boxes", {any, 4});
    const std::int64_t objects = boxes != nullptr ? boxes->shape()[1] : 0;
    const Array* shapes = field("instance_masks", {objects, image_.height, image_.width});
    for (std::int64_t object = 0; shapes != nullptr && object < objects; ++object) {
      tint(Numbers(shapes->slice(row, row + 1)), object, sheet,
           [&](double /*value*/) { return colour_of_class(class_of(row, object, objects)); });
    }
    for (std::int64_t object = 0; object < objects; ++object) {
      std::array<int, 4> box{};
      for (std::size_t i = 0; i < box.size(); ++i)
        box[i] = sheet.pixel_at(Numbers(*boxes)[(4 * ((row * objects) + object)) + i]);
      const std::int64_t label = class_of(row, object, objects);
      if (box[2] > box[0] || box[3] > box[1])
        sheet.draw_box(box, name_of(label), colour_of_class(label));
    }
    const Array* points = field("keypoints", {any, any, 3});
    if (points == nullptr) return;
    const Numbers numbers(points->slice(row, row + 1));
    for (std::size_t at = 0; at < numbers.size(); at += 3) {
      const auto joint = static_cast<std::int64_t>(at / 3) % points->shape()[2];
      if (numbers[at + 2] > 0)
        sheet.draw_point(sheet.pixel_at(numbers[at + 1]), sheet.pixel_at(numbers[at]),
                         colour_of_class(joint));
    }
  }

 private:
  static constexpr std::int64_t any = -1;

  const Array* field(std::string_view name, const Shape& shape) const {
    if (!batch_->contains(name)) return nullptr;
    const Array& array = (*batch_)[name];
    const auto fits = [](std::int64_t own, std::int64_t wanted) {
      return wanted == any || own == wanted;
    };
    const bool suits = (array.dtype() == DType::string) == (name == "caption") &&
                       std::ranges::equal(std::span(array.shape()).subspan(1), shape, fits);
    return suits ? &array : nullptr;
  }

  std::int64_t class_of(std::size_t row, std::int64_t object, std::int64_t objects) const {
    const Array* classes = field("classes", {objects});
    return classes == nullptr
               ? 0
               : static_cast<std::int64_t>(Numbers(*classes)[(row * objects) + object]);
  }

  std::string name_of(std::int64_t label) const {
    return label >= 0 && label < std::ssize(names_) ? names_[label] : std::to_string(label);
  }

  template <class ColourOf>
  void tint(const Numbers& planes, std::int64_t plane, Sheet& sheet,
            const ColourOf& colour_of) const {
    std::size_t at = plane * image_.height * image_.width;
    for (int y = 0; y < image_.height; ++y) {
      for (int x = 0; x < image_.width; ++x) {
        if (const double value = planes[at++]; value != 0) sheet.blend(y, x, colour_of(value), 50);
      }
    }
  }

  const Batch* batch_;
  std::span<const std::string> names_;
  Size image_;
};

}  // namespace

Array draw_samples(const Batch& batch, std::span<const std::string> class_names,
                   std::string_view field) {
  const Array& images = batch[field];
  const Shape& shape = images.shape();
  const auto counts_channels = [&](std::size_t axis) {
    return shape[axis] == 1 || shape[axis] == 3;
  };
  if (shape.size() != 4 || (!counts_channels(1) && !counts_channels(3)))
    throw ConfigError("the field " + std::string(field) + " has no images of 1 or 3 channels");
  const bool planar = counts_channels(1) && (shape[3] != 3 || images.dtype() != DType::uint8);
  const Size image{static_cast<int>(shape[planar ? 2 : 1]),
                   static_cast<int>(shape[planar ? 3 : 2])};
  const TargetDrawer targets(batch, class_names, image);
  const int scale = Sheet::scale_for(image);
  const Size whole{image.height + (targets.has_words() ? Sheet::line_height(scale) : 0),
                   image.width};
  const Shape drawn_shape{shape[0], whole.height, whole.width, 3};
  const Array drawn(DType::uint8, drawn_shape, Buffer(stoker::detail::element_count(drawn_shape)));
  std::ranges::fill(drawn.as<std::uint8_t>(), 255);
  for (std::size_t row = 0; row < batch.size(); ++row) {
    std::uint8_t* const pixels = drawn.slice(row, row + 1).as<std::uint8_t>().data();
    detail::draw_image(images.slice(row, row + 1),
                       planar ? Layout::channels_first : Layout::channels_last, pixels);
    Sheet sheet(pixels, whole, scale);
    targets.draw(row, sheet);
    if (targets.has_words()) sheet.write(targets.words(row), image.height, 0, paper);
  }
  return drawn;
}

}  // namespace stoker::image
