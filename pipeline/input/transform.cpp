#include "stoker/pipeline/input/transform.h"

#include <algorithm>
#include <utility>

#include "stoker/pipeline/features.h"
#include "stoker/pipeline/features/specification.h"
#include "stoker/pipeline/features/tar_members.h"
#include "stoker/pipeline/formats/example.h"
#include "stoker/pipeline/image/detail/labelled.h"
#include "stoker/pipeline/input/recipe.h"
#include "stoker/pipeline/lc0/positions.h"

namespace stoker::detail {
namespace {

bool has_features(const Record& record) {
  try {
    const Example example(record.bytes.text());
    const std::vector<Feature> features = example.features();
    std::ranges::for_each(features, &Feature::size);
    return !example.feature_lists().empty() ||
           std::ranges::any_of(
               features, [](const Feature& one) { return one.kind() != Feature::Kind::unset; });
  } catch (const DataError&) {
    return false;
  }
}

bool has_label_file(const Record& record) {
  return Example(record.bytes.text()).find("cls").has_value();
}

}  // namespace

bool gives_labelled_images(const InputOptions& options, const DataInfo& data) {
  const Encoding encoding = data.encoding;
  if (!options.features.empty() || encoding == Encoding::lc0) return false;
  // A recipe asks for images, and the error then says what the records lack.
  if (!options.preprocessing_name.empty()) return true;
  if (encoding == Encoding::text || encoding == Encoding::arrays) return false;
  return data.samples.empty() ||
         std::ranges::any_of(data.samples,
                             encoding == Encoding::webdataset ? has_label_file : has_features);
}

InputTransform resolve_transform(InputOptions& options, const DataInfo& data) {
  if (gives_labelled_images(options, data)) {
    image::detail::check_has_images(data);
    auto [recipe, normalize] = resolve_recipe(options, data);
    return {image::labelled(std::move(recipe), {.channels = options.channels,
                                                .labels_offset = options.labels_offset,
                                                .num_classes = options.num_classes}),
            normalize};
  }
  if (options.features.empty() && data.encoding == Encoding::lc0) return {lc0::positions()};
  if (options.features.empty() && data.encoding == Encoding::webdataset) {
    options.features = all_members_as_bytes(data);
  }
  if (options.features.empty() || options.features == "bytes") {
    check_nothing_for_images(options, "these records are given as they are stored");
    return {as_stored()};
  }
  const std::vector<FeatureSpec> wanted = parse_features(options.features);
  if (std::ranges::count(wanted, FeatureSpec::Type::image, &FeatureSpec::type) == 0) {
    check_nothing_for_images(options, "none of these features has the type image");
    return {features(options.features)};
  }
  options.channels = 3;
  auto [recipe, normalize] = resolve_recipe(options, data);
  return {features(options.features, std::move(recipe)), normalize};
}

}  // namespace stoker::detail
