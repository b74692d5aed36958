#include <algorithm>
#include <memory>
#include <new>
#include <string_view>

#include <fmt/format.h>
#include <webp/decode.h>
#include <webp/demux.h>

#include "stoker/pipeline/image/codecs/decoder.h"
#include "stoker/pipeline/image/codecs/exif.h"
#include "stoker/pipeline/image/codecs/numbers.h"
#include "stoker/pipeline/image/detail/scratch.h"
#include "stoker/runtime/error.h"

namespace stoker::image::detail {
namespace {

/// A chunk's type and length, which stand before its data. The whole file is a chunk too.
constexpr std::size_t riff_frame = 8;

/// Alpha that is dropped need not be decoded.
std::span<const std::uint8_t> without_alpha(std::span<const std::uint8_t> chunks) noexcept {
  while (chunks.size() >= riff_frame &&
         std::string_view(reinterpret_cast<const char*>(chunks.data()), 3) != "VP8") {
    const std::size_t length = little_endian(chunks, 4, 4);
    chunks = chunks.subspan(std::min(riff_frame + length + (length % 2), chunks.size()));
  }
  return chunks;
}

class WebpDecoder final : public Decoder {
 public:
  explicit WebpDecoder(const Decoding& decoding) : max_pixels_(decoding.max_pixels) {}

  Size open(std::span<const std::uint8_t> file) override {
    const std::size_t length = riff_frame + little_endian(file, 4, 4);
    if (length > file.size()) {
      throw DataError(fmt::format("the WebP is cut short ({} of {} bytes)", file.size(), length));
    }
    const WebPData data{file.data(), length};
    const std::unique_ptr<WebPDemuxer, void (*)(WebPDemuxer*)> chunks(WebPDemux(&data),
                                                                      WebPDemuxDelete);
    WebPIterator first{};
    if (!chunks || WebPDemuxGetFrame(chunks.get(), 1, &first) == 0) {
      throw DataError("the WebP is damaged: its chunks do not make up an image");
    }
    frame_ = {first.y_offset, first.x_offset, {first.height, first.width}};
    bitstream_ = {first.fragment.bytes, first.fragment.size};
    has_alpha_ = first.has_alpha != 0;
    WebPDemuxReleaseIterator(&first);

    WebPChunkIterator exif{};
    const bool has_exif = WebPDemuxGetChunk(chunks.get(), "EXIF", 1, &exif) != 0;
    orientation_ = has_exif ? exif_orientation({exif.chunk.bytes, exif.chunk.size}) : 1;
    WebPDemuxReleaseChunkIterator(&exif);

    // The demuxer has checked that the frame lies within the canvas.
    size_ = checked_size(WebPDemuxGetI(chunks.get(), WEBP_FF_CANVAS_HEIGHT),
                         WebPDemuxGetI(chunks.get(), WEBP_FF_CANVAS_WIDTH), max_pixels_);
    return size_;
  }

  int orientation() const noexcept override { return orientation_; }
  Depth depth() const noexcept override { return {.has_alpha = has_alpha_}; }

  View read(const Region& region, int /*channels*/) override { return on_canvas(region, 3); }
  StoredPixels read_stored() override { return {on_canvas({.size = size_}, 4).data, size_, 4}; }

 private:
  View on_canvas(const Region& region, int channels) {
    const View frame = decode_frame(channels);
    const Region shown = overlap(region, frame_);
    if (shown.size == region.size) return frame.crop(relative(region, frame_));

    // An animation's first frame may leave part of the canvas out, and that is transparent black.
    std::uint8_t* const pixels = canvas_.room_for(area(region.size) * channels);
    const View canvas = View::dense(pixels, region.size, channels);
    std::fill_n(pixels, area(region.size) * channels, 0);
    const Region to = relative(shown, region);
    for (int y = 0; y < shown.size.height; ++y) {
      std::copy_n(frame.crop(relative(shown, frame_)).row(y), shown.size.width * channels,
                  pixels + ((to.top + y) * canvas.stride) + (std::ptrdiff_t{to.left} * channels));
    }
    return canvas;
  }

  /// All of it, since libwebp's own crops change the colours at their edges.
  View decode_frame(int channels) {
    const std::ptrdiff_t bytes = area(frame_.size) * channels;
    std::uint8_t* const pixels = pixels_.room_for(bytes);
    WebPDecoderConfig config{};
    WebPInitDecoderConfig(&config);
    config.output.colorspace = channels == 3 ? MODE_RGB : MODE_RGBA;
    config.output.is_external_memory = 1;
    config.output.u.RGBA = {pixels, frame_.size.width * channels, static_cast<std::size_t>(bytes)};
    const auto chunks = channels == 3 ? without_alpha(bitstream_) : bitstream_;
    // libwebp has a lossless picture as ARGB in memory of its own, and alpha is one too.
    const bool is_lossy = chunks.size() > 3 && chunks[3] == ' ';
    const stoker::detail::ScratchCharge for_libwebp(is_lossy ? 0 : 4 * area(frame_.size));
    const VP8StatusCode status = WebPDecode(chunks.data(), chunks.size(), &config);
    // libwebp also calls damage to the alpha a lack of memory.
    if (status == VP8_STATUS_OUT_OF_MEMORY && channels == 3) throw std::bad_alloc();
    if (status != VP8_STATUS_OK) {
      throw DataError("the WebP cannot be decoded: its compressed data is damaged");
    }
    return View::dense(pixels, frame_.size, channels);
  }

  std::int64_t max_pixels_;
  Size size_;
  Region frame_;
  bool has_alpha_ = false;
  std::span<const std::uint8_t> bitstream_;
  int orientation_ = 1;
  Scratch<std::uint8_t> pixels_;
  Scratch<std::uint8_t> canvas_;
};

}  // namespace

std::unique_ptr<Decoder> make_webp_decoder(const Decoding& decoding) {
  return std::make_unique<WebpDecoder>(decoding);
}

}  // namespace stoker::image::detail
