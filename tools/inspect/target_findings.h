#pragma once

#include <bitset>
#include <cstdint>
#include <vector>

#include "stoker/pipeline/core/encoding.h"
#include "stoker/pipeline/image/recipe.h"

namespace stoker::detail {

/// What `inspect` learns of one record's mask and objects.
struct TargetFindings {
  /// One for each object.
  std::vector<std::int64_t> classes;
  /// Those that reach more than a pixel beyond the image, and those with no area.
  std::size_t cut_boxes = 0;
  std::size_t empty_boxes = 0;
  std::bitset<256> mask_classes;
};

/// Throws DataError for a record that training on its targets would refuse. Targets that cannot be
/// read until an option says more are left out.
TargetFindings examine_targets(const Record& record, const DataInfo& data,
                               const image::Decoding& decoding);

}  // namespace stoker::detail
