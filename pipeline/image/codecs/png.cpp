#include <algorithm>
#include <new>
#include <optional>
#include <string_view>

#include <fmt/format.h>
#include <png.h>
#include <zlib.h>

#include "stoker/pipeline/image/codecs/decoder.h"
#include "stoker/pipeline/image/codecs/error_trap.h"
#include "stoker/pipeline/image/codecs/exif.h"
#include "stoker/pipeline/image/codecs/png_bytes.h"
#include "stoker/pipeline/image/detail/scratch.h"
#include "stoker/runtime/error.h"

namespace stoker::image::detail {
namespace {

constexpr std::size_t signature_size = 8;
/// A chunk's length and type stand before its data, and its CRC after.
constexpr std::size_t chunk_frame = 12;
/// Deflate can give 258 bytes for 2 bits, and no more.
constexpr std::size_t best_deflation = 1032;

struct Chunk {
  std::string_view type;
  std::span<const std::uint8_t> data;
};

/// Checks the CRC of the chunks that pixels depend on, whose types begin with a capital.
Chunk checked_chunk(std::span<const std::uint8_t> file, std::size_t offset) {
  const std::span<const std::uint8_t> rest = file.subspan(offset);
  if (rest.size() < chunk_frame || png_get_uint_32(rest.data()) > rest.size() - chunk_frame) {
    throw DataError("the PNG is cut short: it has no end chunk");
  }
  const std::size_t length = png_get_uint_32(rest.data());
  const std::uint8_t* const type = &rest[4];
  const std::uint8_t* const crc = &rest[8 + length];
  const bool is_critical = (type[0] & 0x20U) == 0;
  if (is_critical && crc32_z(0, type, 4 + length) != png_get_uint_32(crc)) {
    throw DataError(fmt::format("the PNG is damaged: its chunk at byte {} fails its CRC", offset));
  }
  return {{reinterpret_cast<const char*>(type), 4}, rest.subspan(8, length)};
}

std::size_t samples_of(int colour_type) noexcept {
  if (colour_type == PNG_COLOR_TYPE_RGB_ALPHA) return 4;
  if (colour_type == PNG_COLOR_TYPE_RGB) return 3;
  return colour_type == PNG_COLOR_TYPE_GRAY_ALPHA ? 2 : 1;
}

/// libpng's state, which serves one image only.
struct Reader {
  explicit Reader(ErrorTrap& trap) {
    const auto fail = [](png_structp failed, png_const_charp message) {
      static_cast<ErrorTrap*>(png_get_error_ptr(failed))->raise(message);
    };
    const auto ignore = [](png_structp /*png*/, png_const_charp /*warning*/) {};
    trap.run([&] { png = png_create_read_struct(PNG_LIBPNG_VER_STRING, &trap, fail, ignore); });
    info = png_create_info_struct(png);
    if (info == nullptr) {
      png_destroy_read_struct(&png, nullptr, nullptr);
      throw std::bad_alloc();
    }
  }
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;
  ~Reader() { png_destroy_read_struct(&png, &info, nullptr); }

  png_structp png = nullptr;
  png_infop info = nullptr;
};

class PngDecoder final : public Decoder {
 public:
  explicit PngDecoder(const Decoding& decoding) : decoding_(decoding) {}

  /// Walks the chunks itself, because libpng would not see damage beyond the region's last row,
  /// nor the CRC of the chunk that holds that row.
  Size open(std::span<const std::uint8_t> file) override {
    Chunk chunk = checked_chunk(file, signature_size);
    if (chunk.type != "IHDR" || chunk.data.size() != 13) {
      throw DataError("the PNG is damaged: it does not begin with its header");
    }
    size_ = checked_size(png_get_uint_32(&chunk.data[4]), png_get_uint_32(chunk.data.data()),
                         decoding_.max_pixels);
    const std::size_t depth = chunk.data[8];
    const int colour_type = chunk.data[9];
    has_indices_ =
        depth <= 8 && (colour_type == PNG_COLOR_TYPE_PALETTE || colour_type == PNG_COLOR_TYPE_GRAY);
    orientation_ = 1;
    depth_ = {(colour_type & PNG_COLOR_MASK_ALPHA) != 0, depth == 16 ? 16 : 8};
    is_interlaced_ = chunk.data[12] != PNG_INTERLACE_NONE;
    is_mask_of_bytes_ = decoding_.palette_indices && has_indices_ && depth == 8 && !is_interlaced_;
    bytes_.start();
    std::size_t deflated = 0;
    for (std::size_t offset = signature_size; chunk.type != "IEND";) {
      offset += chunk_frame + chunk.data.size();
      chunk = checked_chunk(file, offset);
      if (chunk.type == "IDAT") deflated += chunk.data.size();
      if (chunk.type == "IDAT" && is_mask_of_bytes_) bytes_.add_data(chunk.data);
      if (chunk.type == "tRNS") depth_.has_alpha = true;
      if (chunk.type == "eXIf") orientation_ = exif_orientation(chunk.data);
    }
    if (area(size_) * depth * samples_of(colour_type) / 8 > deflated * best_deflation) {
      refuse_too_few_bytes("PNG", deflated, size_);
    }
    file_ = file;
    return size_;
  }

