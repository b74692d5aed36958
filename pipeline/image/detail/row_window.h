#pragma once

#include <cstdint>

#include "stoker/pipeline/image/codecs/decoder.h"
#include "stoker/pipeline/image/detail/scratch.h"

namespace stoker::image::detail {

/// Copies pixels of 1, 3 or 4 channels into rows of 1 or 3 with no gaps.
void copy_as(const View& pixels, int channels, std::uint8_t* rows);

/// A few rows of a region, which move down it as its source gives them in strips.
class RowWindow {
 public:
  /// False if the source has no strips. No call of `rows` may ask for more than `most_rows`.
  bool start(Source& source, const Region& region, int channels, int most_rows);

  /// They count from the region's top, and neither end may lie above that of the call before.
  View rows(int first, int count);

 private:
  Source* source_ = nullptr;
  Scratch<std::uint8_t> memory_;
  std::uint8_t* pixels_ = nullptr;
  int width_ = 0;
  int channels_ = 0;
  int first_ = 0;
  int end_ = 0;
};

}  // namespace stoker::image::detail
