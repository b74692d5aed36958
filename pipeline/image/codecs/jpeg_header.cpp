#include "stoker/pipeline/image/codecs/jpeg_header.h"

#include <algorithm>
#include <string_view>

#include "stoker/pipeline/image/codecs/decoder.h"
#include "stoker/pipeline/image/codecs/exif.h"
#include "stoker/pipeline/image/codecs/numbers.h"
#include "stoker/runtime/error.h"

namespace stoker::image::detail {
namespace {

/// Compressed data escapes every 0xFF, so these two bytes can only be the marker. It is nearly
/// always last, so the search runs backwards.
bool has_end_marker(const std::uint8_t* scans, std::size_t size) {
  const std::string_view bytes(reinterpret_cast<const char*>(scans), size);
  return bytes.rfind("\xFF\xD9") != std::string_view::npos;
}

/// A Huffman code has at least one bit, so the first scan needs as many as it has blocks. libjpeg
/// would find that out only after asking for the memory of all of them.
void check_enough_data(const jpeg_decompress_struct& jpeg) {
  if (jpeg.arith_code != FALSE) return;
  std::size_t blocks = 0;
  for (const jpeg_component_info* component : std::span(jpeg.cur_comp_info, jpeg.comps_in_scan)) {
    blocks += std::size_t{component->width_in_blocks} * component->height_in_blocks;
  }
  if (blocks / 8 > jpeg.src->bytes_in_buffer) {
    refuse_too_few_bytes("JPEG", jpeg.src->bytes_in_buffer,
                         {static_cast<int>(jpeg.image_height), static_cast<int>(jpeg.image_width)});
  }
}

}  // namespace

void check_scans(const jpeg_decompress_struct& jpeg) {
  // Only after the header: a thumbnail within it has an end marker of its own.
  if (!has_end_marker(jpeg.src->next_input_byte, jpeg.src->bytes_in_buffer)) {
    throw DataError("the JPEG is cut short: it has no end marker");
  }
  check_enough_data(jpeg);
}

/// Looks at the segments where they lie, since libjpeg would copy all that it is asked to keep.
int orientation_in_segments(std::span<const std::uint8_t> header) noexcept {
  for (std::size_t at = 2; at + 4 <= header.size();) {
    const std::uint8_t marker = header[at + 1];
    const bool has_length = marker >= 0xC0 && marker != 0xFF && (marker & 0xF8U) != JPEG_RST0;
    if (header[at] != 0xFF || !has_length) {
      ++at;
      continue;
    }
    const std::size_t length = std::max<std::size_t>(big_endian(header, at + 2, 2), 2);
    if (length > header.size() - at - 2) break;
    const std::span<const std::uint8_t> segment = header.subspan(at + 4, length - 2);
    if (marker == JPEG_APP0 + 1 && has_exif_name(segment)) return exif_orientation(segment);
    at += 2 + length;
  }
  return 1;
}

}  // namespace stoker::image::detail
