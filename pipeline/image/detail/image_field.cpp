#include "stoker/pipeline/image/detail/image_field.h"

#include <algorithm>
#include <array>
#include <cstdint>

#include "stoker/runtime/error.h"

namespace stoker::image::detail {

std::array<std::int64_t, 3> shape_of(const Output& output, std::int64_t height,
                                     std::int64_t width) {
  if (output.layout == Layout::channels_first) return {output.channels, height, width};
  return {height, width, output.channels};
}

Field image_field(const Output& output) {
  const auto axis = [](int length) { return length == 0 ? Field::varies : length; };
  const auto shape = shape_of(output, axis(output.height), axis(output.width));
  return {.name = "image",
          .dtype = output.dtype,
          .shape = {shape.begin(), shape.end()},
          .role = FieldRole::image,
          .axes = output.layout == Layout::channels_first ? "CHW" : "HWC"};
}

Output output_of(const Field& field) {
  if (field.shape.size() != 3 || (field.axes != "CHW" && field.axes != "HWC"))
    throw ConfigError("the field " + to_string(field) + " is no image with the axes CHW or HWC");
  const auto length = [&](char axis) {
    return static_cast<int>(std::max<std::int64_t>(field.shape[field.axes.find(axis)], 0));
  };
  return {field.dtype, field.axes == "CHW" ? Layout::channels_first : Layout::channels_last,
          length('C'), length('H'), length('W')};
}

void write_image(Preprocessor& preprocessor, const Output& output, const Pixels& image,
                 Random& random, Row& row, std::size_t number) {
  const Size size = image.channels == 0 ? preprocessor.plan(image.bytes, random)
                                        : preprocessor.plan(image, random);
  preprocessor.write(row.bytes(number, output.dtype, shape_of(output, size.height, size.width)));
}

}  // namespace stoker::image::detail
