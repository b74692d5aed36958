#include "stoker/pipeline/layout/annotated/coco_annotations.h"

#include <cmath>
#include <utility>

#include <fmt/format.h>

#include "stoker/pipeline/formats/annotations/outline.h"
#include "stoker/pipeline/io/text.h"
#include "stoker/runtime/state/state.h"

namespace stoker::detail {
namespace {

std::array<float, 4> corners_of(const std::vector<double>& bbox) {
  if (bbox.size() != 4) throw DataError("a bbox should have four numbers");
  return {static_cast<float>(bbox[0]), static_cast<float>(bbox[1]),
          static_cast<float>(bbox[0] + bbox[2]), static_cast<float>(bbox[1] + bbox[3])};
}

class AnnotationParser {
 public:
  void read(CocoValue annotation, CocoAnnotation& parsed) {
    AnnotatedObject object{.box = {NAN}};
    bool has_class = false;
    for (const auto [key, value] : simdjson::dom::object(annotation)) {
      if (value.is_null()) continue;
      parsed.has_bbox |= key == "bbox";
      if (key == "segmentation") {
        object.outline = outline_of(value);
      } else if (key == "bbox" && !numbers_of(value).empty()) {
        object.box = corners_of(numbers_);
      } else if (key == "category_id") {
        object.label = json_id(value);
        has_class = true;
      } else if (key == "iscrowd") {
        object.is_crowd = json_number(value) != 0;
      } else if (key == "keypoints") {
        if (numbers_of(value).size() % 3 != 0)
          throw DataError("key points should have three numbers each");
        for (const double number : numbers_) object.keypoints.push_back(static_cast<float>(number));
      } else if (key == "caption") {
        parsed.caption.emplace(trim(std::string_view(value)));
      }
    }
    if (has_class) parsed.object = std::move(object);
    if (!has_class && !parsed.caption) throw DataError("it has no category_id");
  }

 private:
  const std::vector<double>& numbers_of(CocoValue list) {
    numbers_.clear();
    for (const CocoValue value : simdjson::dom::array(list))
      numbers_.push_back(value.is_double() ? value.get_double().value_unsafe()
                                           : json_number(value));
    return numbers_;
  }

  std::string outline_of(CocoValue shape) {
    if (shape.is_object()) {
      const CocoValue counts = shape["counts"];
      if (counts.is_string()) return outline_of_runs(std::string_view(counts));
      std::vector<std::int64_t> lengths;
      for (const CocoValue length : simdjson::dom::array(counts))
        lengths.push_back(static_cast<std::int64_t>(json_number(length)));
      return outline_of_runs(lengths);
    }
    outline_.clear();
    for (const CocoValue polygon : simdjson::dom::array(shape)) {
      add_polygon(numbers_of(polygon.is_array() ? polygon : shape), outline_);
      if (!polygon.is_array()) break;
    }
    return outline_;
  }

  std::vector<double> numbers_;
  std::string outline_;
};

}  // namespace

double json_number(CocoValue value) {
  if (value.is_bool()) return value.get_bool().value() ? 1 : 0;
  const auto number = value.is_string() ? number_in<double>(trim(std::string_view(value)))
                                        : std::optional(value.get_double().value());
  if (number && std::abs(*number) < 1e15) return *number;
  throw DataError(fmt::format("{:.40} is no number", simdjson::minify(value)));
}

std::int64_t json_id(CocoValue value) {
  if (value.is_int64()) return value.get_int64().value();
  if (!value.is_string()) return static_cast<std::int64_t>(json_number(value));
  const std::string_view text = value;
  return number_in<std::int64_t>(text).value_or(-1 -
                                                static_cast<std::int64_t>(stable_hash(text) >> 1U));
}

CocoAnnotations parse_coco_annotations(const std::string& list) {
  CocoAnnotations some;
  simdjson::dom::parser json;
  AnnotationParser parser;
  try {
    for (const CocoValue annotation : simdjson::dom::array(json.parse(list))) {
      CocoAnnotation& parsed = some.all.emplace_back();
      parsed.image_id = json_id(annotation["image_id"]);
      try {
        parser.read(annotation, parsed);
      } catch (const DataError& error) {
        parsed.problem = error.what();
      } catch (const simdjson::simdjson_error& error) {
        parsed.problem = error.what();
      }
    }
  } catch (const std::exception&) {
    some.failure = std::current_exception();
  }
  return some;
}

}  // namespace stoker::detail
