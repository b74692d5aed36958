#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <optional>

#include <fmt/format.h>

#include "stoker/pipeline/image/codecs/decoder.h"
#include "stoker/pipeline/image/codecs/tiff_file.h"
#include "stoker/runtime/error.h"

namespace stoker::image::detail {
namespace {

static_assert(std::endian::native == std::endian::little);

/// Four samples of 16 bits.
constexpr std::int64_t most_bytes_a_pixel = 8;
/// A small image may still have tiles of a usual size, and tables of its own.
constexpr std::int64_t least_allowance = std::int64_t{16} << 20U;

/// Divides each colour by its alpha.
template <class Value>
void straighten(std::uint8_t* bytes, std::ptrdiff_t pixels, int channels) {
  constexpr std::uint32_t full = static_cast<Value>(-1);
  std::array<Value, 4> pixel{};
  const std::size_t pixel_bytes = channels * sizeof(Value);
  for (; pixels > 0; --pixels, bytes += pixel_bytes) {
    std::memcpy(pixel.data(), bytes, pixel_bytes);
    const std::uint32_t alpha = pixel[channels - 1];
    for (int c = 0; alpha != 0 && c < channels - 1; ++c)
      pixel[c] = static_cast<Value>(std::min(pixel[c] * full / alpha, full));
    std::memcpy(bytes, pixel.data(), pixel_bytes);
  }
}

/// Grey and RGB of 8 or 16 bits are read as they are stored. libtiff makes RGB of the other kinds.
class TiffDecoder final : public Decoder {
 public:
  explicit TiffDecoder(const Decoding& decoding) : decoding_(decoding) {}

  Size open(std::span<const std::uint8_t> file) override {
    image_.reset();
    const std::int64_t most_pixels = std::min(decoding_.max_pixels, INT64_MAX / 16);
    const TiffFile& tiff =
        file_.emplace(file, least_allowance + (most_pixels * most_bytes_a_pixel));
    size_ = checked_size(tiff.tag<std::uint32_t>(TIFFTAG_IMAGELENGTH),
                         tiff.tag<std::uint32_t>(TIFFTAG_IMAGEWIDTH), decoding_.max_pixels);
    orientation_ = std::clamp<int>(tiff.tag<std::uint16_t>(TIFFTAG_ORIENTATION), 1, 8);
    read_kind(tiff);
    check_blocks(tiff, file.size());
    return size_;
  }

  int orientation() const noexcept override { return orientation_; }
  bool is_always_turned() const noexcept override { return true; }
  bool has_indices() const noexcept override { return has_indices_; }
  Depth depth() const noexcept override { return depth_; }

  View read(const Region& region, int /*channels*/) override {
    return narrowed(read_stored(), depth_.bits, narrowed_).crop(region);
  }

  StoredPixels read_stored() override {
    if (!image_) image_ = as_stored_ ? read_samples() : read_converted();
    return *image_;
  }

 private:
  void read_kind(const TiffFile& tiff) {
    const int bits = tiff.tag<std::uint16_t>(TIFFTAG_BITSPERSAMPLE);
    const auto format = tiff.tag<std::uint16_t>(TIFFTAG_SAMPLEFORMAT);
    samples_ = tiff.tag<std::uint16_t>(TIFFTAG_SAMPLESPERPIXEL);
    photometric_ = tiff.tag<std::uint16_t>(TIFFTAG_PHOTOMETRIC);
    if ((format != SAMPLEFORMAT_UINT && format != SAMPLEFORMAT_VOID) || bits > 16) {
      throw DataError(fmt::format(
          "the TIFF holds {} of {} bits, which have no set range. Scale them to uint8 or uint16",
          format == SAMPLEFORMAT_IEEEFP ? "floats" : "signed or wide integers", bits));
    }
    const bool grey =
        photometric_ == PHOTOMETRIC_MINISBLACK || photometric_ == PHOTOMETRIC_MINISWHITE;
    colours_ = photometric_ == PHOTOMETRIC_RGB ? 3 : 1;
    if ((grey || colours_ == 3) && (samples_ < colours_ || samples_ > colours_ + 1)) {
      throw DataError(fmt::format(
          "the TIFF has {} bands, and a picture has 1 or 3 and perhaps an alpha. Save the bands "
          "that are wanted as grey or RGB",
          samples_));
    }
    has_indices_ = bits == 8 && samples_ == 1 && (grey || photometric_ == PHOTOMETRIC_PALETTE);
    as_stored_ = ((grey || colours_ == 3) && (bits == 8 || bits == 16)) ||
                 (has_indices_ && decoding_.palette_indices);

    std::uint16_t extras = 0;
    const std::uint16_t* kinds = nullptr;
    TIFFGetFieldDefaulted(tiff.get(), TIFFTAG_EXTRASAMPLES, &extras, &kinds);
    const int extra = extras > 0 ? kinds[0] : EXTRASAMPLE_UNSPECIFIED;
    premultiplied_ = extra == EXTRASAMPLE_ASSOCALPHA;
    depth_ = {};
    if (as_stored_) depth_ = {samples_ > colours_ && extra != EXTRASAMPLE_UNSPECIFIED, bits};
  }

