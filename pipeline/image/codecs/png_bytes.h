#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "stoker/pipeline/image/detail/scratch.h"
#include "stoker/pipeline/image/detail/view.h"

struct libdeflate_decompressor;

namespace stoker::image::detail {

/// Reads a PNG of one byte a pixel that is not interlaced, as masks are. Those compress so well
/// that libpng's row by row inflating takes several times as long as all at once.
class PngBytes {
 public:
  PngBytes();

  void start() noexcept { deflated_.clear(); }
  void add_data(std::span<const std::uint8_t> chunk) {
    deflated_.insert(deflated_.end(), chunk.begin(), chunk.end());
  }
  /// Nothing if the data is in any way irregular, which libpng then judges.
  std::optional<View> read(Size size, const Region& region);

 private:
  std::unique_ptr<libdeflate_decompressor, void (*)(libdeflate_decompressor*)> inflater_;
  std::vector<std::uint8_t> deflated_;
  Scratch<std::uint8_t> rows_;
};

}  // namespace stoker::image::detail
