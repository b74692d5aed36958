#pragma once

#include <cstdint>
#include <map>

#include "stoker/pipeline/image/targets/mask_source.h"

namespace stoker::image::detail {

/// Whether an image has one number a pixel, few of them, and in large patches. Throws DataError.
bool looks_like_mask(const Pixels& image);

/// Learns from some masks how all are to be read.
class MaskSurvey {
 public:
  /// Throws DataError.
  void add(const Pixels& mask);
  bool has_seen_enough() const noexcept;

  /// Sets the reading, or the doubt. Colours that are there already are those of a list of classes.
  void conclude(Annotations& annotations) const;

 private:
  StoredMask stored_{usual_max_pixels, /*as_colours=*/false};
  /// How many pixels have each value, as 0xRRGGBB.
  std::map<std::uint32_t, std::uint64_t> counts_;
  std::size_t masks_ = 0;
  bool is_lossy_ = false;
};

}  // namespace stoker::image::detail
