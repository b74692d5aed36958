#pragma once

#include <cstddef>
#include <cstdio>  // libjpeg's headers need FILE.
#include <string>

#include <jpeglib.h>

// Stoker reaches into libjpeg in two places that it does not promise to keep. The library that is
// loaded need not be the one whose headers were compiled, so each is tried before it is used.

namespace stoker::image::detail {

struct JpegHooks {
  /// Whether `decode_mcu_of` is where the library keeps that function, for `HuffmanScan` to
  /// replace.
  bool replaces_huffman = false;
  /// Whether `alloc_small` is asked for the tables, so that they can be made to last for one image.
  /// Without that, the decoder's state is made anew for each image.
  bool shortens_tables = false;
};

using DecodeMcu = boolean (*)(j_decompress_ptr jpeg, JBLOCKROW* blocks);

/// The private `jpeg_entropy_decoder` has begun with `start_pass` and `decode_mcu` since before
/// libjpeg-turbo, whose packages do not all install the header.
inline constexpr std::size_t decode_mcu_slot = 1;

inline DecodeMcu& decode_mcu_of(const jpeg_decompress_struct& jpeg,
                                std::size_t slot = decode_mcu_slot) noexcept {
  return reinterpret_cast<DecodeMcu*>(jpeg.entropy)[slot];
}

inline bool is_table_size(std::size_t bytes) noexcept {
  return bytes == sizeof(JQUANT_TBL) || bytes == sizeof(JHUFF_TBL);
}

/// Decodes `jpeg_test_picture` while it watches both places, and changes nothing that the library
/// does. The function in `slot` must be its own, and be called once for each block of pixels.
JpegHooks probe_jpeg_hooks(std::size_t slot = decode_mcu_slot);

/// The hooks that decoders use: those that the probe finds, if they give the library's pixels. With
/// STOKER_PLAIN_JPEG in the environment there are none. The first call decides.
const JpegHooks& jpeg_hooks();

/// A small baseline JPEG of noise in colour.
const std::string& jpeg_test_picture();

}  // namespace stoker::image::detail
