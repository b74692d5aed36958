#include "stoker/pipeline/image/detail/objects.h"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "stoker/runtime/error.h"

namespace stoker::image::detail {

Box bounds_of(const Box& box, const Matrix& move) noexcept {
  Box bounds{HUGE_VAL, HUGE_VAL, -HUGE_VAL, -HUGE_VAL};
  for (const double x : {box.left, box.right}) {
    for (const double y : {box.top, box.bottom}) {
      const Point corner = move({x, y});
      bounds = {std::min(bounds.left, corner.x), std::min(bounds.top, corner.y),
                std::max(bounds.right, corner.x), std::max(bounds.bottom, corner.y)};
    }
  }
  return bounds;
}

void Objects::move_tile(std::size_t tile, const Matrix& move, Size size) {
  if (tile == 0) moved_ = moved_.then(move);
  const double width = size.width;
  const double height = size.height;
  for (Object& object : all_) {
    if (object.tile != tile) continue;
    const Box whole = bounds_of(object.box, move);
    object.box = {std::clamp(whole.left, 0.0, width), std::clamp(whole.top, 0.0, height),
                  std::clamp(whole.right, 0.0, width), std::clamp(whole.bottom, 0.0, height)};
    object.is_cut |= object.box != whole;
    const bool has_area = object.box.width() > 0 && object.box.height() > 0;
    object.is_gone |= object.has_box && !has_area;
    for (Keypoint& point : object.keypoints) {
      point.place = move(point.place);
      // A mirror takes a point in the last pixel to just before the first.
      const auto [x, y] = point.place;
      const bool is_inside = x >= -1 && x <= width && y >= -1 && y <= height;
      if (!is_inside) point.visibility = 0;
    }
  }
}

void Objects::mirror(Size size, bool is_vertical) {
  move(is_vertical ? Matrix{{1, 0, 0, 0, -1, 1.0 * size.height, 0, 0, 1}}
                   : Matrix{{-1, 0, 1.0 * size.width, 0, 1, 0, 0, 0, 1}},
       size);
  for (Object& object : all_) {
    if (object.keypoints.empty()) continue;
    if (object.keypoints.size() != mirrored_joints_.size()) {
      throw DataError(fmt::format("an object has {} key points, and flip_joints has {}",
                                  object.keypoints.size(), mirrored_joints_.size()));
    }
    const std::vector<Keypoint> before = object.keypoints;
    for (std::size_t joint = 0; joint < before.size(); ++joint) {
      Keypoint& point = object.keypoints[joint] = before[mirrored_joints_[joint]];
      (is_vertical ? point.place.y : point.place.x) -= 1;  // torchvision counts them in pixels.
    }
  }
}

void Objects::finish() {
  std::erase_if(all_, [](const Object& object) {
    const bool is_sliver = object.is_cut && std::min(object.box.width(), object.box.height()) < 1;
    return object.is_gone || (object.has_box && is_sliver);
  });
  for (Object& object : all_) {
    for (Keypoint& point : object.keypoints) point = point.visibility > 0 ? point : Keypoint();
  }
}

}  // namespace stoker::image::detail
