#include "stoker/pipeline/convert/transcode.h"

#include <algorithm>

#include <zlib.h>

#include "stoker/pipeline/cache/capper.h"
#include "stoker/pipeline/image/codecs/encoders.h"

namespace stoker::detail::conversion {
namespace {

struct Kind {
  bool is_jpeg = false;
  bool is_grey = false;
  bool is_portable = false;
};

std::size_t big_endian(std::string_view bytes) {
  std::size_t number = 0;
  for (const char byte : bytes) number = number * 256 + static_cast<unsigned char>(byte);
  return number;
}

// Many builds of libjpeg lack arithmetic and lossless coding, and readers differ on what CMYK's
// values mean. Most also read on after the last row, and refuse a stray marker there.
Kind kind_of_jpeg(std::string_view file) {
  constexpr std::size_t scan = 0xDA;
  Kind kind{.is_jpeg = true};
  bool is_common = false;
  std::size_t last = 0;
  for (std::size_t at = 2; (at = file.find('\xFF', at)) < file.size() - 1;) {
    const std::size_t marker = big_endian(file.substr(++at, 1));
    if (marker == 0 || marker == 0xFF || (marker >= 0xD0 && marker <= 0xD7)) continue;
    if (marker == 0xD9) {
      kind.is_portable = is_common && last == scan;
      break;
    }
    if (marker < 0xC0 || marker == 0xD8 || (marker >= 0xF0 && marker != 0xFE)) break;
    const std::string_view segment = file.substr(at + 1, big_endian(file.substr(at + 1, 2)));
    if (marker <= 0xCF && marker != 0xC4 && marker != 0xCC && segment.size() > 7) {
      kind.is_grey = segment[7] == 1;
      is_common = marker <= 0xC2 && segment[7] != 4;
    }
    if (marker < 0xE0) last = marker;
    at += 1 + segment.size();
  }
  return kind;
}

// The decoder has checked the chunks that pixels depend on. Pillow checks the others too.
Kind kind_of_png(std::string_view file) {
  const char colour_type = file.at(25);
  Kind kind{.is_grey = colour_type == 0 || colour_type == 4, .is_portable = true};
  for (std::size_t at = 8; kind.is_portable && file.substr(at + 4, 4) != "IEND";) {
    const std::string_view chunk = file.substr(at + 4, 4 + big_endian(file.substr(at, 4)));
    at += chunk.size() + 8;
    if (chunk.starts_with("IDAT")) continue;
    kind.is_portable = crc32_z(0, reinterpret_cast<const Bytef*>(chunk.data()), chunk.size()) ==
                       big_endian(file.substr(at - 4, 4));
  }
  return kind;
}

}  // namespace

PortableImage transcode(const image::Pixels& source, const TranscodeOptions& options) {
  const std::string_view file(reinterpret_cast<const char*>(source.bytes.data()),
                              source.bytes.size());
  Kind kind{.is_grey = source.channels == 1};
  image::Size whole{source.height, source.width};
  bool tagged = false;
  if (source.channels == 0) {
    image::Preprocessor header(image::Recipe().with_decoding(options.decoding), 3);
    Random unused{0};
    whole = header.plan(source.bytes, unused);
    const image::ImageFacts facts = header.facts();
    if (facts.format == "JPEG") kind = kind_of_jpeg(file);
    if (facts.format == "PNG") kind = kind_of_png(file);
    tagged = facts.orientation != 1;
    // What these options do must be in the pixels, since readers of the shards will not know them.
    const bool blended = facts.has_alpha && options.decoding.background;
    if (blended || (facts.bits == 16 && options.decoding.bits_in_use != 0))
      kind.is_portable = false;
    if (blended) kind.is_grey = false;
  }

  image::detail::Scratch<std::byte> scratch;
  const image::Pixels pixels =
      Capper({.side = options.side, .channels = kind.is_grey ? 1 : 3, .decoding = options.decoding})
          .decode(source, scratch);
  const image::Size size{pixels.height, pixels.width};
  const bool turned = tagged && options.decoding.exif_orientation;
  const bool shrunk = std::min(size.height, size.width) < std::min(whole.height, whole.width);
  if (kind.is_portable && !shrunk && !turned) {
    return {std::string(file), kind.is_jpeg ? "jpg" : "png", size};
  }
  const bool lossy = shrunk && kind.is_jpeg;
  return {.bytes = lossy ? image::detail::encode_jpeg(pixels, options.quality)
                         : image::detail::encode_png(pixels),
          .extension = lossy ? "jpg" : "png",
          .size = size,
          .change = shrunk ? PortableImage::Change::resized : PortableImage::Change::reencoded,
          .lost_orientation = tagged && !turned};
}

}  // namespace stoker::detail::conversion
