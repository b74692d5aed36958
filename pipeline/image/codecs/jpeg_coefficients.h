#pragma once

#include <cstddef>
#include <cstdio>  // libjpeg's headers need FILE.
#include <vector>

#include <jpeglib.h>

#include "stoker/pipeline/image/detail/scratch.h"

namespace stoker::image::detail {

/// A JPEG of several scans, such as a progressive one, needs all its coefficients at once: up to
/// six bytes a pixel. This keeps them for libjpeg in scratch memory, which the budget counts.
class JpegCoefficients {
 public:
  /// Once the header has been read, makes room for what `jpeg_start_decompress` will ask for.
  void prepare(const jpeg_decompress_struct& jpeg);

  /// For `request_virt_barray`. The array holds zeros, and is null if it is not one of those.
  jvirt_barray_ptr request(std::size_t blocks_across, std::size_t rows) noexcept;
  /// For `access_virt_barray`.
  static JBLOCKARRAY access(jvirt_barray_ptr array, JDIMENSION first_row) noexcept {
    return reinterpret_cast<JBLOCKARRAY>(array) + first_row;
  }

 private:
  Scratch<JCOEF> memory_;
  JBLOCKROW unused_ = nullptr;
  std::size_t unused_blocks_ = 0;
  std::vector<JBLOCKROW> rows_;
};

}  // namespace stoker::image::detail
