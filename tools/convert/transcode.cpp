#include "stoker/tools/convert/transcode.h"

#include <algorithm>

#include <zlib.h>

#include "stoker/pipeline/image/cache/downscaler.h"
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

std::string as_big_endian(std::size_t number, int size) {
  std::string bytes(size, '\0');
  for (; size-- > 0; number >>= 8U) bytes[size] = static_cast<char>(number & 0xFFU);
  return bytes;
}

// Gives a file that was just encoded an EXIF block whose one tag is the orientation.
void add_orientation(PortableImage& image, int orientation) {
  using namespace std::string_literals;
  const std::string exif = "MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01"s +
                           as_big_endian(orientation, 2) + std::string(6, '\0');
  if (image.extension == "jpg") {
    image.bytes.insert(2, "\xFF\xE1" + as_big_endian(exif.size() + 8, 2) + "Exif\0\0"s + exif);
    return;
  }
  constexpr std::size_t after_header = 33;
  const std::string chunk = "eXIf" + exif;
  const auto crc = crc32_z(0, reinterpret_cast<const Bytef*>(chunk.data()), chunk.size());
  image.bytes.insert(after_header, as_big_endian(exif.size(), 4) + chunk + as_big_endian(crc, 4));
}

}  // namespace

PortableImage transcode(const image::Pixels& source, const TranscodeOptions& options) {
  const std::string_view file(reinterpret_cast<const char*>(source.bytes.data()),
                              source.bytes.size());
  Kind kind{.is_grey = source.channels == 1};
  image::Size whole{source.height, source.width};
  int orientation = 1;
  if (source.channels == 0) {
    image::Preprocessor header(image::Recipe().with_decoding(options.decoding), 3);
    Random unused{0};
    whole = header.plan(source.bytes, unused);
    const image::ImageFacts facts = header.facts();
    if (facts.format == "JPEG") kind = kind_of_jpeg(file);
    if (facts.format == "PNG") kind = kind_of_png(file);
    orientation = facts.orientation;
    // What these options do must be in the pixels, since readers of the shards will not know them.
    const bool blended = facts.has_alpha && options.decoding.background;
    if (blended || (facts.bits == 16 && options.decoding.bits_in_use != 0))
      kind.is_portable = false;
    if (blended) kind.is_grey = false;
  }

  image::detail::Scratch<std::byte> scratch;
  const image::Pixels pixels =
      Downscaler(
          {.side = options.side, .channels = kind.is_grey ? 1 : 3, .decoding = options.decoding})
          .decode(source, scratch);
  const image::Size size{pixels.height, pixels.width};
  const bool turned = orientation != 1 && options.decoding.exif_orientation;
  const bool shrunk = std::min(size.height, size.width) < std::min(whole.height, whole.width);
  if (kind.is_portable && !shrunk && !turned) {
    return {std::string(file), kind.is_jpeg ? "jpg" : "png", size};
  }
  const bool lossy = shrunk && kind.is_jpeg;
  PortableImage image{
      .bytes = lossy ? image::detail::encode_jpeg(pixels, options.quality)
                     : image::detail::encode_png(pixels),
      .extension = lossy ? "jpg" : "png",
      .size = size,
      .change = shrunk ? PortableImage::Change::resized : PortableImage::Change::reencoded};
  if (orientation != 1 && !turned) add_orientation(image, orientation);
  return image;
}

}  // namespace stoker::detail::conversion
