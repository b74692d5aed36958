#include "stoker/tools/inspect/record_findings.h"

#include <algorithm>
#include <utility>

#include "stoker/pipeline/formats/image_folder.h"
#include "stoker/pipeline/image/detail/labelled.h"
#include "stoker/runtime/error.h"

namespace stoker::detail {
namespace {

image::ImageFacts decode_whole(std::string_view encoded, const image::Decoding& decoding) {
  image::Preprocessor decoder(image::none().with_decoding(decoding), 3);
  Random unused{0};
  const image::Size size = decoder.plan(std::as_bytes(std::span(encoded)), unused);
  decoder.write(Buffer(element_count(Shape{size.height, size.width, 3})).span());
  return decoder.facts();
}

// Records that are no labelled images need not all have one.
std::optional<std::int64_t> label_if_any(const Record& record, const DataInfo& data) {
  try {
    return data.has(FieldRole::label) ? std::optional(stored_label(record, data)) : std::nullopt;
  } catch (const DataError&) {
    return std::nullopt;
  }
}

}  // namespace

Requirements requirements_of(const DataInfo& data) {
  if (data.encoding->has_label_beside())
    return {.label = true, .image = data.has(FieldRole::image)};
  const bool has_labels = std::ranges::any_of(
      data.samples, [&](const Record& sample) { return label_if_any(sample, data).has_value(); });
  const bool has_images = has_labels && data.has(FieldRole::image);
  // Without an image or the classes' names, a label that was found by its name is only a guess.
  const bool is_certain = has_images || data.classes || !data.encoding->is_self_describing();
  return {.label = has_labels && is_certain, .image = has_images};
}

bool has_label(const Record& record, const DataInfo& data) {
  return label_if_any(record, data).value_or(-1) != -1;
}

Findings examine(const Record& record, const DataInfo& data, Requirements required,
                 const image::Decoding& decoding) {
  Findings found{.payload_bytes = record.bytes.size()};
  if (!required.label) {
    found.label = label_if_any(record, data);
  } else if (!data.holds_out_files || record.label != no_label) {
    found.label = image::detail::checked_label(
        required.image ? image::labelled_image(record, data).label : stored_label(record, data),
        {.num_classes = data.classes.value_or(0)});
  }
  const bool has_targets = data.annotations.has_objects() || !data.annotations.mask.empty();
  if (has_targets && !required.label && data.has(FieldRole::image))
    found.targets = examine_targets(record, data, decoding);
  found.fields = data.encoding->contents(record, data);
  for (FieldContent& field : found.fields) {
    if (const auto file = std::exchange(field.image, std::nullopt))
      found.images.push_back(decode_whole(*file, decoding));
  }
  return found;
}

}  // namespace stoker::detail
