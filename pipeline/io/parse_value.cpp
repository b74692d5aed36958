#include "stoker/pipeline/io/parse_value.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <memory>
#include <optional>

#include "stoker/pipeline/io/text.h"
#include "stoker/pipeline/io/windows_paths.h"
#include "stoker/runtime/error.h"

namespace stoker::detail {
namespace {

// Returns what follows the number, or nothing if the text does not begin with one.
template <class Number>
std::optional<std::string_view> parse_prefix(std::string_view text, Number& value) {
  if (text.starts_with('+')) text.remove_prefix(1);
  const char* end = std::to_address(text.end());
  const auto result = std::from_chars(std::to_address(text.begin()), end, value);
  if (result.ec != std::errc()) return std::nullopt;
  return std::string_view(result.ptr, end);
}

template <class Number>
void parse_number(std::string_view text, Number& value, const char* expected) {
  if (parse_prefix(text, value) != "") throw ConfigError(std::string("it must be ") + expected);
}

}  // namespace

void parse_value(std::string_view text, std::string& value) {
  value = text;
}

void parse_value(std::string_view text, std::filesystem::path& value) {
  value = text;
}

void parse_value(std::string_view text, bool& value) {
  // Each word for true is followed by its opposite.
  constexpr std::array<std::string_view, 10> words{"true", "false", "1",   "0", "yes",
                                                   "no",   "on",    "off", "t", "f"};
  const auto* found = std::ranges::find(words, lower_case(text));
  if (found == words.end()) throw ConfigError("it must be true or false");
  value = (found - words.begin()) % 2 == 0;
}

void parse_value(std::string_view text, int& value) {
  parse_number(text, value, "a whole number");
}

void parse_value(std::string_view text, std::int64_t& value) {
  parse_number(text, value, "a whole number");
}

void parse_value(std::string_view text, std::uint64_t& value) {
  parse_number(text, value, "a whole number, and not negative");
}

void parse_value(std::string_view text, double& value) {
  parse_number(text, value, "a number, such as 0.5 or 1e-3");
  if (!std::isfinite(value)) throw ConfigError("it must be a finite number");
}

// A shell does not expand the tilde after --flag=, and nothing does in a config file.
std::string parse_path(const std::string& text) {
  const char* home = std::getenv("HOME");
  const bool from_home = home != nullptr && (text == "~" || text.starts_with("~/"));
  return reachable_path(from_home ? home + text.substr(1) : text);
}

std::size_t parse_bytes(std::string_view text) {
  double amount = 0;
  std::string unit = lower_case(parse_prefix(text, amount).value_or("?"));
  std::erase(unit, ' ');
  int power = 0;
  for (const std::string prefix : {"", "k", "m", "g", "t"}) {
    const double bytes = std::ldexp(amount, 10 * power++);
    const bool matches = unit == prefix || unit == prefix + "b" || unit == prefix + "ib";
    if (matches && bytes >= 1 && bytes < 0x1p62) return static_cast<std::size_t>(bytes);
  }
  throw ConfigError("it must be a size, such as 512M or 4G");
}

}  // namespace stoker::detail
