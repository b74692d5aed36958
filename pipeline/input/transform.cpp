#include "stoker/pipeline/input/transform.h"

#include <algorithm>
#include <utility>

#include "stoker/pipeline/features.h"
#include "stoker/pipeline/features/specification.h"
#include "stoker/pipeline/image/detail/labelled.h"
#include "stoker/pipeline/input/recipe.h"
#include "stoker/pipeline/input/targets.h"
#include "stoker/pipeline/input/tokens.h"
#include "stoker/pipeline/text/packing.h"

namespace stoker::detail {
namespace {

bool has_image_columns(const DataInfo& data) {
  return std::ranges::any_of(data.fields,
                             [&](const Field& field) { return is_image_column(field, data); });
}

}  // namespace

Traits traits_of_pictures(const DataInfo& data) {
  if (data.shape.empty()) return {Trait::images, Trait::image_files, Trait::transparency};
  return data.shape.at(2) == 4 ? Traits{Trait::images, Trait::transparency} : Traits{Trait::images};
}

bool gives_labelled_images(const InputOptions& options, const DataInfo& data) {
  if (gives_targets_or_views(options, data) || !options.features.empty() || makes_tokens(options) ||
      data.encoding->default_transform())
    return false;
  if (has_image_columns(data) && !data.has(FieldRole::label) &&
      !data.encoding->expects_labelled_images(data))
    return false;
  // A recipe asks for images, and the error then says what the records lack.
  return !options.preprocessing_name.empty() || image::detail::has_labelled_images(data) ||
         data.encoding->expects_labelled_images(data);
}

namespace {

InputTransform choose_transform(InputOptions& options, const DataInfo& data,
                                const std::optional<image::Recipe>& own_recipe) {
  if (gives_labelled_images(options, data)) {
    image::detail::check_has_images(data);
    auto [recipe, normalize] = resolve_recipe(options, data, own_recipe);
    const Traits pictures = traits_of_pictures(data);
    return {image::labelled(std::move(recipe), {.channels = options.channels,
                                                .labels_offset = options.labels_offset,
                                                .num_classes = options.num_classes}),
            normalize, pictures | Traits{Trait::labels},
            pictures.has(Trait::image_files) ? "labelled images" : "labelled raw pixels"};
  }
  if (options.features.empty() && !makes_tokens(options) && has_image_columns(data)) {
    options.channels = 3;
    auto [recipe, normalize] = resolve_recipe(options, data, own_recipe);
    return {default_fields(recipe), normalize, traits_of_pictures(data),
            "images with no single class"};
  }
  if (own_recipe) {
    throw ConfigError(
        "a transform is for labelled images, and these samples have other fields. A function in "
        "map, or a collate_fn, can change those.");
  }
  if (makes_tokens(options)) {
    return {.transform = packs_tokens(options) ? text::rows() : default_fields(),
            .traits = {Trait::tokens},
            .description = "tokens"};
  }
  if (auto own = data.encoding->default_transform(); own && options.features.empty())
    return {.transform = std::move(own), .description = "records of the format " + data.format};
  if (options.features.empty() || options.features == "bytes") {
    return {.transform = options.features.empty() ? default_fields() : as_stored(),
            .description = "records as they are stored"};
  }
  if (std::ranges::none_of(parse_features(options.features), &FeatureSpec::is_image)) {
    return {.transform = features(options.features),
            .description = "features, of which none has the type image"};
  }
  options.channels = 3;
  auto [recipe, normalize] = resolve_recipe(options, data);
  const bool has_targets =
      std::ranges::any_of(parse_features(options.features), &FeatureSpec::is_target);
  return {features(options.features, std::move(recipe)), normalize,
          traits_of_pictures(data) | (has_targets ? Traits{Trait::targets} : Traits()), "features"};
}

}  // namespace

InputTransform resolve_transform(InputOptions& options,
                                 const std::shared_ptr<const Catalog>& catalog,
                                 std::span<const image::Recipe> own) {
  const DataInfo& data = catalog->info();
  // A recipe of one's own asks for images, as a named one does.
  const bool is_annotated = !own.empty() && options.features.empty() &&
                            !data.has(FieldRole::label) && !data.is_table &&
                            !data.annotations.empty();
  InputTransform chosen =
      own.size() > 1 || is_annotated || gives_targets_or_views(options, data)
          ? targets_or_views(options, catalog, own)
          : choose_transform(options, data, own.empty() ? std::nullopt : std::optional(own[0]));
  if (data.has(FieldRole::label)) chosen.traits = chosen.traits | Traits{Trait::label_field};
  return chosen;
}

}  // namespace stoker::detail
