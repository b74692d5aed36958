#pragma once

#include <array>
#include <string>
#include <string_view>

#include <openssl/sha.h>

namespace stoker::testing {

/// Returns SHA-256 in hexadecimal, the form in which the corpus gives its pixels.
inline std::string sha256(std::string_view message) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const unsigned char*>(message.data()), message.size(), digest.data());
  constexpr std::string_view digits = "0123456789abcdef";
  std::string text;
  for (const unsigned char byte : digest) text += {digits[byte / 16], digits[byte % 16]};
  return text;
}

}  // namespace stoker::testing
