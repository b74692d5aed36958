#include "stoker/pipeline/core/encoding.h"

#include <algorithm>
#include <cstring>
#include <functional>
#include <numeric>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "stoker/pipeline/core/numbers.h"
#include "stoker/pipeline/core/suggest.h"
#include "stoker/runtime/error.h"

namespace stoker {
namespace {

std::vector<std::string> candidates_for(FieldRole role, const DataInfo& data) {
  std::vector<std::string> names;
  for (const Field& field : data.fields) {
    if (field.role == role) names.push_back(field.name);
  }
  return names;
}

std::string chosen_field(FieldRole role, const std::string& named, const DataInfo& data) {
  if (named.empty()) {
    const std::vector<std::string> candidates = candidates_for(role, data);
    return candidates.size() == 1 && !data.encoding->knows(role, data) ? candidates[0] : "";
  }
  if (data.fields.empty() || find_field(data.fields, named) != nullptr) return named;
  std::vector<std::string> names;
  names.reserve(data.fields.size());
  for (const Field& field : data.fields) names.push_back(field.name);
  detail::throw_unknown_name(role == FieldRole::image ? "image_field" : "label_field", named,
                             names);
}

// A string's last axis is its length, and a value counts whole strings.
void check_count(const Field& field, const Value& value) {
  const bool are_strings = value.dtype == DType::string && !field.shape.empty();
  const auto axes = std::span(field.shape).first(field.shape.size() - (are_strings ? 1 : 0));
  const auto fixed = static_cast<std::size_t>(
      std::abs(std::reduce(axes.begin(), axes.end(), std::int64_t{1}, std::multiplies())));
  const bool varies = std::ranges::count(axes, Field::varies) > 0;
  if (varies && fixed != 0 ? value.size() % fixed == 0 : value.size() == fixed) return;
  throw DataError(fmt::format("the field {} has {} values", to_string(field), value.size()));
}

}  // namespace

std::string FieldReader::why_missing(const Record& /*record*/, const Field& field) const {
  return fmt::format("the field '{}' is missing.", field.name);
}

std::string RecordParser::why_no_labelled_images(const DataInfo& data) const {
  const FieldRole role = data.has(FieldRole::image) ? FieldRole::label : FieldRole::image;
  const std::string_view word = role == FieldRole::image ? "image" : "label";
  const std::vector<std::string> candidates = candidates_for(role, data);
  if (candidates.size() > 1) {
    return fmt::format("several fields could be the {0}. Choose one: --{0}_field={1}", word,
                       fmt::join(candidates, fmt::format(", or --{}_field=", word)));
  }
  if (data.fields.empty()) return "the data is no labelled images: its records have no fields";
  return fmt::format(
      "the data is no labelled images: no field looks like the {0}. It has {1}. Name one with "
      "--{0}_field, or take fields as they are with --features.",
      word, to_string(data.fields));
}

Schema RecordParser::default_fields(const DataInfo& data) const {
  return data.fields;
}

std::vector<FieldContent> RecordParser::contents(const Record& record, const DataInfo& data) const {
  const std::unique_ptr<FieldReader> fields = reader(data, data.fields);
  std::vector<Value> values(data.fields.size());
  fields->read(record, values);
  std::vector<FieldContent> all;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const Field& field = data.fields[i];
    const Value& value = values[i];
    if (!value.found) throw DataError(fields->why_missing(record, field));
    check_count(field, value);
    if (value.strings.size() != 1) {
      all.push_back({field.name, to_string(field.dtype), value.size()});
    } else if (field.role == FieldRole::image) {
      all.push_back({.name = field.name, .type = "image", .image = std::string(value.strings[0])});
    } else {
      all.push_back({field.name, "bytes", value.strings[0].size()});
    }
  }
  return all;
}

void RecordParser::relabel(Record& /*record*/, const DataInfo& data,
                           const std::function<std::int64_t(std::int64_t)>& /*change*/) const {
  throw ConfigError(fmt::format(
      "the labels of the format {} cannot be changed, so all its sources must name the same "
      "classes in the same order.",
      data.format));
}

bool DataInfo::has(FieldRole role) const {
  return !wanted(role).name.empty() || encoding->knows(role, *this);
}

Field DataInfo::wanted(FieldRole role) const {
  if (role == FieldRole::label) return {label_field, DType::int64, {}, role};
  return {image_field, DType::string, {Field::varies}, role};
}

void assign_roles(DataInfo& data, const std::string& image_field, const std::string& label_field) {
  if (data.encoding == nullptr) throw ConfigError("the data's encoding is null");
  data.encoding->describe(data);
  data.image_field = chosen_field(FieldRole::image, image_field, data);
  data.label_field = chosen_field(FieldRole::label, label_field, data);
}

std::int64_t label_in(const Value& value) {
  std::int64_t label = 0;
  if (value.dtype == DType::int64 && value.bytes.size() == sizeof(label)) {
    std::memcpy(&label, value.bytes.data(), sizeof(label));
    return label;
  }
  if (value.dtype == DType::string || value.size() != 1)
    throw DataError("the label should be one whole number");
  detail::convert_numbers(value.dtype, value.bytes, DType::int64,
                          std::as_writable_bytes(std::span(&label, 1)), "label");
  return label;
}

std::int64_t stored_label(const Record& record, const DataInfo& data) {
  if (data.encoding->has_label_beside()) return record.label;
  const Schema wanted{data.wanted(FieldRole::label)};
  const std::unique_ptr<FieldReader> reader = data.encoding->reader(data, wanted);
  Value value;
  reader->read(record, {&value, 1});
  if (!value.found) throw DataError(reader->why_missing(record, wanted[0]));
  return label_in(value);
}

}  // namespace stoker
