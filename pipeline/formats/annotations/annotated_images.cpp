#include "stoker/pipeline/formats/annotations/annotated_images.h"

#include <algorithm>
#include <span>
#include <utility>

#include "stoker/pipeline/formats/image_folder.h"
#include "stoker/pipeline/formats/tables/row.h"

namespace stoker::detail {
namespace {

// Gives `all.annotations` the names of the fields that it returns.
Schema name_fields(AnnotatedImages& all) {
  Annotations& names = all.annotations;
  bool has_outlines = false;
  for (const AnnotatedImage& image : all.images) {
    for (const AnnotatedObject& object : image.objects) {
      has_outlines |= !object.outline.empty();
      names.joints = std::max(names.joints, std::ssize(object.keypoints) / 3);
    }
  }
  Schema fields;
  const auto add = [&](bool is_there, Field field) {
    return is_there ? fields.emplace_back(std::move(field)).name : "";
  };
  constexpr std::int64_t varies = Field::varies;
  names.image_id = add(true, {"image_id", DType::int64});
  names.height = add(all.has_boxes, {"height", DType::int64});
  names.width = add(all.has_boxes, {"width", DType::int64});
  if (all.has_boxes) names.boxes = {add(true, {"boxes", DType::float32, {varies, 4}})};
  names.classes = add(all.has_boxes, {"classes", DType::int64, {varies}});
  names.crowd = add(all.has_crowds, {"crowd", DType::uint8, {varies}});
  names.difficult = add(all.has_difficulty, {"difficult", DType::uint8, {varies}});
  if (names.joints > 0)
    names.keypoints = {add(true, {"keypoints", DType::float32, {varies, names.joints, 3}})};
  names.instance_masks = add(has_outlines, {"outlines", DType::string, {varies, varies}});
  names.caption =
      add(all.has_captions, {"caption", DType::string, {varies, varies}, FieldRole::text});
  names.mask = add(all.has_masks, {"mask", DType::string, {varies}, FieldRole::mask});
  add(true, {"image", DType::string, {varies}, FieldRole::image});
  names.box_format = BoxFormat::xyxy;
  return fields;
}

// Writes the cells of those fields that there are.
class AnnotationRows {
 public:
  AnnotationRows(const Schema& fields, std::int64_t joints) : fields_(&fields), joints_(joints) {}

  Buffer row_of(const AnnotatedImage& image) {
    add("image_id", std::vector{image.id});
    add("height", std::vector{image.size[0]});
    add("width", std::vector{image.size[1]});
    std::vector<float> boxes;
    std::vector<float> keypoints;
    std::vector<std::int64_t> classes;
    std::vector<std::uint8_t> crowd;
    std::vector<std::uint8_t> difficult;
    std::vector<std::string_view> outlines;
    for (const AnnotatedObject& object : image.objects) {
      boxes.insert(boxes.end(), object.box.begin(), object.box.end());
      classes.push_back(object.label);
      crowd.push_back(object.is_crowd ? 1 : 0);
      difficult.push_back(object.is_difficult ? 1 : 0);
      outlines.emplace_back(object.outline);
      keypoints.insert(keypoints.end(), object.keypoints.begin(), object.keypoints.end());
      keypoints.resize(classes.size() * joints_ * 3);
    }
    add("boxes", boxes);
    add("classes", classes);
    add("crowd", crowd);
    add("difficult", difficult);
    add("keypoints", keypoints);
    add_cell("outlines", {.strings = outlines}, outlines.size());
    const std::vector<std::string_view> captions(image.captions.begin(), image.captions.end());
    add_cell("caption", {.strings = captions}, captions.size());
    return row_.finish();
  }

 private:
  template <class T>
  void add(std::string_view name, const std::vector<T>& numbers) {
    add_cell(name, {.dtype = dtype_of<T>(), .numbers = std::as_bytes(std::span(numbers))},
             numbers.size());
  }

  // A list is stored flat, whatever its field's shape.
  void add_cell(std::string_view name, Cell cell, std::size_t count) {
    const Field* field = find_field(*fields_, name);
    if (field == nullptr) return;
    const auto length = static_cast<std::uint32_t>(count);
    cell.column = static_cast<std::uint32_t>(field - fields_->data());
    cell.rank = field->shape.empty() ? 0 : 1;
    cell.lengths = {&length, cell.rank};
    row_.add(cell);
  }

  const Schema* fields_;
  std::int64_t joints_;
  RowBuilder row_;
};

}  // namespace

std::shared_ptr<const Catalog> open_annotated_images(AnnotatedImages all, const Limits& limits) {
  ImageRows table{.fields = name_fields(all), .format = all.format, .annotations = all.annotations};
  AnnotationRows rows(table.fields, all.annotations.joints);
  std::vector<DataFile> files;
  files.reserve(all.images.size());
  for (AnnotatedImage& own : all.images) {
    AnnotatedImage image = std::move(own);  // Its objects are freed as the rows grow.
    table.rows.push_back(rows.row_of(image));
    table.problems.push_back(std::move(image.problem));
    if (all.has_masks) table.masks.push_back(std::move(image.mask));
    files.push_back(std::move(image.image));
  }
  std::vector<std::int64_t> labels(files.size());
  return open_images_of_table(std::move(files), std::move(labels), std::move(all.class_names),
                              std::move(table), limits);
}

}  // namespace stoker::detail
