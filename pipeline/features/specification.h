#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "stoker/pipeline/core/schema.h"

namespace stoker::detail {

/// One field to take from each record.
struct FeatureSpec {
  bool is_image() const { return decodes; }
  bool is_target() const { return target != FieldRole::none; }
  bool has_strings() const { return wanted.dtype == DType::string && !is_fixed_text; }
  /// A feature list whose steps differ in their number of values.
  bool has_ragged_steps() const { return has_lengths && !has_strings(); }

  /// What is asked of the encoding. For strings its shape is that of the list of them.
  Field wanted;
  /// The type in the batch, which is uint8 for bytes.
  DType dtype = DType::int64;
  bool decodes = false;
  /// A mask, boxes or key points follow the image. A mask `decodes`.
  FieldRole target = FieldRole::none;
  /// Whether it is text of one length, which is stored as an array is.
  bool is_fixed_text = false;
  /// Padding hides where each of several strings, or each step of a ragged list, ends. Then the
  /// field `<name>_lengths` tells.
  bool has_lengths = false;
  /// The default, if `wanted.is_optional`: numbers of `dtype`, or else strings.
  std::vector<std::byte> default_numbers;
  std::vector<std::string> default_strings;
};

/// See `features`. Throws ConfigError.
std::vector<FeatureSpec> parse_features(std::string_view specification);

/// Takes a field as it is stored, under the type and the shape of `delivered`.
FeatureSpec stored_feature(const Field& delivered, const Schema& stored);

/// "int64[?,4]"
std::string type_and_shape(const FeatureSpec& feature);

}  // namespace stoker::detail
