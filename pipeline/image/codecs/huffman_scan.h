#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdio>  // libjpeg's headers need FILE.
#include <span>

#include <jpeglib.h>

#include "stoker/pipeline/image/codecs/entry_points.h"
#include "stoker/pipeline/image/codecs/huffman_table.h"
#include "stoker/pipeline/image/codecs/scan_bytes.h"

namespace stoker::image::detail {

/// Decodes the Huffman codes of a JPEG that has one scan, in place of libjpeg, where they take 70%
/// of a photograph's time. It takes two coefficients at a look-up, and jumps or steps over the MCUs
/// outside the crop. It only handles sound data: the methods that move on return false on anything
/// irregular, which libjpeg must then decode and judge.
class HuffmanScan {
 public:
  /// Where one of each MCU's blocks goes in a row of tiles (see kernels/jpeg_pixels.h).
  struct TilePlace {
    JCOEF* tiles = nullptr;
    /// Its block of the row for the first MCU, and how many further on for each next one.
    unsigned first = 0;
    unsigned step = 1;
  };

  /// These two take a decoder that has been started, and has read no row.
  static bool suits(jpeg_decompress_struct& jpeg);
  /// `file` identifies the entry points. If it is empty, there are none.
  void start(const jpeg_decompress_struct& jpeg, std::span<const std::uint8_t> file);

  /// Goes forward to an MCU, counted from the first, and so shows that all before it are sound.
  bool seek(unsigned mcu) noexcept;
  /// Decodes the next MCU into libjpeg's blocks, which hold zeros.
  bool decode(JBLOCKROW* blocks) noexcept;
  /// Decodes the next `count` MCUs into tiles that hold zeros. There is a place for each block.
  bool decode(unsigned count, const TilePlace* places) noexcept;

  /// After the last MCU: whether bytes are left before the next marker.
  bool has_spare_bytes() noexcept;
  /// Keeps the entry points that it has passed.
  void finish() { points_.finish(); }

 private:
  struct Block {
    const HuffmanTable* dc;
    const HuffmanTable* ac;
    int component;
  };

  /// `Stride` is from one row of a block to the next, or 0 to store nothing.
  template <int Stride, class BlockAt>
  bool decode_mcu(const BlockAt& block_at) noexcept;
  bool restart() noexcept;

  std::array<HuffmanTable, NUM_HUFF_TBLS> dc_tables_;
  std::array<HuffmanTable, NUM_HUFF_TBLS> ac_tables_;
  std::array<Block, D_MAX_BLOCKS_IN_MCU> blocks_{};
  int block_count_ = 0;
  unsigned restart_interval_ = 0;

  ScanBytes bytes_;
  EntryPoints points_;
  ScanState state_;
  unsigned mcu_ = 0;
  /// How many restart markers lie before the last MCU that was decoded.
  unsigned restarts_ = 0;
};

}  // namespace stoker::image::detail
