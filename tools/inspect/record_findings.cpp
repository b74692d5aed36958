#include "stoker/tools/inspect/record_findings.h"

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

Findings examine(const Record& record, const DataInfo& data, bool labelled,
                 const image::Decoding& decoding) {
  Findings found{.payload_bytes = record.bytes.size()};
  if (!labelled) {
    found.label = label_if_any(record, data);
  } else if (!data.holds_out_files || record.label != no_label) {
    found.label = image::detail::checked_label(image::labelled_image(record, data).label,
                                               {.num_classes = data.classes.value_or(0)});
  }
  found.fields = data.encoding->contents(record, data);
  for (FieldContent& field : found.fields) {
    if (const auto file = std::exchange(field.image, std::nullopt))
      found.images.push_back(decode_whole(*file, decoding));
  }
  return found;
}

}  // namespace stoker::detail
