#include "stoker/python/binding/picture.h"

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <nanobind/ndarray.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "stoker/pipeline/image/preview.h"
#include "stoker/pipeline/image/targets/scene_painter.h"
#include "stoker/python/binding/value.h"

namespace stoker::python {
namespace {

using PictureArray = nb::ndarray<const std::uint8_t, nb::c_contig, nb::device::cpu>;
using AnyArray = nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>;

// One axis is a file's bytes.
image::Pixels pixels_in(const PictureArray& array) {
  const auto bytes = std::as_bytes(std::span(array.data(), array.size()));
  if (array.ndim() != 3) return {bytes};
  const auto axis = [&](std::size_t i) {
    return static_cast<int>(std::min<std::size_t>(array.shape(i), INT32_MAX));
  };
  return {bytes, axis(0), axis(1), axis(2)};
}

// Makes an array for each field that is written.
class LooseRow final : public detail::RowMemory {
 public:
  std::span<std::byte> bytes(std::size_t number, DType dtype, GivenShape shape) override {
    const Buffer buffer(detail::element_count(*shape) * size_of(dtype));
    return arrays.at(number)
        .emplace(dtype, Shape(shape->begin(), shape->end()), buffer)
        .buffer()
        .span();
  }

  std::array<std::optional<Array>, 4> arrays;
};

nb::dict apply_recipe(const image::Recipe& recipe, const PictureArray& picture, std::uint64_t seed,
                      const std::optional<PictureArray>& mask,
                      const std::optional<std::vector<double>>& boxes,
                      std::vector<double> keypoints, std::array<std::int64_t, 2> joints,
                      const std::vector<std::int64_t>& flip_joints) {
  if (image::detail::mosaic_of(recipe) != nullptr)
    throw ConfigError("a Mosaic needs four images, which only a loader draws");
  const Annotations stored{.box_format = BoxFormat::xyxy,
                           .joints = joints[0],
                           .has_visibility = joints[1] == 3,
                           .flip_joints = flip_joints};
  detail::check_flip_joints(flip_joints);
  image::detail::check_objects_follow(recipe, stored, boxes.has_value(), stored.joints > 0);
  image::detail::Scene scene{.image = pixels_in(picture),
                             .boxes = boxes.value_or(std::vector<double>()),
                             .keypoints = std::move(keypoints)};
  if (mask) scene.masks.push_back(pixels_in(*mask));
  LooseRow memory;
  std::vector<std::size_t> kept;
  {
    const Unlocked unlocked;
    image::detail::ScenePainter painter(
        recipe, recipe.keeps_grey() && scene.image.channels == 1 ? 1 : 3, stored);
    const image::detail::Scene* const only = &scene;
    Random random{seed};
    painter.draw({&only, 1}, random);
    stoker::Row row(memory);
    painter.write_image(row, 0);
    if (mask) painter.write_mask(0, row, 1);
    if (boxes) painter.write_boxes(row, 2);
    if (stored.joints > 0) painter.write_keypoints(row, 3);
    for (const auto& object : painter.objects()) kept.push_back(object.index);
  }
  const nb::dict moved;
  for (std::size_t i = 0; const char* name : {"image", "mask", "boxes", "keypoints"}) {
    if (const std::optional<Array>& array = memory.arrays[i++]) moved[name] = to_numpy(*array);
  }
  moved["kept"] = kept;
  return moved;
}

nb::object draw_batch(const std::map<std::string, AnyArray>& fields, const nb::list& class_names) {
  Batch batch;
  for (const auto& [name, array] : fields) {
    const DType dtype = array.dtype() == nb::dtype<float>() ? DType::float32 : DType::uint8;
    batch.add(
        name,
        {dtype, Shape(array.shape_ptr(), array.shape_ptr() + array.ndim()),
         Buffer::copy_of(std::span(static_cast<const std::byte*>(array.data()), array.nbytes()))});
  }
  return to_numpy(image::draw_samples(batch, from_texts(class_names)));
}

}  // namespace

void bind_picture(nb::module_& module) {
  module.def("apply_recipe", apply_recipe, nb::arg(), nb::arg(), nb::arg(), nb::arg().none(),
             nb::arg().none(), nb::arg(), nb::arg(), nb::arg());
  module.def("draw_samples", draw_batch);
}

}  // namespace stoker::python
