#include "stoker/pipeline/image/codecs/codecs.h"

#include <algorithm>
#include <array>
#include <string>
#include <string_view>

#include <fmt/format.h>

#include "stoker/runtime/error.h"

namespace stoker::image::detail {
namespace {

using std::string_view_literals::operator""sv;

struct Format {
  std::string_view name;
  /// How its files begin. A question mark stands for any byte.
  std::string_view signature;
  /// Null for a format that is known only so that it can be refused by name.
  std::unique_ptr<Decoder> (*make_decoder)(const Decoding& decoding);
  /// A further test, where the signature is too short to tell.
  bool (*confirms)(std::span<const std::uint8_t> file) noexcept = nullptr;
};

constexpr auto formats = std::to_array<Format>({
    {"JPEG", "\xFF\xD8\xFF", make_jpeg_decoder},
    {"PNG", "\x89PNG\r\n\x1A\n", make_png_decoder},
    {"WebP", "RIFF????WEBP", make_webp_decoder},
    {"GIF", "GIF8?a", make_gif_decoder},
    // Text can begin with "BM" too, but not go on with a small 32-bit header size.
    {"BMP", "BM?????????????\0\0\0"sv, make_bmp_decoder},
    {"TIFF", "II*\0"sv, make_tiff_decoder},
    {"TIFF", "MM\0*"sv, make_tiff_decoder},
    {"TIFF", "II+\0\x08\0"sv, make_tiff_decoder},
    {"TIFF", "MM\0+\0\x08"sv, make_tiff_decoder},
    {"PBM", "P1", make_netpbm_decoder, has_netpbm_header},
    {"PGM", "P2", make_netpbm_decoder, has_netpbm_header},
    {"PPM", "P3", make_netpbm_decoder, has_netpbm_header},
    {"PBM", "P4", make_netpbm_decoder, has_netpbm_header},
    {"PGM", "P5", make_netpbm_decoder, has_netpbm_header},
    {"PPM", "P6", make_netpbm_decoder, has_netpbm_header},
    {"AVIF", "????ftypavi", nullptr},
    {"HEIC", "????ftyphe", nullptr},
    {"HEIF", "????ftypm?f1", nullptr},
    {"JPEG 2000", "????jP  \r\n", nullptr},
    {"JPEG 2000", "\xFF\x4F\xFF\x51", nullptr},
    {"JPEG XL", "????JXL \r\n", nullptr},
    {"OpenEXR", "v/1\x01", nullptr},
    {"PSD", "8BPS\0"sv, nullptr},
    {"QOI", "qoif", nullptr},
});

/// Raw pixels or text can begin like these, so they claim no file, and only explain a refusal.
constexpr auto likely_formats = std::to_array<Format>({
    {"PAM", "P7\n", nullptr},
    {"JPEG XL", "\xFF\x0A", nullptr},
    {"ICO", "\0\0\1\0"sv, nullptr},
    {"SVG", "<svg", nullptr},
    {"PDF", "%PDF", nullptr},
});

bool begins_with(std::span<const std::uint8_t> file, std::string_view signature) noexcept {
  return file.size() >= signature.size() &&
         std::equal(signature.begin(), signature.end(), file.begin(),
                    [](char wanted, std::uint8_t found) {
                      return wanted == '?' || static_cast<std::uint8_t>(wanted) == found;
                    });
}

/// Null if there is none.
const Format* find_format(std::span<const Format> table,
                          std::span<const std::uint8_t> file) noexcept {
  const auto found = std::ranges::find_if(table, [file](const Format& format) {
    return begins_with(file, format.signature) &&
           (format.confirms == nullptr || format.confirms(file));
  });
  return found == table.end() ? nullptr : &*found;
}

std::string why_not_decoded(std::span<const std::uint8_t> file) {
  if (file.empty()) return "the image is empty";
  const Format* format = find_format(formats, file);
  if (format == nullptr) format = find_format(likely_formats, file);
  if (format != nullptr) {
    return fmt::format(
        "the image is in the format {}, which Stoker does not decode. Convert it to JPEG or PNG",
        format->name);
  }
  if (begins_with(file, "<html") || begins_with(file, "<!??????? html")) {
    return "the image is a web page, as a failed download leaves. Fetch it again";
  }
  if (begins_with(file, "version https://git-lfs")) {
    return "the image is only a Git LFS pointer. Run git lfs pull";
  }
  std::string problem = "the image is in no known format: it begins with the bytes";
  for (const unsigned byte : file.first(std::min<std::size_t>(file.size(), 8))) {
    problem += fmt::format(" {:02x}", byte);
  }
  return problem;
}

}  // namespace

bool has_image_signature(std::span<const std::uint8_t> file) noexcept {
  return find_format(formats, file) != nullptr;
}

void refuse_too_few_bytes(std::string_view format, std::size_t bytes, Size size) {
  throw DataError(
      fmt::format("the {} is cut short or damaged: its {} bytes of data cannot hold an image {} "
                  "high and {} wide",
                  format, bytes, size.height, size.width));
}

Codecs::Codecs(const Decoding& decoding) : decoding_(decoding), decoders_(formats.size()) {}

Decoder& Codecs::decoder_for(std::span<const std::uint8_t> file) {
  const Format* const format = find_format(formats, file);
  if (format == nullptr || format->make_decoder == nullptr) throw DataError(why_not_decoded(file));
  std::unique_ptr<Decoder>& decoder = decoders_[format - formats.data()];
  if (!decoder) decoder = format->make_decoder(decoding_);
  format_ = format->name;
  return *decoder;
}

}  // namespace stoker::image::detail
