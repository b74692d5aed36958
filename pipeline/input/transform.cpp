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

Traits traits_of_pictures(const DataInfo& data) {
  if (data.encoding != Encoding::pixels)
    return {Trait::images, Trait::image_files, Trait::transparency};
  return data.shape.at(2) == 4 ? Traits{Trait::images, Trait::transparency} : Traits{Trait::images};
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
    const Traits pictures = traits_of_pictures(data);
    return {image::labelled(std::move(recipe), {.channels = options.channels,
                                                .labels_offset = options.labels_offset,
                                                .num_classes = options.num_classes}),
            normalize, pictures | Traits{Trait::labels},
            pictures.has(Trait::image_files) ? "labelled images" : "labelled raw pixels"};
  }
  if (options.features.empty() && data.encoding == Encoding::lc0)
    return {.transform = lc0::positions(), .description = "Lc0 positions"};
  if (options.features.empty() && data.encoding == Encoding::webdataset) {
    options.features = all_members_as_bytes(data);
  }
  if (options.features.empty() || options.features == "bytes") {
    return {.transform = as_stored(), .description = "records as they are stored"};
  }
  const std::vector<FeatureSpec> wanted = parse_features(options.features);
  if (std::ranges::count(wanted, FeatureSpec::Type::image, &FeatureSpec::type) == 0) {
    return {.transform = features(options.features),
            .description = "features, of which none has the type image"};
  }
  options.channels = 3;
  auto [recipe, normalize] = resolve_recipe(options, data);
  return {features(options.features, std::move(recipe)), normalize, traits_of_pictures(data),
          "features"};
}

}  // namespace stoker::detail
