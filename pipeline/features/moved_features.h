#pragma once

#include <span>
#include <vector>

#include "stoker/pipeline/features/specification.h"
#include "stoker/pipeline/image/targets/scene_painter.h"

namespace stoker::detail {

/// Throws ConfigError for a feature that cannot follow the recipe, as a mask cannot if it is taken
/// for an image.
void check_features_follow(std::span<const FeatureSpec> features, const image::Recipe& recipe,
                           const DataInfo& data);

/// Takes the features of a sample that has a mask, boxes or key points through one draw.
class MovedFeatures {
 public:
  /// The features must outlive it.
  MovedFeatures(std::span<const FeatureSpec> features, const image::Recipe& recipe,
                const DataInfo& data);

  /// These throw DataError. There is a value for each feature.
  void draw(std::span<const Value> values, Random& random);
  /// For an image or a target.
  void write(std::size_t feature, const Value& value, Row& row, std::size_t field);
  /// For any other. Beside boxes, a list has a value for each, and loses those of the dropped.
  Value kept(std::size_t feature, const Value& value);

 private:
  std::span<const FeatureSpec> features_;
  std::size_t first_image_;
  bool has_boxes_;
  image::detail::ScenePainter painter_;
  image::detail::Scene scene_;
  const image::detail::Scene* only_scene_ = &scene_;

  Shape kept_shape_;
  std::vector<std::byte> kept_numbers_;
  std::vector<std::string_view> kept_strings_;
};

}  // namespace stoker::detail
