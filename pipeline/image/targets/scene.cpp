#include "stoker/pipeline/image/targets/scene.h"

#include <cmath>
#include <span>

#include <fmt/format.h>

#include "stoker/runtime/error.h"

namespace stoker::image::detail {
namespace {

Box sound_box(const double* numbers, const Annotations& stored, Size image) {
  const Box box = stored_box(numbers, stored.box_format, stored.are_shares, image);
  const bool is_sound =
      box.width() >= 0 && box.height() >= 0 && std::isfinite(box.width() + box.height());
  if (is_sound && box.right >= 0 && box.bottom >= 0 && box.left <= image.width &&
      box.top <= image.height)
    return box;
  throw DataError(fmt::format(
      "the box from ({:g}, {:g}) to ({:g}, {:g}) {}", box.left, box.top, box.right, box.bottom,
      is_sound ? fmt::format("lies outside its image of {} x {}", image.width, image.height)
               : "ends before it begins"));
}

}  // namespace

Box stored_box(const double* numbers, BoxFormat format, bool are_shares, Size image) noexcept {
  const auto [a, b, c, d] = Box{numbers[0], numbers[1], numbers[2], numbers[3]};
  Box box{a, b, c, d};
  if (format == BoxFormat::xywh) box = {a, b, a + c, b + d};
  if (format == BoxFormat::cxcywh) box = {a - (c / 2), b - (d / 2), a + (c / 2), b + (d / 2)};
  if (format == BoxFormat::yxyx) box = {b, a, d, c};
  if (!are_shares) return box;
  return {box.left * image.width, box.top * image.height, box.right * image.width,
          box.bottom * image.height};
}

void add_objects(const Scene& scene, const Annotations& stored, Size image, std::size_t tile,
                 Objects& objects) {
  const std::size_t count = scene.objects();
  const std::size_t each = stored.has_visibility ? 3 : 2;
  const auto joints = static_cast<std::size_t>(stored.joints);
  if (scene.boxes.size() % 4 != 0)
    throw DataError(
        fmt::format("the boxes have {} numbers, and each needs four", scene.boxes.size()));
  if (!scene.keypoints.empty() && scene.keypoints.size() != count * joints * each) {
    throw DataError(
        fmt::format("the key points have {} numbers, and {} objects of {} joints need {}",
                    scene.keypoints.size(), count, joints, count * joints * each));
  }
  const Matrix to_pixels =
      stored.are_shares ? Matrix::scaling(image.width, image.height) : Matrix();
  for (std::size_t index = 0; index < count; ++index) {
    Objects::Object& object = objects.all().emplace_back();
    object = {.tile = tile, .index = index, .has_box = !scene.boxes.empty()};
    if (object.has_box) object.box = sound_box(&scene.boxes[4 * index], stored, image);
    for (std::size_t joint = 0; joint < joints && !scene.keypoints.empty(); ++joint) {
      const std::span point =
          std::span(scene.keypoints).subspan(((index * joints) + joint) * each, each);
      object.keypoints.push_back(
          {to_pixels({point[0], point[1]}), each == 3 ? static_cast<float>(point[2]) : 2});
    }
  }
  objects.move_tile(tile, {}, image);
}

}  // namespace stoker::image::detail
