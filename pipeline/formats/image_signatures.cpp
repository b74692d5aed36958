#include "stoker/pipeline/formats/image_signatures.h"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "stoker/pipeline/formats/netpbm_numbers.h"

namespace stoker::detail {
namespace {

bool has_netpbm_header(std::span<const std::uint8_t> file) noexcept {
  if (file.size() < 4 || !is_netpbm_space(file[2])) return false;
  if (file[3] == '#' || (file.size() > 4 && is_netpbm_space(file[3]) && file[4] == '#'))
    return true;
  NetpbmNumbers header(file.subspan(2));
  return header.next() && header.next() && !header.unread().empty() &&
         is_netpbm_space(header.unread()[0]);
}

using std::string_view_literals::operator""sv;

struct ImageSignature {
  std::string_view name;
  /// How its files begin. A question mark stands for any byte.
  std::string_view signature;
  /// A further test, where the signature is too short to tell.
  bool (*confirms)(std::span<const std::uint8_t> file) noexcept = nullptr;
};

constexpr auto image_signatures = std::to_array<ImageSignature>({
    {"JPEG", "\xFF\xD8\xFF"},
    {"PNG", "\x89PNG\r\n\x1A\n"},
    {"WebP", "RIFF????WEBP"},
    {"GIF", "GIF8?a"},
    // Text can begin with "BM" too, but not go on with a small 32-bit header size.
    {"BMP", "BM?????????????\0\0\0"sv},
    {"TIFF", "II*\0"sv},
    {"TIFF", "MM\0*"sv},
    {"TIFF", "II+\0\x08\0"sv},
    {"TIFF", "MM\0+\0\x08"sv},
    {"PBM", "P1", has_netpbm_header},
    {"PGM", "P2", has_netpbm_header},
    {"PPM", "P3", has_netpbm_header},
    {"PBM", "P4", has_netpbm_header},
    {"PGM", "P5", has_netpbm_header},
    {"PPM", "P6", has_netpbm_header},
    {"AVIF", "????ftypavi"},
    {"HEIC", "????ftyphe"},
    {"HEIF", "????ftypm?f1"},
    {"JPEG 2000", "????jP  \r\n"},
    {"JPEG 2000", "\xFF\x4F\xFF\x51"},
    {"JPEG XL", "????JXL \r\n"},
    {"OpenEXR", "v/1\x01"},
    {"PSD", "8BPS\0"sv},
    {"QOI", "qoif"},
});

/// Raw pixels or text can begin like these, so they claim no file, and only explain a refusal.
constexpr auto likely_signatures = std::to_array<ImageSignature>({
    {"PAM", "P7\n"},
    {"JPEG XL", "\xFF\x0A"},
    {"ICO", "\0\0\1\0"sv},
    {"SVG", "<svg"},
    {"PDF", "%PDF"},
});

bool begins_with(std::span<const std::uint8_t> file, std::string_view signature) noexcept {
  return file.size() >= signature.size() &&
         std::equal(signature.begin(), signature.end(), file.begin(),
                    [](char wanted, std::uint8_t found) {
                      return wanted == '?' || static_cast<std::uint8_t>(wanted) == found;
                    });
}

/// Null if there is none.
const ImageSignature* find_signature(std::span<const ImageSignature> table,
                                     std::span<const std::uint8_t> file) noexcept {
  const auto found = std::ranges::find_if(table, [file](const ImageSignature& format) {
    return begins_with(file, format.signature) &&
           (format.confirms == nullptr || format.confirms(file));
  });
  return found == table.end() ? nullptr : &*found;
}

}  // namespace

std::string_view image_kind(std::span<const std::uint8_t> file) noexcept {
  const ImageSignature* found = find_signature(image_signatures, file);
  return found == nullptr ? std::string_view() : found->name;
}

std::string why_not_decoded(std::span<const std::uint8_t> file) {
  if (file.empty()) return "the image is empty";
  const ImageSignature* format = find_signature(image_signatures, file);
  if (format == nullptr) format = find_signature(likely_signatures, file);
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

}  // namespace stoker::detail