  /// A block is a strip or a tile.
  void check_blocks(const TiffFile& tiff, std::uint64_t file_size) {
    tiled_ = TIFFIsTiled(tiff.get()) != 0;
    const std::int64_t rows = tiff.tag<std::uint32_t>(TIFFTAG_ROWSPERSTRIP);
    block_ = tiled_ ? checked_size(tiff.tag<std::uint32_t>(TIFFTAG_TILELENGTH),
                                   tiff.tag<std::uint32_t>(TIFFTAG_TILEWIDTH),
                                   std::max(decoding_.max_pixels, least_allowance / 16))
                    : Size{static_cast<int>(std::clamp<std::int64_t>(rows, 1, size_.height)),
                           size_.width};
    const std::uint32_t blocks =
        tiled_ ? TIFFNumberOfTiles(tiff.get()) : TIFFNumberOfStrips(tiff.get());
    for (std::uint32_t block = 0; block < blocks; ++block) {
      const std::uint64_t offset = TIFFGetStrileOffset(tiff.get(), block);
      const std::uint64_t bytes = TIFFGetStrileByteCount(tiff.get(), block);
      if (bytes == 0 || offset > file_size || bytes > file_size - offset)
        throw DataError("the TIFF is cut short or damaged: it lacks some of its pixels");
    }
    const bool plain = tiff.tag<std::uint16_t>(TIFFTAG_COMPRESSION) == COMPRESSION_NONE;
    if (plain && area(size_) / 8 > static_cast<std::int64_t>(file_size))
      refuse_too_few_bytes("TIFF", file_size, size_);
  }

  StoredPixels read_samples() {
    const int channels = colours_ + (depth_.has_alpha ? 1 : 0);
    const std::ptrdiff_t bytes = area(size_) * channels * (depth_.bits / 8);
    std::uint8_t* const pixels = pixels_.room_for(bytes);
    const bool planar = file_->tag<std::uint16_t>(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE;
    for (int plane = 0; plane < (planar ? channels : 1); ++plane) {
      for (int top = 0; top < size_.height; top += block_.height) {
        for (int left = 0; left < size_.width; left += block_.width) {
          const Region place = overlap({top, left, block_}, {.size = size_});
          read_block(place, plane, planar ? 1 : samples_, channels, pixels);
        }
      }
    }
    if (photometric_ == PHOTOMETRIC_MINISWHITE && !decoding_.palette_indices) {
      const int value_bytes = depth_.bits / 8;
      for (std::ptrdiff_t i = 0; i < bytes; ++i) {
        if (i / value_bytes % channels == 0) pixels[i] = UINT8_MAX - pixels[i];
      }
    }
    if (depth_.has_alpha && premultiplied_) {
      (depth_.bits == 8 ? straighten<std::uint8_t> : straighten<std::uint16_t>)(pixels, area(size_),
                                                                                channels);
    }
    return {pixels, size_, channels, depth_.bits};
  }

  /// The block has `samples` values a pixel, which go to the `channels` from `plane` on.
  void read_block(const Region& place, int plane, int samples, int channels, std::uint8_t* pixels) {
    const std::ptrdiff_t value_bytes = depth_.bits / 8;
    const std::ptrdiff_t from_step = samples * value_bytes;
    const std::ptrdiff_t to_step = channels * value_bytes;
    const std::ptrdiff_t bytes = from_step * block_.width * place.size.height;
    std::uint8_t* const block = block_bytes_.room_for(bytes);
    TIFF* const tiff = file_->get();
    const auto sample = static_cast<std::uint16_t>(plane);
    const tmsize_t given =
        tiled_
            ? TIFFReadEncodedTile(tiff, TIFFComputeTile(tiff, place.left, place.top, 0, sample),
                                  block, bytes)
            : TIFFReadEncodedStrip(tiff, TIFFComputeStrip(tiff, place.top, sample), block, bytes);
    file_->require(given == bytes);
    for (std::ptrdiff_t y = 0; y < place.size.height; ++y) {
      const std::uint8_t* const from = block + (y * block_.width * from_step);
      std::uint8_t* const to =
          pixels + (((place.top + y) * size_.width + place.left) * to_step) + (plane * value_bytes);
      if (from_step == to_step) {
        std::copy_n(from, place.size.width * to_step, to);
        continue;
      }
      for (std::ptrdiff_t x = 0; x < place.size.width; ++x)
        std::copy_n(from + (x * from_step), std::min(from_step, to_step), to + (x * to_step));
    }
  }

  StoredPixels read_converted() {
    std::uint32_t* const raster = raster_.room_for(area(size_));
    // libtiff mirrors the image unless it is asked for the orientation that the file has.
    file_->require(TIFFReadRGBAImageOriented(file_->get(), size_.width, size_.height, raster,
                                             orientation_, /*stop_on_error=*/1) != 0);
    const StoredPixels rgba{reinterpret_cast<const std::uint8_t*>(raster), size_, 4};
    return {narrowed(rgba, 8, pixels_).data, size_, 3};
  }

  Decoding decoding_;
  std::optional<TiffFile> file_;
  Size size_;
  Size block_;
  int orientation_ = 1;
  int photometric_ = 0;
  int samples_ = 0;
  int colours_ = 0;
  Depth depth_;
  bool tiled_ = false;
  bool as_stored_ = false;
  bool premultiplied_ = false;
  bool has_indices_ = false;

  std::optional<StoredPixels> image_;
  Scratch<std::uint8_t> block_bytes_;
  Scratch<std::uint32_t> raster_;
  Scratch<std::uint8_t> pixels_;
  Scratch<std::uint8_t> narrowed_;
};

}  // namespace

std::unique_ptr<Decoder> make_tiff_decoder(const Decoding& decoding) {
  return std::make_unique<TiffDecoder>(decoding);
}

}  // namespace stoker::image::detail
