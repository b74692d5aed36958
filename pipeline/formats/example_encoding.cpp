// `Encoding::example`: what the fields of tf.Examples are, and which have a role.

#include <algorithm>
#include <utility>

#include "stoker/pipeline/formats/example_pixels.h"
#include "stoker/pipeline/formats/example_reader.h"
#include "stoker/pipeline/formats/field_names.h"
#include "stoker/pipeline/formats/image_signatures.h"
#include "stoker/runtime/error.h"

namespace stoker {
namespace detail {
namespace {

Field field_of_feature(const Feature& feature) {
  Field field{std::string(feature.name()), DType::int64};
  if (feature.size() != 1) field.shape.push_back(Field::varies);
  if (feature.kind() == Feature::Kind::floats) field.dtype = DType::float32;
  if (feature.kind() == Feature::Kind::bytes) {
    field.dtype = DType::string;
    field.shape.push_back(Field::varies);
  }
  return field;
}

// Empty for a record that is no tf.Example.
Schema fields_of_example(const Record& record) {
  Schema fields;
  try {
    const Example example(record.bytes.text());
    for (const Feature& feature : example.features()) {
      if (feature.kind() != Feature::Kind::unset) fields.push_back(field_of_feature(feature));
    }
    for (const FeatureList& list : example.feature_lists()) {
      Field field = field_of_feature(list.steps.empty() ? Feature() : list.steps[0]);
      field.name = list.name;
      field.shape.insert(field.shape.begin(), Field::varies);
      fields.push_back(std::move(field));
    }
  } catch (const DataError&) {
    return {};
  }
  return fields;
}

// The longest shape stands for a field, so that one value in one record does not make it a scalar.
void merge_fields(Schema more, Schema& all) {
  for (Field& field : more) {
    const auto known = std::ranges::find(all, field.name, &Field::name);
    if (known == all.end()) {
      all.push_back(std::move(field));
    } else if (field.shape.size() > known->shape.size()) {
      *known = std::move(field);
    }
  }
}

bool is_image_in_a_sample(const Field& field, const DataInfo& data) {
  if (field.dtype != DType::string || field.shape.size() != 1) return false;
  const Schema wanted{{field.name, DType::string, field.shape, FieldRole::image}};
  const std::unique_ptr<FieldReader> reader = make_example_reader(data, wanted);
  return std::ranges::any_of(data.samples, [&](const Record& sample) {
    try {
      Value value;
      reader->read(sample, {&value, 1});
      return value.found && (!value.shape.empty() || is_image_file(value.strings[0]));
    } catch (const DataError&) {
      return false;
    }
  });
}

// TensorFlow Datasets gives a split without labels the label -1.
bool is_label_in_a_sample(const Field& field, const DataInfo& data) {
  if (field.dtype != DType::int64 || !field.shape.empty()) return false;
  return std::ranges::any_of(data.samples, [&](const Record& sample) {
    try {
      return Example(sample.bytes.text()).at(field.name).as_int64() >= 0;
    } catch (const DataError&) {
      return false;
    }
  });
}

void find_candidates(DataInfo& data) {
  // A field that is named as a label rules the others out, even if it cannot serve as one.
  const bool has_named_label = std::ranges::any_of(data.fields, has_label_name, &Field::name);
  for (Field& field : data.fields) {
    const bool may_be_label =
        has_named_label ? has_label_name(field.name) : !has_metadata_name(field.name);
    if (may_be_label && is_label_in_a_sample(field, data)) field.role = FieldRole::label;
    if (is_image_in_a_sample(field, data)) field.role = FieldRole::image;
  }
  prefer_plain_name(data.fields, FieldRole::image, "image");
  prefer_plain_name(data.fields, FieldRole::label, "label");
}

// `feature` has one value, and `format` is the record's image/format.
bool holds_image_file(const Feature& feature, std::optional<std::string_view> format,
                      const DataInfo& data) {
  if (feature.kind() != Feature::Kind::bytes || feature.as_bytes().empty()) return false;
  if (feature.name() == slim_image_key && format) return *format != "raw" && *format != "RAW";
  return (feature.name() == data.image_field ||
          feature.name().find("image") != std::string::npos) &&
         is_image_file(feature.as_bytes());
}

class Examples final : public RecordParser {
 public:
  std::unique_ptr<FieldReader> reader(const DataInfo& data, const Schema& wanted) const override {
    return make_example_reader(data, wanted);
  }

  void describe(DataInfo& data) const override {
    data.fields.clear();
    for (const Record& sample : data.samples) merge_fields(fields_of_example(sample), data.fields);
    find_candidates(data);
  }

  bool knows(FieldRole role, const DataInfo& data) const override {
    return data.samples.empty() ||
           find_field(data.fields, role == FieldRole::label ? slim_label_key : slim_image_key) !=
               nullptr;
  }

  bool is_self_describing() const override { return true; }
  bool expects_labelled_images(const DataInfo& data) const override { return !data.fields.empty(); }
  Schema default_fields(const DataInfo& /*data*/) const override { return {}; }

  std::vector<FieldContent> contents(const Record& record, const DataInfo& data) const override {
    std::vector<FieldContent> all;
    try {
      const Example example(record.bytes.text());
      const std::optional<Feature> format = example.find("image/format");
      const bool named = format && format->kind() == Feature::Kind::bytes && format->size() == 1;
      const auto stated = named ? std::optional(format->as_bytes()) : std::nullopt;
      for (const Feature& feature : example.features()) {
        all.push_back({std::string(feature.name()), to_string(feature.kind()), feature.size()});
        if (all.back().length == 1 && holds_image_file(feature, stated, data))
          all.back().image = feature.as_bytes();
      }
      for (const FeatureList& list : example.feature_lists()) {
        for (const Feature& step : list.steps)
          all.push_back({std::string(list.name), to_string(step.kind()), step.size(), true});
      }
    } catch (const DataError&) {
      return {};  // A TFRecord may hold anything.
    }
    return all;
  }

  void relabel(Record& record, const DataInfo& data,
               const std::function<std::int64_t(std::int64_t)>& change) const override {
    const Example example(record.bytes.text());
    std::optional<Feature> feature =
        example.find(data.label_field.empty() ? slim_label_key : data.label_field);
    if (!feature) feature = example.find("label");
    if (!feature || feature->kind() != Feature::Kind::int64s) return;
    std::vector<std::int64_t> labels = feature->int64s();
    std::ranges::transform(labels, labels.begin(), change);
    append_features(ExampleBuilder().add_int64s(feature->name(), labels), record);
  }
};

constinit const Examples example_encoding{};

}  // namespace
}  // namespace detail

const RecordParser* const Encoding::example = &detail::example_encoding;

}  // namespace stoker
