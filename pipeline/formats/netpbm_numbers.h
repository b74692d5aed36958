#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

namespace stoker::detail {

inline bool is_netpbm_space(std::uint8_t byte) noexcept {
  return byte == ' ' || (byte >= '\t' && byte <= '\r');
}

/// The decimal numbers of a Netpbm header or a plain raster, between spaces and comments.
class NetpbmNumbers {
 public:
  explicit NetpbmNumbers(std::span<const std::uint8_t> text) noexcept : unread_(text) {}

  std::span<const std::uint8_t> unread() const noexcept { return unread_; }

  /// Nothing at the end of the text, and where something else stands.
  std::optional<std::uint32_t> next(std::size_t most_digits = 9) noexcept {
    for (bool in_comment = false; !unread_.empty(); unread_ = unread_.subspan(1)) {
      const std::uint8_t byte = unread_[0];
      in_comment = byte == '#' || (in_comment && byte != '\n' && byte != '\r');
      if (!in_comment && !is_netpbm_space(byte)) break;
    }
    std::optional<std::uint32_t> number;
    for (; most_digits > 0 && at_digit(); --most_digits, unread_ = unread_.subspan(1))
      number = (number.value_or(0) * 10) + (unread_[0] - '0');
    return number;
  }

 private:
  bool at_digit() const noexcept {
    return !unread_.empty() && unread_[0] >= '0' && unread_[0] <= '9';
  }

  std::span<const std::uint8_t> unread_;
};

}  // namespace stoker::detail
