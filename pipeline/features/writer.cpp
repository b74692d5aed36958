#include "stoker/pipeline/features/writer.h"

#include <algorithm>
#include <array>
#include <utility>

#include <fmt/format.h>

#include "stoker/pipeline/core/numbers.h"
#include "stoker/pipeline/core/padding.h"
#include "stoker/pipeline/image/detail/image_field.h"
#include "stoker/pipeline/io/text.h"
#include "stoker/runtime/error.h"

namespace stoker::detail {
namespace {

constexpr int feature_image_channels = 3;

// A few bytes can ask for many steps that are each padded to one long one.
void check_padded_size(const FeatureSpec& feature, std::span<const std::int64_t> shape,
                       std::size_t values) {
  constexpr std::size_t harmless = std::size_t{1} << 24U;
  if (element_count(shape) <= std::max(harmless, 64 * values)) return;
  throw DataError(fmt::format("the {} values of the feature '{}' would be padded to {}", values,
                              feature.wanted.name,
                              stoker::to_string(Shape(shape.begin(), shape.end()))));
}

}  // namespace

Schema fields_of(std::span<const FeatureSpec> features, const image::Recipe& recipe,
                 const DataInfo& data) {
  check_features_follow(features, recipe, data);
  Schema fields;
  for (const FeatureSpec& feature : features) {
    const Field& wanted = feature.wanted;
    Field field{wanted.name, feature.dtype, wanted.shape, wanted.role, wanted.pad, wanted.axes};
    if (feature.has_strings()) field.shape.push_back(Field::varies);
    if (feature.is_image()) {
      field = image::detail::image_field(recipe.output(feature_image_channels));
      field.name = wanted.name;
    }
    if (feature.target == FieldRole::mask)
      field = image::detail::mask_field(wanted.name, recipe.output(feature_image_channels));
    if (feature.target == FieldRole::boxes) field = image::detail::boxes_field(wanted.name);
    if (feature.target == FieldRole::keypoints)
      field = image::detail::keypoints_field(wanted.name, data.annotations.joints);
    fields.push_back(std::move(field));
    if (!feature.has_lengths) continue;
    fields.push_back({wanted.name + "_lengths", DType::int64,
                      feature.has_ragged_steps() ? Shape{Field::varies} : wanted.shape});
  }
  return fields;
}

FeatureWriter::FeatureWriter(std::vector<FeatureSpec> features, const image::Recipe& recipe,
                             const DataInfo& data)
    : values_(std::move(features), data), recipe_(&recipe) {
  if (std::ranges::any_of(values_.features(), &FeatureSpec::is_target))
    moved_.emplace(values_.features(), recipe, data);
}

void FeatureWriter::write(const Record& record, Row& row, Context& context) {
  const std::span<const Value> values = values_.read(record);
  if (moved_) moved_->draw(values, context.random());
  for (std::size_t i = 0, field = 0; i < values.size(); ++i) {
    const FeatureSpec& feature = values_.features()[i];
    if (moved_ && (feature.is_image() || feature.is_target())) {
      moved_->write(i, values[i], row, field);
    } else if (feature.is_image()) {
      write_image(values[i], row, field, context);
    } else if (feature.has_strings()) {
      write_strings(feature, moved_ ? moved_->kept(i, values[i]) : values[i], row, field);
    } else {
      write_numbers(feature, moved_ ? moved_->kept(i, values[i]) : values[i], row, field);
    }
    field += feature.has_lengths ? 2 : 1;
  }
}

void FeatureWriter::write_numbers(const FeatureSpec& feature, const Value& value, Row& row,
                                  std::size_t field) {
  const std::string& name = feature.wanted.name;
  if (!feature.has_ragged_steps()) {
    convert_numbers(value.dtype, value.bytes, feature.dtype,
                    row.bytes(field, feature.dtype, value.shape), name);
    return;
  }
  check_padded_size(feature, value.shape, value.size());
  std::span<std::byte> out = row.bytes(field, feature.dtype, value.shape);
  fill_with(PadValue(feature.dtype, feature.wanted.pad).bytes(), out);
  std::span<const std::byte> rest = value.bytes;
  for (const std::int64_t length : value.steps) {
    const std::size_t stored = length * size_of(value.dtype);
    convert_numbers(value.dtype, rest.first(stored), feature.dtype, out, name);
    rest = rest.subspan(stored);
    out = out.subspan(value.shape[1] * size_of(feature.dtype));
  }
  std::ranges::copy(value.steps, row.field<std::int64_t>(field + 1, value.shape.first(1)).begin());
}

void FeatureWriter::write_strings(const FeatureSpec& feature, const Value& value, Row& row,
                                  std::size_t field) {
  if (feature.has_lengths) {
    std::ranges::transform(value.strings, row.field<std::int64_t>(field + 1, value.shape).begin(),
                           std::ranges::ssize);
  }
  std::size_t longest = 0;
  std::size_t total = 0;
  for (const std::string_view text : value.strings) {
    if (feature.dtype == DType::string && !is_utf8(text)) {
      throw DataError(fmt::format("the feature '{0}' is not UTF-8. Take it as {0}:bytes.",
                                  feature.wanted.name));
    }
    longest = std::max(longest, text.size());
    total += text.size();
  }
  shape_.assign(value.shape.begin(), value.shape.end());
  shape_.push_back(static_cast<std::int64_t>(longest));
  check_padded_size(feature, shape_, total);
  std::byte* out = row.bytes(field, feature.dtype, shape_).data();
  for (const std::string_view text : value.strings) {
    out = std::fill_n(std::ranges::copy(std::as_bytes(std::span(text)), out).out,
                      longest - text.size(), std::byte{0});
  }
}

void FeatureWriter::write_image(const Value& value, Row& row, std::size_t field, Context& context) {
  if (!preprocessor_) preprocessor_.emplace(*recipe_, feature_image_channels);
  // Each image of a sample draws the same numbers, so that those of one size are cropped alike.
  Random random = context.random();
  image::detail::write_image(*preprocessor_, recipe_->output(feature_image_channels),
                             image::detail::pixels_of(value), random, row, field);
}

}  // namespace stoker::detail
