#include "stoker/pipeline/features.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "stoker/pipeline/features/writer.h"
#include "stoker/runtime/error.h"

namespace stoker {
namespace {

using detail::FeatureSpec;

// Takes the features that `choose` gives for the data.
class Features final : public Transform {
 public:
  using Choice = std::function<std::vector<FeatureSpec>(const DataInfo&)>;

  Features(Choice choose, image::Recipe recipe)
      : choose_(std::move(choose)), recipe_(std::move(recipe)) {}

  Schema fields(const DataInfo& data) const override {
    const detail::FeatureValues checked(choose_(data), data);
    return fields_of(checked.features(), recipe_, data);
  }

  RowWriter writer(const DataInfo& data) const override {
    return std::bind_front(&detail::FeatureWriter::write,
                           std::make_shared<detail::FeatureWriter>(choose_(data), recipe_, data));
  }

  FieldNames reads(const DataInfo& data) const override {
    std::vector<std::string> names;
    for (const FeatureSpec& feature : choose_(data)) names.push_back(feature.wanted.name);
    return names;
  }

  FieldMeasure measure(const DataInfo& data, std::size_t field) const override {
    const std::vector<FeatureSpec> all = choose_(data);
    auto feature = all.begin();
    for (std::size_t end = 0; (end += feature->has_lengths ? 2 : 1) <= field;) ++feature;
    if (feature->is_image() || std::ranges::any_of(all, &FeatureSpec::is_target)) return nullptr;
    const Shape& shape = feature->wanted.shape;
    const auto axis =
        static_cast<std::size_t>(std::ranges::find(shape, Field::varies) - shape.begin());
    return [axis, one = std::make_shared<detail::FeatureValues>(std::vector{*feature}, data)](
               const Record& record, const Identity& /*identity*/) -> std::int64_t {
      const Value& value = one->read(record)[0];
      if (axis < value.shape.size()) return value.shape[axis];
      return std::ssize(std::ranges::max(value.strings, {}, &std::string_view::size));
    };
  }

 private:
  Choice choose_;
  image::Recipe recipe_;
};

// Gives the encoding's default fields, or else the field `bytes`. With `keeps_whole`, a record that
// names its own fields is given whole too. With a recipe, the images among the fields are decoded.
class StoredFields final : public Transform {
 public:
  StoredFields(bool keeps_whole, const std::optional<image::Recipe>& recipe)
      : keeps_whole_(keeps_whole),
        own_(std::bind_front(stored_features, recipe.has_value()), recipe.value_or(image::none())) {
  }

  Schema fields(const DataInfo& data) const override {
    if (!is_whole(data)) return own_.fields(data);
    return {{std::string(data.encoding->whole_field()), DType::uint8, {Field::varies}}};
  }

  RowWriter writer(const DataInfo& data) const override {
    if (!is_whole(data)) return own_.writer(data);
    return [](const Record& record, Row& row, Context& /*context*/) {
      const std::int64_t size = std::ssize(record.bytes);
      std::ranges::copy(record.bytes.span(), row.bytes(0, DType::uint8, {&size, 1}).begin());
    };
  }

  FieldMeasure measure(const DataInfo& data, std::size_t field) const override {
    if (!is_whole(data)) return own_.measure(data, field);
    return
        [](const Record& record, const Identity& /*identity*/) { return std::ssize(record.bytes); };
  }

 private:
  static std::vector<FeatureSpec> stored_features(bool decodes, const DataInfo& data) {
    std::vector<FeatureSpec> features;
    Schema stored = data.fields;
    for (const Field& field : data.encoding->default_fields(data)) {
      // A tar's key is there even if no sample could be read.
      if (find_field(stored, field.name) == nullptr) stored.push_back({field.name, DType::string});
      FeatureSpec& feature = features.emplace_back(detail::stored_feature(field, stored));
      feature.decodes = decodes && detail::is_image_column(field, data);
      // A table's lists of lists may differ in length.
      feature.has_lengths |=
          data.is_table && feature.wanted.shape == Shape{Field::varies, Field::varies};
    }
    return features;
  }

  bool is_whole(const DataInfo& data) const {
    return (keeps_whole_ && data.encoding->is_self_describing()) ||
           data.encoding->default_fields(data).empty();
  }

  bool keeps_whole_;
  Features own_;
};

}  // namespace

std::shared_ptr<const Transform> features(std::string_view specification, image::Recipe recipe) {
  return std::make_shared<Features>(
      [wanted = detail::parse_features(specification)](const DataInfo& /*data*/) { return wanted; },
      std::move(recipe));
}

std::shared_ptr<const Transform> as_stored() {
  return std::make_shared<StoredFields>(/*keeps_whole=*/true, std::nullopt);
}

std::shared_ptr<const Transform> detail::default_fields(
    const std::optional<image::Recipe>& recipe) {
  return std::make_shared<StoredFields>(/*keeps_whole=*/false, recipe);
}

bool detail::is_image_column(const Field& field, const DataInfo& data) {
  return data.is_table && (field.role == FieldRole::image || field.name == data.image_field);
}

}  // namespace stoker
