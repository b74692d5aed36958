#pragma once

#include <charconv>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace stoker::detail {

bool is_utf8(std::string_view text);

/// A file of UTF-8, without a byte order mark and with "\n" for each line end. Throws ConfigError
/// if it cannot be read, or is in another encoding.
std::string read_text_file(const std::string& path);

/// The same, for the bytes of that file.
std::string as_plain_text(std::string text, const std::string& path);

/// Without the spaces, tabs and no-break spaces at either end.
std::string_view trim(std::string_view text);

/// Only the letters of ASCII change, whatever the locale.
inline std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  return lower;
}

/// The number that all of `text` is. `how` is what `std::from_chars` takes last, such as a base.
template <class Number, class... How>
std::optional<Number> number_in(std::string_view text, How... how) {
  Number value{};
  const char* end = std::to_address(text.end());
  const auto result = std::from_chars(std::to_address(text.begin()), end, value, how...);
  return result.ec == std::errc() && result.ptr == end ? std::optional(value) : std::nullopt;
}

}  // namespace stoker::detail
