#include "stoker/pipeline/formats/npy_images.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include <fmt/format.h>

#include "stoker/runtime/error.h"

namespace stoker::detail {
namespace {

// Smaller arrays of other numbers than bytes are more likely boards or features than pictures.
constexpr std::int64_t shortest_image_side = 8;
// Likewise numbers from 0 to 255 that never get this bright.
constexpr double dimmest_white = 32;

template <class Number>
Number load_number(const std::byte* at) {
  Number value{};
  std::memcpy(&value, at, sizeof(value));
  return value;
}

double half_to_double(std::uint16_t bits) {
  const int exponent = (bits >> 10U) & 31;
  const int fraction = bits & 1023;
  double size =
      exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(fraction + 1024, exponent - 25);
  if (exponent == 31) size = std::numeric_limits<double>::quiet_NaN();
  return (bits & 0x8000U) != 0 ? -size : size;
}

// Calls `take` with each value in turn, as a double.
template <class Take>
void for_each_number(DType dtype, std::span<const std::byte> values, Take take) {
  const auto each = [&]<class Number>(Number /*type*/, auto widen) {
    for (std::size_t at = 0; at + sizeof(Number) <= values.size(); at += sizeof(Number)) {
      take(widen(load_number<Number>(values.data() + at)));
    }
  };
  const auto cast = [](auto value) { return static_cast<double>(value); };
  if (dtype == DType::uint8) each(std::uint8_t(), cast);
  if (dtype == DType::int32) each(std::int32_t(), cast);
  if (dtype == DType::int64) each(std::int64_t(), cast);
  if (dtype == DType::float16) each(std::uint16_t(), half_to_double);
  if (dtype == DType::float32) each(float(), cast);
  if (dtype == DType::float64) each(double(), cast);
}

bool has_fractions(DType dtype) {
  return dtype == DType::float16 || dtype == DType::float32 || dtype == DType::float64;
}

double level_of(const PixelForm& form, double value) {
  return (value - form.low) * (255 / (form.high - form.low));
}

// It lets in the little by which a resize overshoots, and keeps out NaN.
bool is_level(double level) {
  return level > -0.5 && level < 255.5;
}

std::string describe_field(const Field& field) {
  std::string text = fmt::format("{} [N", to_string(field.dtype));
  for (const std::int64_t axis : field.shape) text += fmt::format(", {}", axis);
  return text + "]";
}

}  // namespace

Buffer PixelForm::to_pixels(std::span<const std::byte> row) const {
  Buffer pixels(element_count(shape));
  std::byte* const out = pixels.data();
  const std::size_t count = pixels.size();
  const std::size_t step = channels_first ? static_cast<std::size_t>(shape[2]) : 1;
  std::size_t at = 0;
  for_each_number(dtype, row, [&](double value) {
    const double level = level_of(*this, value);
    if (!is_level(level)) {
      throw DataError(fmt::format(
          "the image has the value {:g}, though the array was seen to hold pixels from {:g} to "
          "{:g}. Clip the values, or save them as uint8. --format=arrays gives them as they are.",
          value, low, high));
    }
    out[at] = static_cast<std::byte>(std::lrint(level));
    at += step;
    if (at >= count) at -= count - 1;  // To the first pixel of the next channel.
  });
  return pixels;
}

std::optional<PixelForm> pixel_form_of(const Field& row) {
  const auto is_channels = [](std::int64_t count) {
    return count == 1 || count == 3 || count == 4;
  };
  PixelForm form{row.dtype, row.shape};
  Shape& shape = form.shape;
  if (shape.size() == 2) shape.push_back(1);
  if (shape.size() != 3) return std::nullopt;
  form.channels_first = !is_channels(shape[2]);
  if (form.channels_first) shape = {shape[1], shape[2], shape[0]};
  const auto [shorter, longer] = std::minmax(shape[0], shape[1]);
  const bool too_small = !form.is_plain() && shorter < shortest_image_side;
  if (!is_channels(shape[2]) || longer >= 65536 || too_small) return std::nullopt;
  return form;
}

std::optional<PixelForm> with_range_of(PixelForm form, const Field& row,
                                       std::span<const std::byte> sample) {
  double least = 0;
  double most = 0;
  for_each_number(form.dtype, sample, [&](double value) {
    least = std::min(least, value);
    most = std::max(most, value);
  });
  if (has_fractions(form.dtype) && most < 1.002) {
    form.low = least < -0.002 ? -1 : 0;
    form.high = 1;
  } else if (most < dimmest_white) {
    return std::nullopt;
  }
  // Without an axis of channels, or with negative numbers, only values that were once bytes show
  // that these are pictures. NaN is left to be a bad record.
  const bool must_be_exact = row.shape.size() == 2 || form.low < 0;
  const double slack = form.dtype == DType::float16 ? 0.07 : 0.001;
  bool fits = true;
  for_each_number(form.dtype, sample, [&](double value) {
    const double level = level_of(form, value);
    const bool is_exact = std::abs(level - std::rint(level)) <= slack;
    fits = fits && (std::isnan(value) || (is_level(level) && (is_exact || !must_be_exact)));
  });
  return fits ? std::optional(form) : std::nullopt;
}

std::optional<std::vector<std::int64_t>> classes_in(const Field& label,
                                                    std::span<const std::byte> all) {
  const std::size_t width = element_count(label.shape);
  std::vector<std::int64_t> classes;
  if (width == 1 && label.dtype == DType::int64) {
    classes.resize(all.size() / sizeof(std::int64_t));
    std::ranges::copy(all, reinterpret_cast<std::byte*>(classes.data()));
    return classes;
  }
  bool sound = width == 1 || label.shape.size() == 1;
  std::size_t index = 0;
  for_each_number(label.dtype, all, [&](double value) {
    if (width == 1) {
      const bool is_class = value >= 0 && value <= INT32_MAX && value == std::rint(value);
      sound = sound && (is_class || !has_fractions(label.dtype));
      classes.push_back(sound ? static_cast<std::int64_t>(value) : 0);
    } else if (value != 0) {
      sound = sound && value == 1 && classes.size() == index / width;
      if (sound) classes.push_back(static_cast<std::int64_t>(index % width));
    }
    ++index;
  });
  return sound && classes.size() == index / width ? std::optional(classes) : std::nullopt;
}

std::string why_not_labelled_images(std::span<const Field> fields) {
  if (fields.empty() || fields[0].name != "array") {
    return "the array is a structured one. Save its images as x_train.npy and its labels as "
           "y_train.npy.";
  }
  const Field& images = fields[0];
  if (fields.size() == 1) {
    return fmt::format(
        "the array is {}, and has no labels. They go in a file beside it, as y_train.npy does with "
        "x_train.npy, or labels.npy with images.npy.",
        describe_field(images));
  }
  const Field& labels = fields[1];
  const std::string found = fmt::format("the array is {}, with labels of {}.",
                                        describe_field(images), describe_field(labels));
  if (!pixel_form_of(images)) {
    return fmt::format(
        "{} Images are [N, H, W], [N, H, W, C] or [N, C, H, W], with 1, 3 or 4 channels, and at "
        "least {} x {} unless they are uint8 with the channels last. Reshape it.",
        found, shortest_image_side, shortest_image_side);
  }
  std::string needs;
  if (images.dtype != DType::uint8) {
    needs = fmt::format(
        " The pixels must run from 0 to 255, from 0 to 1 or from -1 to 1{}: undo any other "
        "normalisation, and save them as uint8.",
        images.shape.size() == 2 ? ", in 256 steps" : "");
  }
  if (needs.empty() || has_fractions(labels.dtype) || element_count(labels.shape) > 1) {
    needs +=
        " Each label must be a whole number from 0, or a row with a single 1: argmax or "
        "numpy.unique(labels, return_inverse=True) gives such numbers.";
  }
  return found + needs;
}

}  // namespace stoker::detail
