#include "stoker/pipeline/image/codecs/bmp_header.h"

#include <algorithm>
#include <bit>
#include <cstdlib>

#include <fmt/format.h>

#include "stoker/pipeline/image/codecs/numbers.h"
#include "stoker/runtime/error.h"

namespace stoker::image::detail {
namespace {

constexpr std::size_t file_header_size = 14;
/// OS/2's first header, whose sides have 16 bits. The others all begin alike.
constexpr std::size_t core_header_size = 12;
/// Within the longer headers, and just after the usual one.
constexpr std::size_t masks_offset = 54;

enum class BmpCompression : std::uint8_t {
  none = 0,
  rle8 = 1,
  rle4 = 2,
  masks = 3,
  alpha_masks = 6
};

void require_bytes(std::span<const std::uint8_t> file, std::size_t count) {
  if (count <= file.size()) return;
  throw DataError(fmt::format("the BMP is cut short: it ends at byte {}, and its header at {}",
                              file.size(), count));
}

BmpCompression checked_compression(std::uint32_t number, unsigned bits) {
  const bool true_colour = bits == 16 || bits == 24 || bits == 32;
  if (!true_colour && bits != 1 && bits != 2 && bits != 4 && bits != 8 && number == 0) {
    throw DataError(fmt::format("the BMP has {} bits a pixel, not 1, 2, 4, 8, 16, 24 or 32", bits));
  }
  if (number == 0 || (number == 1 && bits == 8) || (number == 2 && bits == 4) ||
      ((number == 3 || number == 6) && true_colour)) {
    return static_cast<BmpCompression>(number);
  }
  throw DataError(
      fmt::format("the BMP has compression {} with {} bits a pixel, which Stoker does not decode. "
                  "Convert it to PNG",
                  number, bits));
}

bool is_one_run(std::uint32_t mask) {
  return std::countl_zero(mask) + std::countr_zero(mask) + std::popcount(mask) >= 32;
}

std::array<std::uint32_t, 3> read_masks(std::span<const std::uint8_t> file) {
  std::array<std::uint32_t, 3> masks{};
  for (std::size_t c = 0; c < masks.size(); ++c) {
    masks[c] = little_endian(file, masks_offset + (4 * c), 4);
    if (!is_one_run(masks[c])) {
      throw DataError(fmt::format("the BMP is damaged: its colour mask {:#x} has a gap", masks[c]));
    }
  }
  return masks;
}

}  // namespace

BmpHeader read_bmp_header(std::span<const std::uint8_t> file, std::int64_t max_pixels) {
  const std::size_t header_size = little_endian(file, file_header_size, 4);
  const bool is_core = header_size == core_header_size;
  if (!is_core && header_size < 16) {
    throw DataError(fmt::format("the BMP is damaged: no header has {} bytes", header_size));
  }
  std::size_t end = file_header_size + header_size;
  require_bytes(file, end);
  // OS/2's second header may stop after any field, and the rest are then 0.
  const auto field = [file, end](std::size_t offset, std::size_t size) {
    return offset + size <= end ? little_endian(file, offset, size) : 0;
  };

  BmpHeader header;
  const std::int64_t width = static_cast<std::int32_t>(field(18, is_core ? 2 : 4));
  const std::int64_t height = static_cast<std::int32_t>(is_core ? field(20, 2) : field(22, 4));
  header.size = checked_size(std::abs(height), width, max_pixels);
  header.top_down = height < 0;
  header.bits = field(is_core ? 24 : 28, 2);
  const BmpCompression compression = checked_compression(field(30, 4), header.bits);
  header.run_length = compression == BmpCompression::rle8 || compression == BmpCompression::rle4;

  if (compression == BmpCompression::masks || compression == BmpCompression::alpha_masks) {
    end = std::max(end, masks_offset + (compression == BmpCompression::masks ? 12 : 16));
    require_bytes(file, end);
    header.masks = read_masks(file);
    const std::uint32_t alpha =
        end >= masks_offset + 16 ? little_endian(file, masks_offset + 12, 4) : 0;
    if (is_one_run(alpha)) header.alpha_mask = alpha;
  }
  if (header.masks == std::array<std::uint32_t, 3>{}) {
    header.masks = header.bits == 16 ? std::array{0x7C00U, 0x3E0U, 0x1FU}
                                     : std::array{0xFF0000U, 0xFF00U, 0xFFU};
  }

  const std::size_t entry_size = is_core ? 3 : 4;
  std::size_t colours = header.bits <= 8 ? std::size_t{1} << header.bits : 0;
  if (field(46, 4) != 0) colours = std::min<std::size_t>(colours, field(46, 4));
  // Some writers leave the offset of the pixels at 0, or forget to count the palette.
  std::size_t start = field(10, 4);
  if (start <= end) start = end + (colours * entry_size);
  require_bytes(file, start);
  for (std::size_t i = 0; i < std::min(colours, (start - end) / entry_size); ++i) {
    std::ranges::reverse_copy(file.subspan(end + (i * entry_size), 3), header.palette[i].begin());
  }
  header.data = file.subspan(start);
  return header;
}

}  // namespace stoker::image::detail
