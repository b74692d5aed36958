#include "stoker/pipeline/features/moved_features.h"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "stoker/pipeline/image/detail/image_field.h"
#include "stoker/pipeline/image/targets/scene_reader.h"
#include "stoker/pipeline/io/text.h"
#include "stoker/runtime/error.h"

namespace stoker::detail {
namespace {

bool is_picture(const FeatureSpec& feature) {
  return feature.is_image() && !feature.is_target();
}

std::ptrdiff_t count_of(std::span<const FeatureSpec> features, FieldRole target) {
  return std::ranges::count(features, target, &FeatureSpec::target);
}

void check_no_mask_is_blended(std::span<const FeatureSpec> features, const image::Recipe& recipe,
                              const DataInfo& data) {
  if (recipe.operations().empty() || recipe.decoding().palette_indices ||
      std::ranges::count_if(features, is_picture) < 2)
    return;
  for (const FeatureSpec& feature : features) {
    if (!is_picture(feature) ||
        lower_case(feature.wanted.name) != lower_case(data.annotations.mask))
      continue;
    throw ConfigError(
        fmt::format("'{0}' is a mask, whose classes an image's recipe would blend and normalise. "
                    "Take it as '{0}:mask'. If it is a picture, pass --targets=none.",
                    feature.wanted.name));
  }
}

}  // namespace

void check_features_follow(std::span<const FeatureSpec> features, const image::Recipe& recipe,
                           const DataInfo& data) {
  check_no_mask_is_blended(features, recipe, data);
  if (std::ranges::none_of(features, &FeatureSpec::is_target)) {
    if (std::ranges::any_of(features, is_picture)) image::detail::check_needs_no_targets(recipe);
    return;
  }
  const Annotations& stored = data.annotations;
  const std::ptrdiff_t boxes = count_of(features, FieldRole::boxes);
  const std::ptrdiff_t keypoints = count_of(features, FieldRole::keypoints);
  if (std::ranges::none_of(features, is_picture) || boxes > 1 || keypoints > 1 ||
      image::detail::mosaic_of(recipe) != nullptr)
    throw ConfigError(
        "masks, boxes and key points follow a feature of the type image, with no mosaic. One "
        "feature can have boxes, and one key points.");
  if (boxes > 0 && stored.boxes.size() != 1)
    throw ConfigError(
        "the data was opened without knowing of these boxes. Name their field in its targets, as "
        "in boxes=FIELD.");
  if (count_of(features, FieldRole::mask) > 0) image::detail::check_masks_follow(stored);
  image::detail::check_objects_follow(recipe, stored, boxes > 0, keypoints > 0);
  const auto ragged = std::ranges::find_if(features, &FeatureSpec::has_ragged_steps);
  if (boxes > 0 && ragged != features.end())
    throw ConfigError(
        fmt::format("the lists of lists in '{}' cannot follow the boxes that a crop drops",
                    ragged->wanted.name));
}

MovedFeatures::MovedFeatures(std::span<const FeatureSpec> features, const image::Recipe& recipe,
                             const DataInfo& data)
    : features_(features),
      first_image_(std::ranges::find_if(features, is_picture) - features.begin()),
      has_boxes_(count_of(features, FieldRole::boxes) > 0),
      painter_(recipe, 3, data.annotations) {}

void MovedFeatures::draw(std::span<const Value> values, Random& random) {
  scene_.image = image::detail::pixels_of(values[first_image_]);
  scene_.masks.clear();
  for (std::size_t i = 0; i < values.size(); ++i) {
    const FeatureSpec& feature = features_[i];
    if (feature.target == FieldRole::mask) {
      scene_.masks.push_back(image::detail::pixels_of(values[i]));
    } else if (feature.is_target()) {
      image::detail::read_numbers(
          values[i], feature.wanted.name,
          feature.target == FieldRole::boxes ? scene_.boxes : scene_.keypoints);
    }
  }
  painter_.draw({&only_scene_, 1}, random);
}

void MovedFeatures::write(std::size_t feature, const Value& value, Row& row, std::size_t field) {
  const FieldRole target = features_[feature].target;
  if (target == FieldRole::mask) {
    painter_.write_mask(count_of(features_.first(feature), FieldRole::mask), row, field);
  } else if (target == FieldRole::boxes) {
    painter_.write_boxes(row, field);
  } else if (target == FieldRole::keypoints) {
    painter_.write_keypoints(row, field);
  } else if (feature == first_image_) {
    painter_.write_image(row, field);
  } else {
    painter_.write_other_image(image::detail::pixels_of(value), row, field);
  }
}

Value MovedFeatures::kept(std::size_t feature, const Value& value) {
  const Field& wanted = features_[feature].wanted;
  if (!has_boxes_ || wanted.shape.empty() || wanted.shape[0] != Field::varies) return value;
  const std::size_t objects = scene_.objects();
  if (std::cmp_not_equal(value.shape[0], objects)) {
    throw DataError(
        fmt::format("beside boxes a list has a value for each, and '{}' has {} for {} boxes",
                    wanted.name, value.shape[0], objects));
  }
  kept_numbers_.clear();
  kept_strings_.clear();
  for (const image::detail::Objects::Object& object : painter_.objects()) {
    const auto keep = [&](auto all, auto& some) {
      const auto own = all.subspan(all.size() / objects * object.index, all.size() / objects);
      some.insert(some.end(), own.begin(), own.end());
    };
    keep(value.bytes, kept_numbers_);
    keep(value.strings, kept_strings_);
  }
  kept_shape_.assign(value.shape.begin(), value.shape.end());
  kept_shape_[0] = std::ssize(painter_.objects());
  return {.found = true,
          .dtype = value.dtype,
          .bytes = kept_numbers_,
          .strings = kept_strings_,
          .shape = kept_shape_};
}

}  // namespace stoker::detail
