#include "stoker/pipeline/input/targets.h"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "stoker/pipeline/features/specification.h"
#include "stoker/pipeline/image/annotated.h"
#include "stoker/pipeline/image/detail/labelled.h"
#include "stoker/pipeline/input/recipe.h"
#include "stoker/pipeline/input/tokens.h"

namespace stoker::detail {
namespace {

bool is_for_views(std::string_view recipe) {
  return recipe == "simclr" || recipe == "dino";
}

std::string target_of_recipe(std::string_view recipe) {
  if (recipe == "segmentation") return "mask";
  if (recipe == "detection") return "boxes";
  return recipe == "clip" ? "caption" : "";
}

image::Targets chosen_targets(const InputOptions& options, const DataInfo& data) {
  const TargetList named = parse_targets(options.annotations.targets);
  const image::Targets stored = image::stored_targets(data);
  const bool has_boxes = named.contains("boxes") || named.contains("classes") ||
                         named.contains("crowd") || named.contains("instance_masks") ||
                         (named.contains("keypoints") && stored.boxes);
  if (!named.empty())
    return {named.contains("mask"), has_boxes, named.contains("keypoints"),
            named.contains("instance_masks"), named.contains("caption")};
  const std::string target = target_of_recipe(options.preprocessing_name);
  if (data.format == "images" && data.annotations.empty()) return {};
  if (target.empty()) return is_for_views(options.preprocessing_name) ? image::Targets() : stored;
  return {.mask = target == "mask",
          .boxes = target == "boxes",
          .keypoints = target == "boxes" && stored.keypoints,
          .caption = target == "caption"};
}

std::string usual_recipe(const image::Targets& targets) {
  if (targets.boxes) return "detection";
  if (targets.mask || targets.keypoints) return "segmentation";
  return targets.caption ? "clip" : "imagenet";
}

InputTransform views_of(InputOptions& options, const DataInfo& data,
                        std::span<const image::Recipe> given) {
  const std::string& targets = options.annotations.targets;
  if (!targets.empty() && targets != "none")
    throw ConfigError("targets cannot follow several views. Leave them out.");
  std::vector<image::Recipe> recipes;
  InputOptions resolved;
  std::optional<image::Normalize> normalize;
  for (const image::Recipe& view : given) {
    InputOptions own = options;
    InputRecipe made = resolve_recipe(own, data, view);
    if (recipes.empty()) {
      resolved = std::move(own);
      normalize = made.normalize;
    }
    recipes.push_back(std::move(made.recipe));
  }
  options = std::move(resolved);
  return {image::views(std::move(recipes), options.channels), normalize, traits_of_pictures(data),
          "views of images"};
}

}  // namespace

AnnotationOptions annotation_options_of(const InputOptions& options) {
  AnnotationOptions annotations = options.annotations;
  if (options.exif_orientation.is_set()) annotations.are_upright = options.exif_orientation;
  if (!annotations.targets.empty()) return annotations;
  if (options.features.empty() || options.features == "bytes") {
    annotations.targets = is_for_views(options.preprocessing_name)
                              ? "none"
                              : target_of_recipe(options.preprocessing_name);
    return annotations;
  }
  for (const FeatureSpec& feature : parse_features(options.features)) {
    const char* name = feature.target == FieldRole::boxes ? "boxes" : "keypoints";
    if (feature.is_target())
      annotations.targets +=
          fmt::format("{}={},", feature.is_image() ? "mask" : name, feature.wanted.name);
  }
  return annotations;
}

bool gives_targets_or_views(const InputOptions& options, const DataInfo& data) {
  if (!options.features.empty() || makes_tokens(options) || data.encoding->default_transform())
    return false;
  const std::string& recipe = options.preprocessing_name;
  const bool has_labels = image::detail::has_labelled_images(data);
  if (is_for_views(recipe)) return options.is_training || !has_labels;
  if (!options.annotations.targets.empty())
    return options.annotations.targets != "none" || (!has_labels && data.has(FieldRole::image));
  if (recipe == "segmentation" || recipe == "detection" ||
      (recipe == "clip" && (!data.annotations.caption.empty() || !has_labels)))
    return true;
  if (has_labels) return false;
  // Without a recipe, a tar gives its files as they are.
  const bool is_spatial = !data.annotations.mask.empty() || data.annotations.has_objects();
  return (data.holds_out_files && data.format != "image_folder") ||
         (is_spatial && (data.encoding != Encoding::webdataset || !recipe.empty()));
}

InputTransform targets_or_views(InputOptions& options, const std::shared_ptr<const Catalog>& data,
                                std::span<const image::Recipe> own) {
  const DataInfo& info = data->info();
  if (!options.cache.empty())
    throw ConfigError(
        "a cache keeps labelled images, and cannot serve targets or views. Leave it out.");
  if (own.size() > 1) return views_of(options, info, own);
  if (own.empty() && options.is_training && is_for_views(options.preprocessing_name))
    return views_of(options, info, built_in_views(options));

  if (own.empty() && options.preprocessing_name.empty())
    options.preprocessing_name = usual_recipe(chosen_targets(options, info));
  if (options.mosaic > 0 && (!own.empty() || options.preprocessing_name != "detection"))
    throw ConfigError(
        "mosaic is a setting of the recipe detection. Another recipe can begin with the operation "
        "Mosaic.");
  auto [recipe, normalize] =
      resolve_recipe(options, info, own.empty() ? std::nullopt : std::optional(own[0]));
  const bool drops_crowds = options.is_training && !recipe.operations().empty() &&
                            !parse_targets(options.annotations.targets).contains("crowd");
  return {image::annotated(std::move(recipe), {chosen_targets(options, info), options.is_training,
                                               drops_crowds, options.channels, data}),
          normalize, traits_of_pictures(info) | Traits{Trait::targets}, "annotated images"};
}

}  // namespace stoker::detail
