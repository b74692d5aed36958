#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "stoker/pipeline/core/array.h"

namespace stoker {

/// What a field means, where that decides how it is treated. Later releases may add roles.
enum class FieldRole : std::uint8_t { none, image, mask, boxes, label, tokens, text, keypoints };

/// One named array of each sample.
struct Field {
  /// Marks an axis whose length differs between samples. A batch pads such a field to its largest
  /// sample, and gains the int64 field `<name>_shape` with each row's true shape.
  static constexpr std::int64_t varies = -1;

  bool is_ragged() const { return std::ranges::count(shape, varies) > 0; }
  friend bool operator==(const Field&, const Field&) = default;

  std::string name;
  DType dtype = DType::float32;
  /// The shape of one sample, so without the batch's axis. It is empty for a scalar.
  Shape shape;
  FieldRole role = FieldRole::none;
  /// What a batch fills the rest of a shorter sample with. The type must be able to hold it.
  double pad = 0;
  /// For an image, the order of its axes: "CHW" or "HWC".
  std::string axes;
  /// Whether a record may lack it, because it has a default.
  bool is_optional = false;
  /// Whether the data states no type for it, so that `dtype` is what its first values suggested.
  bool is_inferred = false;
};

/// The fields of a sample, in order. No two have one name.
using Schema = std::vector<Field>;

/// Some of a record's stored fields, or with no list all of them.
using FieldNames = std::optional<std::vector<std::string>>;

/// Null if there is no such field.
const Field* find_field(const Schema& schema, std::string_view name);

/// Throws ConfigError, with the names that there are, if there is no such field.
std::size_t index_of(const Schema& schema, std::string_view name);

/// "tokens: int64[?]"
std::string to_string(const Field& field);
std::string to_string(const Schema& schema);

}  // namespace stoker
