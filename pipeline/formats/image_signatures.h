#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace stoker::detail {

/// "JPEG", "PNG" and so on by a file's first 32 bytes, even for a kind that Stoker cannot decode.
/// Empty if it is no image. The text stays valid for ever.
std::string_view image_kind(std::span<const std::uint8_t> file) noexcept;

inline bool is_image_file(std::string_view head) noexcept {
  return !image_kind({reinterpret_cast<const std::uint8_t*>(head.data()), head.size()}).empty();
}

/// What to tell the user about a file for which there is no decoder.
std::string why_not_decoded(std::span<const std::uint8_t> file);

}  // namespace stoker::detail
