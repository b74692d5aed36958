#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "stoker/pipeline/core/annotations.h"
#include "stoker/pipeline/image/detail/objects.h"
#include "stoker/pipeline/image/preprocessor.h"

namespace stoker::image::detail {

/// One record's image, and what lies on it. It views the record.
struct Scene {
  /// Without boxes, all the key points are one object's.
  std::size_t objects() const noexcept {
    return !boxes.empty() || keypoints.empty() ? boxes.size() / 4 : 1;
  }

  Pixels image;
  /// As the annotations have it, if they do.
  Size stated_size;
  std::vector<Pixels> masks;
  /// As they are stored: four numbers for each object, and two or three for each of its joints.
  std::vector<double> boxes;
  std::vector<double> keypoints;
  /// Each has one for each object, or is empty.
  std::vector<std::int64_t> classes;
  std::vector<std::int64_t> crowd;
  std::vector<std::int64_t> difficult;
  std::vector<std::string_view> shapes;
  std::vector<std::string_view> captions;
  std::int64_t id = 0;
};

/// In pixels, and not cut to the image. `numbers` has four.
Box stored_box(const double* numbers, BoxFormat format, bool are_shares, Size image) noexcept;

/// Adds a scene's objects as they lie on its image. Throws DataError for one that cannot.
void add_objects(const Scene& scene, const Annotations& stored, Size image, std::size_t tile,
                 Objects& objects);

}  // namespace stoker::image::detail
