#include "stoker/pipeline/formats/annotations/usual_fields.h"

#include <algorithm>
#include <array>
#include <initializer_list>
#include <string>

#include "stoker/pipeline/io/text.h"

namespace stoker::detail {
namespace {

using Endings = std::initializer_list<std::string_view>;

// "objects." for "objects.bbox".
std::string_view group_of(std::string_view name) {
  return name.substr(0, name.find_last_of("./") + 1);
}

bool is_list(const Field& field) {
  return field.shape.size() > (field.dtype == DType::string ? 1U : 0U);
}

bool is_list_of_numbers(const Field& field) {
  return field.dtype != DType::string && is_list(field);
}

// The first of the endings that a suitable field has, as the last part of its name.
template <class Suits>
std::string field_ending_in(const Schema& fields, Endings endings, const Suits& suits) {
  for (const std::string_view ending : endings) {
    for (const Field& field : fields) {
      if (lower_case(field.name).substr(group_of(field.name).size()) == ending && suits(field))
        return field.name;
    }
  }
  return "";
}

// TensorFlow's Object Detection API has a feature for each number.
void add_detection_api(const Schema& fields, Annotations& found) {
  const auto own = [&](std::string_view name) {
    const std::string whole = "image/object/" + std::string(name);
    return find_field(fields, whole) != nullptr ? whole : "";
  };
  found.boxes = {own("bbox/xmin"), own("bbox/ymin"), own("bbox/xmax"), own("bbox/ymax")};
  if (std::ranges::count(found.boxes, "") > 0) {
    found.boxes.clear();
    return;
  }
  found.box_format = BoxFormat::xyxy;
  found.are_shares = true;
  found.classes = own(own("class/label").empty() ? "bbox/label" : "class/label");
  found.crowd = own("is_crowd");
  found.difficult = own("difficult");
  found.instance_masks = own("mask");
  found.keypoints = {own("keypoint/x"), own("keypoint/y"), own("keypoint/visibility")};
  std::erase(found.keypoints, "");
  if (found.keypoints.size() < 2) found.keypoints.clear();
}

void add_objects(const Schema& fields, const std::string& boxes, Annotations& found) {
  const auto is_beside = [&](const Field& field) {
    return group_of(field.name) == group_of(boxes);
  };
  const auto is_list_beside = [&](const Field& field) {
    return is_beside(field) && is_list(field);
  };
  found.boxes = {boxes};
  found.classes = field_ending_in(fields,
                                  {"classes", "labels", "category_id", "category", "categories",
                                   "label", "class", "class_id", "class_labels", "cls"},
                                  is_list_beside);
  found.crowd = field_ending_in(fields, {"crowd", "iscrowd", "is_crowd"}, is_beside);
  found.difficult = field_ending_in(fields, {"difficult", "is_difficult"}, is_beside);
  found.instance_masks = field_ending_in(
      fields, {"instance_masks", "masks"},
      [&](const Field& field) { return is_list_beside(field) && field.dtype == DType::string; });
}

}  // namespace

Annotations usual_annotations(const Schema& fields, const TargetList& named) {
  const auto chosen = [&](std::string_view target, const std::string& usual) {
    const auto given = named.find(target);
    if (given == named.end() || given->second.empty()) return usual;
    return fields[index_of(fields, given->second)].name;
  };
  Annotations found;
  const std::string boxes = chosen(
      "boxes", field_ending_in(fields, {"boxes", "bboxes", "bbox", "box"}, is_list_of_numbers));
  boxes.empty() ? add_detection_api(fields, found) : add_objects(fields, boxes, found);
  const std::string points =
      chosen("keypoints", field_ending_in(fields, {"keypoints"}, is_list_of_numbers));
  if (!points.empty()) found.keypoints = {points};
  found.mask = chosen("mask", "");
  found.classes = chosen("classes", found.classes);
  found.crowd = chosen("crowd", found.crowd);
  found.instance_masks = chosen("instance_masks", found.instance_masks);

  const auto is_text = [](const Field& field) { return field.dtype == DType::string; };
  const auto is_one = [](const Field& field) { return !is_list(field); };
  const auto is_one_whole = [](const Field& field) {
    return field.shape.empty() && kind_of(field.dtype) != DTypeKind::floating;
  };
  found.caption = chosen(
      "caption",
      field_ending_in(fields, {"txt", "caption", "captions", "text"}, [&](const Field& field) {
        return is_text(field) && field.name.find("class/") == std::string::npos;
      }));
  found.image_id = field_ending_in(fields, {"image_id", "source_id"}, is_one);
  found.height = field_ending_in(fields, {"height"}, is_one_whole);
  found.width = field_ending_in(fields, {"width"}, is_one_whole);
  return found;
}

bool has_mask_name(std::string_view field) {
  constexpr auto marks =
      std::to_array<std::string_view>({"mask", "seg", "annot", "label", "trimap"});
  const std::string lower = lower_case(field);
  return std::ranges::any_of(
      marks, [&](std::string_view mark) { return lower.find(mark) != std::string::npos; });
}

}  // namespace stoker::detail
