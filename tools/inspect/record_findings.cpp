#include "stoker/tools/inspect/record_findings.h"

#include "stoker/pipeline/formats/example.h"
#include "stoker/pipeline/formats/image_folder.h"
#include "stoker/pipeline/formats/webdataset.h"
#include "stoker/pipeline/image/detail/labelled.h"
#include "stoker/pipeline/lc0/positions.h"

namespace stoker::detail {
namespace {

image::ImageFacts decode_whole(std::string_view encoded, const image::Decoding& decoding) {
  image::Preprocessor decoder(image::none().with_decoding(decoding), 3);
  Random unused{0};
  const image::Size size = decoder.plan(std::as_bytes(std::span(encoded)), unused);
  decoder.write(Buffer(element_count(Shape{size.height, size.width, 3})).span());
  return decoder.facts();
}

// `feature` has one value, and `format` is the record's image/format.
bool holds_image_file(const Feature& feature, std::optional<std::string_view> format) {
  if (feature.kind() != Feature::Kind::bytes || feature.as_bytes().empty()) return false;
  if (feature.name() == "image/encoded" && format) return *format != "raw" && *format != "RAW";
  return feature.name().find("image") != std::string_view::npos &&
         is_image_file(feature.as_bytes());
}

Findings examine_example(const Record& record, const image::Decoding& decoding) {
  Findings found;
  std::vector<std::string_view> images;
  try {
    const Example example(record.bytes.text());
    const std::optional<Feature> format = example.find("image/format");
    const bool named = format && format->kind() == Feature::Kind::bytes && format->size() == 1;
    const auto stated = named ? std::optional(format->as_bytes()) : std::nullopt;
    for (const Feature& feature : example.features()) {
      const Feature::Kind kind = feature.kind();
      found.fields.push_back({std::string(feature.name()), to_string(kind), feature.size()});
      if (found.fields.back().length != 1) continue;
      if (kind == Feature::Kind::int64s && feature.name() == "image/class/label") {
        found.label = feature.as_int64();
      }
      if (holds_image_file(feature, stated)) images.push_back(feature.as_bytes());
    }
    for (const FeatureList& list : example.feature_lists()) {
      for (const Feature& step : list.steps) {
        found.steps.push_back({std::string(list.name), to_string(step.kind()), step.size()});
      }
    }
  } catch (const DataError&) {
    return {};  // A TFRecord may hold anything.
  }
  for (const std::string_view bytes : images) found.images.push_back(decode_whole(bytes, decoding));
  return found;
}

Findings examine_sample(const Record& record, const image::Decoding& decoding) {
  Findings found;
  for (const Feature& file : Example(record.bytes.text()).features()) {
    if (file.name() == sample_key) continue;
    const std::string name(file.name());
    const bool is_image = has_image_name({"." + name});
    found.fields.push_back({name, is_image ? "image" : "bytes", file.as_bytes().size()});
    if (is_image) found.images.push_back(decode_whole(file.as_bytes(), decoding));
  }
  return found;
}

Findings with_fields(const std::vector<Field>& fields) {
  Findings found;
  for (const Field& field : fields) {
    found.fields.push_back(
        {field.name, stoker::to_string(field.dtype), element_count(field.shape)});
  }
  return found;
}

Findings examine_content(const Record& record, const DataInfo& data,
                         const image::Decoding& decoding) {
  switch (data.encoding) {
    case Encoding::example:
      return examine_example(record, decoding);
    case Encoding::webdataset:
      return examine_sample(record, decoding);
    case Encoding::image:
      return {.fields = {{"image", "image"}, {"label", "int64"}},
              .images = {decode_whole(record.bytes.text(), decoding)}};
    case Encoding::pixels:
      return {.fields = {{"image", "uint8", record.bytes.size()}, {"label", "int64"}}};
    case Encoding::text:
      return {.fields = {{"text", "bytes", record.bytes.size()}}};
    case Encoding::arrays:
      return with_fields(data.fields);
    case Encoding::lc0:
      return with_fields(lc0::positions()->fields(data));  // Their reader has checked them.
  }
  return {};
}

}  // namespace

Findings examine(const Record& record, const DataInfo& data, bool labelled,
                 const image::Decoding& decoding) {
  std::optional<std::int64_t> label;
  if (labelled && (data.encoding != Encoding::image || record.label != no_label)) {
    label = image::detail::checked_label(image::labelled_image(record, data).label,
                                         {.num_classes = data.classes.value_or(0)});
  }
  Findings found = examine_content(record, data, decoding);
  found.payload_bytes = record.bytes.size();
  if (label) found.label = label;
  return found;
}

}  // namespace stoker::detail
