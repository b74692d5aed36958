#include "stoker/pipeline/image/codecs/codecs.h"

#include <algorithm>
#include <array>
#include <string>
#include <string_view>

#include <fmt/format.h>

#include "stoker/pipeline/formats/image_signatures.h"
#include "stoker/runtime/error.h"

namespace stoker::image::detail {
namespace {

struct Codec {
  /// As `image_kind` gives it.
  std::string_view kind;
  std::unique_ptr<Decoder> (*make_decoder)(const Decoding& decoding);
};

constexpr auto codec_table = std::to_array<Codec>({
    {"JPEG", make_jpeg_decoder},
    {"PNG", make_png_decoder},
    {"WebP", make_webp_decoder},
    {"GIF", make_gif_decoder},
    {"BMP", make_bmp_decoder},
    {"TIFF", make_tiff_decoder},
    {"PBM", make_netpbm_decoder},
    {"PGM", make_netpbm_decoder},
    {"PPM", make_netpbm_decoder},
});

}  // namespace

void refuse_too_few_bytes(std::string_view format, std::size_t bytes, Size size) {
  throw DataError(
      fmt::format("the {} is cut short or damaged: its {} bytes of data cannot hold an image {} "
                  "high and {} wide",
                  format, bytes, size.height, size.width));
}

Codecs::Codecs(const Decoding& decoding) : decoding_(decoding), decoders_(codec_table.size()) {}

Decoder& Codecs::decoder_for(std::span<const std::uint8_t> file) {
  const auto* codec =
      std::ranges::find(codec_table, stoker::detail::image_kind(file), &Codec::kind);
  if (codec == codec_table.end()) throw DataError(stoker::detail::why_not_decoded(file));
  std::unique_ptr<Decoder>& decoder = decoders_[codec - codec_table.begin()];
  if (!decoder) decoder = codec->make_decoder(decoding_);
  format_ = codec->kind;
  return *decoder;
}

}  // namespace stoker::image::detail
