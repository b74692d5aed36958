#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "stoker/pipeline/core/array.h"

namespace stoker::detail {

struct FeatureSpec {
  enum class Type : std::uint8_t { int64, float32, bytes, image };

  /// A feature list whose steps differ in their number of values.
  bool is_ragged() const { return shape == Shape{Field::varies, Field::varies}; }

  std::string name;
  Type type = Type::int64;
  /// Unless it is ragged, at most one axis varies.
  Shape shape;
  /// The default, as a serialised tf.Example with this one feature.
  std::optional<std::string> fallback;
};

/// See `features`. Throws ConfigError.
std::vector<FeatureSpec> parse_features(std::string_view specification);

/// "int64[?,4]"
std::string type_and_shape(const FeatureSpec& feature);

}  // namespace stoker::detail