  int orientation() const noexcept override { return orientation_; }
  bool has_indices() const noexcept override { return has_indices_; }
  Depth depth() const noexcept override { return depth_; }

  View read(const Region& region, int /*channels*/) override {
    const std::optional<View> mask = is_mask_of_bytes_ ? bytes_.read(size_, region) : std::nullopt;
    return mask ? *mask : read_rows(region, /*as_stored=*/false);
  }

  bool begin_strips(const Region& region, int /*channels*/) override {
    if (is_interlaced_) return false;
    unread_ = file_;
    strip_ = region;
    const Reader& reader = strip_reader_.emplace(trap_);
    trap_.run([&] {
      start(reader, /*as_stored=*/false);
      for (int y = 0; y < region.top; ++y) png_read_row(reader.png, nullptr, nullptr);
    });
    return true;
  }

  View next_strip(int rows) override {
    const Reader& reader = *strip_reader_;
    const Size size{rows, size_.width};
    const int channels = png_get_channels(reader.png, reader.info);
    std::uint8_t* const pixels = pixels_.room_for(area(size) * channels);
    const View decoded = View::dense(pixels, size, channels);
    trap_.run([&] {
      for (int y = 0; y < rows; ++y)
        png_read_row(reader.png, pixels + (y * decoded.stride), nullptr);
    });
    return decoded.crop({0, strip_.left, {rows, strip_.size.width}});
  }

  StoredPixels read_stored() override {
    const View bytes = read_rows({.size = size_}, /*as_stored=*/true);
    return {bytes.data, size_, bytes.channels / (depth_.bits / 8), depth_.bits};
  }

 private:
  /// The view's channels are the bytes of a pixel.
  View read_rows(const Region& region, bool as_stored) {
    unread_ = file_;
    const Reader reader(trap_);
    int passes = 0;
    trap_.run([&] { passes = start(reader, as_stored); });

    // libpng drops the rows that are given no place.
    const Size kept{region.size.height, size_.width};
    const int channels =
        png_get_channels(reader.png, reader.info) * (as_stored ? depth_.bits / 8 : 1);
    std::uint8_t* const pixels = pixels_.room_for(area(kept) * channels);
    const View decoded = View::dense(pixels, kept, channels);
    trap_.run([&] {
      const int bottom = region.top + kept.height;
      for (int pass = 1; pass <= passes; ++pass) {
        for (int y = 0; y < (pass == passes ? bottom : size_.height); ++y) {
          const bool wanted = y >= region.top && y < bottom;
          png_read_row(reader.png, wanted ? pixels + ((y - region.top) * decoded.stride) : nullptr,
                       nullptr);
        }
      }
    });
    return decoded.crop({0, region.left, region.size});
  }

  /// Asks for grey or RGB with no gamma, and no blending with a background. Returns the number of
  /// passes over the rows, which is seven for an interlaced image.
  int start(const Reader& reader, bool as_stored) {
    png_struct* const png = reader.png;
    png_set_read_fn(png, &unread_, supply);
    png_set_user_limits(png, max_side, max_side);
    png_set_crc_action(png, PNG_CRC_QUIET_USE, PNG_CRC_QUIET_USE);
    // Text and colour profiles are not even inflated.
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
    png_read_info(png, reader.info);
    if (decoding_.palette_indices) {
      png_set_packing(png);
    } else {
      png_set_expand(png);
    }
    if (as_stored) {
      png_set_swap(png);
    } else {
      png_set_strip_16(png);
      png_set_strip_alpha(png);
    }
    const int passes = png_set_interlace_handling(png);
    png_read_update_info(png, reader.info);
    return passes;
  }

  static void supply(png_structp png, png_bytep to, std::size_t count) {
    auto& unread = *static_cast<std::span<const std::uint8_t>*>(png_get_io_ptr(png));
    if (count > unread.size()) png_error(png, "it is cut short");
    std::copy_n(unread.data(), count, to);
    unread = unread.subspan(count);
  }

  Decoding decoding_;
  ErrorTrap trap_{"the PNG cannot be decoded: "};
  std::span<const std::uint8_t> file_;
  std::span<const std::uint8_t> unread_;
  Size size_;
  Depth depth_;
  int orientation_ = 1;
  bool has_indices_ = false;
  bool is_mask_of_bytes_ = false;
  bool is_interlaced_ = false;
  Region strip_;
  std::optional<Reader> strip_reader_;
  PngBytes bytes_;
  Scratch<std::uint8_t> pixels_;
};

}  // namespace

std::unique_ptr<Decoder> make_png_decoder(const Decoding& decoding) {
  return std::make_unique<PngDecoder>(decoding);
}

}  // namespace stoker::image::detail
