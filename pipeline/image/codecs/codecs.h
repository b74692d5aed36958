#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "stoker/pipeline/image/codecs/decoder.h"

namespace stoker::image::detail {

/// A decoder for each format, made when the first such file comes.
class Codecs {
 public:
  explicit Codecs(const Decoding& decoding = {});

  /// Chooses by content. Throws DataError if the format is unknown, or has no decoder.
  Decoder& decoder_for(std::span<const std::uint8_t> file);
  /// The name of the format last chosen.
  std::string_view format() const noexcept { return format_; }

 private:
  Decoding decoding_;
  std::string_view format_;
  std::vector<std::unique_ptr<Decoder>> decoders_;
};

}  // namespace stoker::image::detail
