#include "stoker/pipeline/features.h"

#include <algorithm>
#include <optional>
#include <utility>

#include <fmt/format.h>

#include "stoker/pipeline/features/measurable.h"
#include "stoker/pipeline/features/tar_members.h"
#include "stoker/pipeline/features/values.h"
#include "stoker/pipeline/image/detail/image_field.h"
#include "stoker/pipeline/io/text.h"
#include "stoker/runtime/error.h"

namespace stoker {
namespace {

using detail::FeatureSpec;

constexpr int feature_image_channels = 3;

// Padding hides where each of several strings, or each step of a ragged list, ends.
bool has_lengths(const FeatureSpec& feature) {
  return feature.is_ragged() ||
         (feature.type == FeatureSpec::Type::bytes && !feature.shape.empty());
}

// The endings of a tar's files are kept in lower case, and a user names them as the tar has them.
std::string stored_name(const FeatureSpec& feature, const DataInfo& data) {
  return data.encoding == Encoding::webdataset ? detail::lower_case(feature.name) : feature.name;
}

// In a tar, one kind of image stands for another, as where jpg and png are mixed.
std::optional<Feature> stand_in_for(const FeatureSpec& feature, const Example& sample,
                                    const DataInfo& data) {
  if (data.encoding != Encoding::webdataset || feature.fallback) return std::nullopt;
  std::optional<Feature> image = detail::image_in_place_of(stored_name(feature, data), sample);
  return image && detail::has_single_images(data) ? image : std::nullopt;
}

class FeatureWriter {
 public:
  FeatureWriter(std::span<const FeatureSpec> wanted, const image::Recipe& recipe,
                const DataInfo& data)
      : wanted_(wanted), recipe_(&recipe), data_(&data), found_(wanted.size()) {
    for (const FeatureSpec& feature : wanted) stored_names_.push_back(stored_name(feature, data));
    names_.assign(stored_names_.begin(), stored_names_.end());
  }

  void write(const Record& record, Row& row, Context& context) {
    const Example example(record.bytes.text());
    example.find(names_, found_);
    for (std::size_t i = 0, field = 0; i < wanted_.size(); ++i) {
      const FeatureSpec& feature = wanted_[i];
      if (!found_[i]) found_[i] = stand_in_for(feature, example, *data_);
      values_.read(feature, example, found_[i], data_->encoding);
      switch (feature.type) {
        case FeatureSpec::Type::int64:
          write_numbers(feature, values_.int64s, row, field);
          break;
        case FeatureSpec::Type::float32:
          write_numbers(feature, values_.floats, row, field);
          break;
        case FeatureSpec::Type::bytes:
          write_strings(feature, row, field);
          break;
        case FeatureSpec::Type::image:
          write_image(row, field, context);
      }
      field += has_lengths(feature) ? 2 : 1;
    }
  }

 private:
  // A few bytes can ask for many steps that are each padded to one long one.
  static void check_padding(const FeatureSpec& feature, const Shape& shape, std::size_t values) {
    constexpr std::size_t harmless = std::size_t{1} << 24U;
    if (detail::element_count(shape) <= std::max(harmless, 64 * values)) return;
    throw DataError(fmt::format("the {} values of the feature '{}' would be padded to {}", values,
                                feature.name, to_string(shape)));
  }

  template <class Number>
  void write_numbers(const FeatureSpec& feature, const std::vector<Number>& numbers, Row& row,
                     std::size_t field) {
    const Shape& shape = values_.shape;
    check_padding(feature, shape, numbers.size());
    const std::span<Number> out = row.field<Number>(field, shape);
    if (!feature.is_ragged()) {
      std::ranges::copy(numbers, out.begin());
      return;
    }
    std::ranges::fill(out, 0);
    auto from = numbers.begin();
    for (std::int64_t step = 0; step < shape[0]; from += values_.step_lengths[step++]) {
      std::copy_n(from, values_.step_lengths[step], out.begin() + step * shape[1]);
    }
    std::ranges::copy(values_.step_lengths,
                      row.field<std::int64_t>(field + 1, std::span(shape).first(1)).begin());
  }

