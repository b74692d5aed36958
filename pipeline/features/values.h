#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "stoker/pipeline/core/record.h"
#include "stoker/pipeline/features/specification.h"
#include "stoker/pipeline/formats/example.h"

namespace stoker::detail {

/// What one record has for one feature, checked against its specification. It views the record, and
/// keeps its memory from one record to the next.
struct FeatureValues {
  /// `found` is the feature of that name, if the record has one. Throws DataError.
  void read(const FeatureSpec& wanted, const Example& record, const std::optional<Feature>& found,
            Encoding encoding);

  /// With no axis left to vary. For a ragged list, the second is that of its longest step.
  Shape shape;
  /// Of each step, for a feature list.
  std::vector<std::int64_t> step_lengths;
  /// Only those of the feature's type are set.
  std::vector<std::int64_t> int64s;
  std::vector<float> floats;
  std::vector<std::string_view> strings;
};

}  // namespace stoker::detail
