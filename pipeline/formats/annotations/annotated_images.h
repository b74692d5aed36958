#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "stoker/pipeline/core/catalog.h"

namespace stoker::detail {

struct AnnotatedObject {
  std::int64_t label = 0;
  /// Left, top, right and bottom.
  std::array<float, 4> box{};
  bool is_crowd = false;
  bool is_difficult = false;
  /// See outline.h. Empty if it has none.
  std::string outline;
  /// x, y and a visibility for each joint. Empty if it has none.
  std::vector<float> keypoints;
};

struct AnnotatedImage {
  /// Its size is 0 if it is missing.
  DataFile image;
  DataFile mask;
  std::int64_t id = 0;
  /// As the annotations state them, or 0.
  std::array<std::int64_t, 2> size{};
  std::vector<AnnotatedObject> objects;
  std::vector<std::string> captions;
  /// Why it is a bad record, if it is one.
  std::string problem;
};

/// What a layout has found on disk.
struct AnnotatedImages {
  std::string format;
  std::vector<AnnotatedImage> images;
  std::vector<std::string> class_names;
  /// Without the names of fields.
  Annotations annotations;
  /// These fields are there in every split, whether or not an image of this one has them.
  bool has_masks = false;
  bool has_boxes = false;
  bool has_crowds = false;
  bool has_difficulty = false;
  bool has_captions = false;
};

std::shared_ptr<const Catalog> open_annotated_images(AnnotatedImages all, const Limits& limits);

}  // namespace stoker::detail