  void write_strings(const FeatureSpec& feature, Row& row, std::size_t field) {
    const std::vector<std::string_view>& strings = values_.strings;
    if (has_lengths(feature)) {
      std::ranges::transform(strings, row.field<std::int64_t>(field + 1, values_.shape).begin(),
                             std::ranges::ssize);
    }
    std::size_t longest = 0;
    std::size_t total = 0;
    for (const std::string_view text : strings) {
      longest = std::max(longest, text.size());
      total += text.size();
    }
    values_.shape.push_back(static_cast<std::int64_t>(longest));
    check_padding(feature, values_.shape, total);
    std::uint8_t* out = row.field<std::uint8_t>(field, values_.shape).data();
    for (const std::string_view text : strings) {
      out = std::fill_n(std::ranges::copy(text, out).out, longest - text.size(), 0);
    }
  }

  void write_image(Row& row, std::size_t field, Context& context) {
    if (!preprocessor_) preprocessor_.emplace(*recipe_, feature_image_channels);
    // Each image of a sample draws the same numbers, so that those of one size are cropped alike.
    Random random = context.random();
    const image::Size size =
        preprocessor_->plan(std::as_bytes(std::span(values_.strings[0])), random);
    image::detail::write_image(*preprocessor_, recipe_->output(feature_image_channels), size, row,
                               field);
  }

  std::span<const FeatureSpec> wanted_;
  const image::Recipe* recipe_;
  const DataInfo* data_;
  std::vector<std::string> stored_names_;
  std::vector<std::string_view> names_;
  std::vector<std::optional<Feature>> found_;
  detail::FeatureValues values_;
  std::optional<image::Preprocessor> preprocessor_;
};

class Features final : public detail::Measurable {
 public:
  Features(std::vector<FeatureSpec> wanted, image::Recipe recipe)
      : wanted_(std::move(wanted)), recipe_(std::move(recipe)) {}

  std::vector<Field> fields(const DataInfo& data) const override {
    if (data.encoding != Encoding::example && data.encoding != Encoding::webdataset) {
      throw ConfigError(
          "features are for TFRecords and WebDataset tars, but the data's format is " +
          data.format);
    }
    std::vector<Field> fields;
    for (const FeatureSpec& feature : wanted_) {
      fields.push_back(field_of(feature));
      if (!has_lengths(feature)) continue;
      fields.push_back({feature.name + "_lengths", DType::int64,
                        feature.is_ragged() ? Shape{Field::varies} : feature.shape});
    }
    return fields;
  }

  RowWriter writer(const DataInfo& data) const override {
    return std::bind_front(&FeatureWriter::write,
                           std::make_shared<FeatureWriter>(wanted_, recipe_, data));
  }

  std::int64_t length(const Record& record, const DataInfo& data,
                      std::size_t field) const override {
    auto feature = wanted_.begin();
    for (std::size_t end = 0; (end += has_lengths(*feature) ? 2 : 1) <= field;) ++feature;
    if (feature->type == FeatureSpec::Type::image) {
      throw ConfigError("the image '" + feature->name + "' has no length to make buckets by");
    }
    const Example example(record.bytes.text());
    detail::FeatureValues values;
    const std::optional<Feature> found = example.find(stored_name(*feature, data));
    values.read(*feature, example, found ? found : stand_in_for(*feature, example, data),
                data.encoding);
    const auto axis = std::ranges::find(feature->shape, Field::varies);
    if (axis != feature->shape.end()) return values.shape[axis - feature->shape.begin()];
    return std::ssize(std::ranges::max(values.strings, {}, &std::string_view::size));
  }

 private:
  Field field_of(const FeatureSpec& feature) const {
    Field field{feature.name, DType::int64, feature.shape};
    if (feature.type == FeatureSpec::Type::float32) field.dtype = DType::float32;
    if (feature.type == FeatureSpec::Type::bytes) {
      field.dtype = DType::uint8;
      field.shape.push_back(Field::varies);
    }
    if (feature.type == FeatureSpec::Type::image) {
      field = image::detail::image_field(recipe_.output(feature_image_channels));
      field.name = feature.name;
    }
    return field;
  }

  std::vector<FeatureSpec> wanted_;
  image::Recipe recipe_;
};

}  // namespace

std::shared_ptr<const Transform> features(std::string_view specification, image::Recipe recipe) {
  return std::make_shared<Features>(detail::parse_features(specification), std::move(recipe));
}

}  // namespace stoker
