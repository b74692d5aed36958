#include "stoker/pipeline/image/targets/scene_reader.h"

#include <algorithm>

#include <fmt/format.h>

#include "stoker/pipeline/core/numbers.h"
#include "stoker/pipeline/image/detail/image_field.h"
#include "stoker/pipeline/image/detail/view.h"
#include "stoker/pipeline/io/text.h"
#include "stoker/runtime/error.h"

namespace stoker::image::detail {
namespace {

template <class Number>
void convert_value(const Value& value, std::string_view field, std::vector<Number>& numbers) {
  if (!value.strings.empty())
    throw DataError(fmt::format("'{}' should have numbers, and has strings", field));
  if (std::ranges::count(value.nulls, 1) > 0)
    throw DataError(fmt::format("the list '{}' has a null in it", field));
  numbers.resize(value.size());
  if (numbers.empty()) return;
  stoker::detail::convert_numbers(value.dtype, value.bytes, dtype_of<Number>(),
                                  std::as_writable_bytes(std::span(numbers)), field);
}

}  // namespace

void read_numbers(const Value& value, std::string_view field, std::vector<double>& numbers) {
  convert_value(value, field, numbers);
}

SceneReader::SceneReader(const DataInfo& data, const Targets& targets)
    : data_(&data), wanted_{data.wanted(FieldRole::image)} {
  const Annotations& names = data.annotations;
  const bool paints = targets.mask && names.mask.empty();
  if (targets.mask) mask_ = want(names.mask, DType::string, FieldRole::image);
  if (targets.boxes || paints) {
    for (const std::string& name : names.boxes) boxes_.push_back(want(name, DType::float64));
    classes_ = want(names.classes, DType::int64);
    crowd_ = want(names.crowd, DType::int64);
    difficult_ = want(names.difficult, DType::int64);
  }
  if (targets.keypoints) {
    for (const std::string& name : names.keypoints)
      keypoints_.push_back(want(name, DType::float64));
  }
  if (targets.instance_masks || paints) shapes_ = want(names.instance_masks, DType::string);
  if (targets.caption) caption_ = want(names.caption, DType::string);
  if (!boxes_.empty() || !keypoints_.empty()) {
    height_ = want(names.height, DType::int64);
    width_ = want(names.width, DType::int64);
  }
  id_ = want(names.image_id, DType::int64);
  values_.resize(wanted_.size());
  reader_ = data.encoding->reader(data, wanted_);
}

// A field keeps the kind of type that it is stored in, since a tf.Example converts nothing.
std::size_t SceneReader::want(const std::string& name, DType dtype, FieldRole role) {
  if (name.empty()) return absent;
  const Field* stored = find_field(data_->fields, name);
  const bool is_loose = data_->encoding == Encoding::webdataset && dtype == DType::float64;
  wanted_.push_back({.name = name,
                     .dtype = stored == nullptr || is_loose ? dtype : stored->dtype,
                     .shape = {Field::varies},
                     .role = role,
                     .is_optional = true});
  return wanted_.size() - 1;
}

std::vector<std::string> SceneReader::fields() const {
  std::vector<std::string> names;
  names.reserve(wanted_.size());
  for (const Field& field : wanted_) names.push_back(field.name);
  return names;
}

const Value& SceneReader::required(std::size_t place, const Record& record) const {
  if (!values_[place].found) throw DataError(reader_->why_missing(record, wanted_[place]));
  return values_[place];
}

void SceneReader::read_interleaved(const std::vector<std::size_t>& places,
                                   std::vector<double>& numbers) {
  numbers.clear();
  for (std::size_t i = 0; i < places.size(); ++i) {
    convert_value(values_[places[i]], wanted_[places[i]].name, numbers_);
    if (i == 0) numbers.resize(numbers_.size() * places.size());
    if (numbers_.size() * places.size() != numbers.size())
      throw DataError(fmt::format("'{}' and '{}' differ in length", wanted_[places[0]].name,
                                  wanted_[places[i]].name));
    for (std::size_t k = 0; k < numbers_.size(); ++k)
      numbers[(k * places.size()) + i] = numbers_[k];
  }
}

void SceneReader::check_one_each(std::size_t place, std::size_t count) const {
  if (place == absent || count == scene_.objects()) return;
  throw DataError(fmt::format("'{}' has {} values for {} objects", wanted_[place].name, count,
                              scene_.objects()));
}

void SceneReader::read_whole(std::size_t place, std::vector<std::int64_t>& numbers) {
  convert_value(value(place), place == absent ? "" : wanted_[place].name, numbers);
  if (!numbers.empty()) check_one_each(place, numbers.size());
}

void SceneReader::read_classes() {
  const std::vector<std::string>& names = data_->class_names;
  scene_.classes.clear();
  for (const std::string_view name : value(classes_).strings) {
    scene_.classes.push_back(std::ranges::find(names, name) - names.begin());
    if (scene_.classes.back() == std::ssize(names))
      throw DataError(
          fmt::format("the class '{:.80}' is unknown. --labels_file can list the classes.", name));
  }
  if (scene_.classes.empty()) read_whole(classes_, scene_.classes);
  check_one_each(classes_, scene_.classes.size());
  // Beside a label, the names are those of the images' classes.
  const bool are_named = !names.empty() && !data_->has(FieldRole::label);
  for (const std::int64_t label : scene_.classes) {
    if (label < 0 || (are_named && label >= std::ssize(names)))
      throw DataError(fmt::format("the class {} is unknown", label));
  }
}

std::int64_t SceneReader::one_whole(std::size_t place, std::int64_t otherwise) {
  const Value& one = value(place);
  if (one.size() != 1) return otherwise;
  if (!one.strings.empty())
    return stoker::detail::number_in<std::int64_t>(one.strings[0]).value_or(otherwise);
  convert_value(one, wanted_[place].name, wholes_);
  return wholes_[0];
}

const Scene& SceneReader::read(const Record& record, std::int64_t id) {
  reader_->read(record, values_);
  scene_.image = pixels_of(required(0, record));
  scene_.masks.clear();
  if (mask_ != absent) scene_.masks.push_back(pixels_of(required(mask_, record)));
  read_interleaved(boxes_, scene_.boxes);
  read_interleaved(keypoints_, scene_.keypoints);
  if (!boxes_.empty() && scene_.boxes.empty() && !scene_.keypoints.empty())
    throw DataError("the record has key points and no boxes");
  read_classes();
  read_whole(crowd_, scene_.crowd);
  read_whole(difficult_, scene_.difficult);
  scene_.shapes.assign(value(shapes_).strings.begin(), value(shapes_).strings.end());
  check_one_each(shapes_, scene_.shapes.size());
  scene_.captions.assign(value(caption_).strings.begin(), value(caption_).strings.end());
  if (caption_ != absent && scene_.captions.empty())
    throw DataError(fmt::format("the image has no caption in '{}'", wanted_[caption_].name));
  const auto side = [&](std::size_t place) {
    return static_cast<int>(std::clamp<std::int64_t>(one_whole(place, 0), 0, max_side + 1));
  };
  scene_.stated_size = {side(height_), side(width_)};
  scene_.id = one_whole(id_, id);
  return scene_;
}

}  // namespace stoker::image::detail
