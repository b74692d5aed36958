#include "stoker/tools/wording.h"

#include <array>
#include <cmath>
#include <utility>

#include <fmt/format.h>

namespace stoker::detail {

std::string with_commas(std::uint64_t number) {
  std::string digits = std::to_string(number);
  for (std::size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, ",");
  return digits;
}

std::string counted(std::uint64_t number, std::string_view noun) {
  const char* plural = noun.ends_with("ss") || noun.ends_with("ch") ? "es" : "s";
  return fmt::format("{} {}{}", with_commas(number), noun, number == 1 ? "" : plural);
}

std::string duration_words(double seconds) {
  constexpr std::array<std::pair<const char*, double>, 4> units{
      {{"years", 31'557'600}, {"days", 86'400}, {"hours", 3600}, {"minutes", 60}}};
  for (const auto& [name, length] : units) {
    if (seconds >= 2 * length) return fmt::format("{:.0f} {}", seconds / length, name);
  }
  return seconds < 1.5 ? "a second" : fmt::format("{:.0f} seconds", seconds);
}

std::string metric_text(double value) {
  if (value >= 999.95 && value < 1e12) return with_commas(std::llround(value));
  return fmt::format("{:.4g}", value);
}

std::string finding_of(const Verdict& verdict) {
  std::string limit = verdict.bottleneck;
  if (limit == "model") limit = "the model";
  if (limit == "device_copy") limit = "the copy to the device";
  return "Limited by " + limit + ". " + verdict.evidence;
}

}  // namespace stoker::detail
