#pragma once

#include <cstdint>
#include <exception>
#include <optional>
#include <string>
#include <vector>

#include <simdjson.h>

#include "stoker/pipeline/formats/annotations/annotated_images.h"

namespace stoker::detail {

using CocoValue = simdjson::dom::element;

/// Both take a number in quotes too. An id that is no number is a negative hash. They throw
/// DataError or simdjson's error.
double json_number(CocoValue value);
std::int64_t json_id(CocoValue value);

struct CocoAnnotation {
  std::int64_t image_id = 0;
  /// Its label is still the category's id, and its box begins with NaN if it has none.
  std::optional<AnnotatedObject> object;
  std::optional<std::string> caption;
  /// Why it cannot be read, which makes its image a bad record.
  std::string problem;
  bool has_bbox = false;
};

struct CocoAnnotations {
  std::vector<CocoAnnotation> all;
  /// What cannot be laid to one image.
  std::exception_ptr failure;
};

/// Reads the JSON of a list of annotations. Any thread may call it.
CocoAnnotations parse_coco_annotations(const std::string& list);

}  // namespace stoker::detail
