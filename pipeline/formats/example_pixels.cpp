#include "stoker/pipeline/formats/example_pixels.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <functional>
#include <initializer_list>

#include <fmt/format.h>

#include "stoker/pipeline/formats/image_signatures.h"
#include "stoker/runtime/error.h"

namespace stoker::detail {
namespace {

// With `stated_channels` at 0, any usual number will do.
std::optional<PixelShape> fitting_shape(std::size_t bytes, std::int64_t height, std::int64_t width,
                                        std::int64_t stated_channels) {
  const bool sane = height > 0 && width > 0 && height <= INT32_MAX && width <= INT32_MAX;
  for (const int channels : {1, 3, 4}) {
    if (stated_channels != 0 && stated_channels != channels) continue;
    if (sane && height * width <= INT32_MAX && std::cmp_equal(height * width * channels, bytes))
      return PixelShape{height, width, channels};
  }
  return std::nullopt;
}

PixelShape square_shape(std::size_t bytes, std::int64_t stated_channels) {
  for (const int channels : {1, 3, 4}) {
    if (stated_channels == 0 ? channels == 4 : stated_channels != channels) continue;
    const auto side = std::llround(std::sqrt(static_cast<double>(bytes) / channels));
    if (const auto shape = fitting_shape(bytes, side, side, channels)) return *shape;
  }
  throw DataError(fmt::format(
      "{} raw bytes are no square image of uint8 with {} channels, and image/height or image/width "
      "is missing",
      bytes, stated_channels == 0 ? "1 or 3" : std::to_string(stated_channels)));
}

// Grey float32 pixels have the size of RGBA. Read as floats, real RGBA has values far beyond a
// pixel's, since its alpha is their exponent. Bytes that are all equal tell nothing.
bool holds_floats(std::string_view bytes) {
  for (std::size_t at = 0; at < bytes.size(); at += sizeof(float)) {
    float value = 0;
    std::memcpy(&value, &bytes[at], sizeof(value));
    const bool plausible = value == 0 || (std::abs(value) > 1e-12F && std::abs(value) < 65536);
    if (!plausible) return false;
  }
  return std::ranges::adjacent_find(bytes, std::not_equal_to()) != bytes.end();
}

}  // namespace

std::array<std::string, pixel_key_count> pixel_keys(std::string_view name, const Schema& stored) {
  const std::string folder(name.substr(0, name.rfind('/') + 1));
  const auto key = [&](std::initializer_list<const char*> words) {
    // "image_raw" goes with "image_height" or "height", and "mask/encoded" with "mask/height".
    const std::string stem(name.substr(0, name.find('_')));
    for (const std::string& prefix : {stem + "_", stem + "/", folder}) {
      for (const char* word : words) {
        if (name != slim_image_key && find_field(stored, prefix + word) != nullptr)
          return prefix + word;
      }
    }
    return folder + *words.begin();
  };
  return {key({"format"}), key({"height", "rows"}), key({"width", "cols"}),
          key({"channels", "depth"})};
}

std::optional<PixelShape> raw_shape(
    std::string_view name, std::string_view bytes,
    std::span<const std::optional<Feature>, pixel_key_count> stated) {
  const std::optional<Feature>& format = stated[0];
  const std::string_view said = format ? format->as_bytes() : "";
  const bool said_raw = said == "raw" || said == "RAW";
  if (!said_raw && (format || is_image_file(bytes))) return std::nullopt;
  const std::int64_t channels = stated[3] ? stated[3]->as_int64() : 0;
  if (!stated[1] || !stated[2])
    return said_raw ? std::optional(square_shape(bytes.size(), channels)) : std::nullopt;

  const std::int64_t height = stated[1]->as_int64();
  const std::int64_t width = stated[2]->as_int64();
  const std::optional<PixelShape> shape = fitting_shape(bytes.size(), height, width, channels);
  if (!shape && (said_raw || fitting_shape(bytes.size(), height, width, 0))) {
    throw DataError(fmt::format(
        "{} raw bytes are no image of {} x {} with {} channels of uint8. Store the pixels as uint8 "
        "with 1, 3 or 4 channels, or read the bytes as they are with --features={}:bytes",
        bytes.size(), height, width, channels == 0 ? "1, 3 or 4" : std::to_string(channels), name));
  }
  if (shape && channels == 0 && (*shape)[2] == 4 && holds_floats(bytes)) {
    throw DataError(
        "the raw pixels look like float32, and must be uint8. Store them so, or set "
        "image/channels to 4 if they really are RGBA");
  }
  return shape;
}

}  // namespace stoker::detail
