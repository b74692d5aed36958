#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "stoker/pipeline/image/preprocessor.h"

namespace stoker::detail::conversion {

struct TranscodeOptions {
  /// The longest that the shorter side may be. 0 for no cap.
  int side = 0;
  int quality = 0;
  image::Decoding decoding;
};

/// A JPEG or PNG of a kind that every framework decodes.
struct PortableImage {
  enum class Change : std::uint8_t { copied, reencoded, resized };

  std::string bytes;
  /// "jpg" or "png".
  std::string_view extension;
  image::Size size;
  Change change = Change::copied;
};

/// Decodes the whole image, and encodes it anew only if it must: as a JPEG if it was one and has
/// shrunk, and otherwise as a PNG. `source` is as in a LabelledImage. Throws DataError.
PortableImage transcode(const image::Pixels& source, const TranscodeOptions& options);

}  // namespace stoker::detail::conversion
