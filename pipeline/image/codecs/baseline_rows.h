#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "stoker/pipeline/image/codecs/huffman_scan.h"
#include "stoker/pipeline/image/detail/scratch.h"
#include "stoker/pipeline/image/detail/view.h"

namespace stoker::image::detail {

/// Makes the rows of a region from a HuffmanScan, for the usual kinds of JPEG at their full size.
/// libjpeg transforms one block at a call, and this does a row of them with the widest vectors.
///
/// The usual kinds are grey, 4:4:4, 4:2:2 and 4:2:0. For the others, libjpeg makes the pixels.
class BaselineRows {
 public:
  /// These two take a decoder that has been started, and that suits the scan.
  static bool suits(const jpeg_decompress_struct& jpeg);
  void start(const jpeg_decompress_struct& jpeg, HuffmanScan& scan, const Region& region);

  /// Writes a row of the region, and up to `jpeg_slack` more pixels. Rows must come in order, and
  /// count from the image's top. Returns false on anything irregular.
  bool write(int row, std::uint8_t* pixels);
  /// How many MCUs libjpeg decodes for the rows above `bottom`.
  unsigned mcus_up_to(unsigned bottom) const noexcept;

 private:
  /// One component, for the columns of MCUs that the region needs.
  struct Plane {
    /// Its blocks in an MCU.
    Size blocks;
    int tiles_across = 0;
    /// One row of MCUs.
    std::int16_t* tiles = nullptr;
    /// The last two rows of MCUs, with a margin on either side.
    std::uint8_t* samples = nullptr;
    std::ptrdiff_t stride = 0;
    alignas(16) std::array<std::int16_t, DCTSIZE2> quantisation{};

    std::uint8_t* row(int y) const noexcept {
      const auto last = static_cast<unsigned>((2 * DCTSIZE * blocks.height) - 1);
      return samples + ((static_cast<unsigned>(y) & last) * stride);
    }
  };

  void lay_out(const jpeg_decompress_struct& jpeg);
  int other_chroma_row(int row) const noexcept;
  bool decode_next();
  bool transform(const Plane& plane) const;
  void repeat_edges(const Plane& plane) const;

  HuffmanScan* scan_ = nullptr;
  Region region_;
  int channels_ = 0;
  int components_ = 0;
  bool has_colour_ = false;
  Size luma_blocks_;
  Size chroma_size_;
  int mcus_down_ = 0;
  int mcu_rows_at_once_ = 1;
  int mcus_across_ = 0;
  int first_column_ = 0;
  int columns_ = 0;
  int next_mcu_row_ = 0;

  std::array<Plane, 3> planes_;
  std::array<HuffmanScan::TilePlace, D_MAX_BLOCKS_IN_MCU> places_;
  std::array<std::uint8_t*, 2> doubled_{};
  Scratch<std::int16_t> tiles_;
  Scratch<std::uint8_t> samples_;
};

}  // namespace stoker::image::detail
