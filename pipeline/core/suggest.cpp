#include "stoker/pipeline/core/suggest.h"

#include <algorithm>
#include <cctype>
#include <numeric>
#include <utility>
#include <vector>

#include "stoker/runtime/error.h"

namespace stoker::detail {
namespace {

bool same_letter(char a, char b) {
  return std::tolower(static_cast<unsigned char>(a)) == std::tolower(static_cast<unsigned char>(b));
}

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j < row.size(); ++j) {
      const std::size_t replaced = diagonal + (same_letter(letter, b[j - 1]) ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({replaced, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

std::string initials_of(std::string_view name) {
  std::string initials;
  for (std::size_t i = 0; i < name.size(); ++i) {
    if (i == 0 || name[i - 1] == '_') initials += name[i];
  }
  return initials;
}

}  // namespace

std::string nearest_name(std::string_view name, std::span<const std::string> known) {
  std::string nearest;
  std::size_t least = std::max<std::size_t>(2, name.size() / 3) + 1;
  for (const std::string& candidate : known) {
    if (const std::size_t distance = edit_distance(name, candidate); distance < least) {
      least = distance;
      nearest = candidate;
    }
  }
  if (!nearest.empty()) return nearest;
  // People also shorten names: "threads" for "num_preprocessing_threads", "lr" for "learning_rate".
  for (const std::string& candidate : known) {
    const bool fits = (name.size() >= 3 && candidate.find(name) != std::string::npos) ||
                      (name.size() >= 2 && initials_of(candidate) == name);
    if (fits && (nearest.empty() || candidate.size() < nearest.size())) nearest = candidate;
  }
  return nearest;
}

void throw_unknown_name(std::string_view kind, std::string_view name,
                        std::span<const std::string> known) {
  std::string message = "unknown " + std::string(kind) + " '" + std::string(name) + "'.";
  if (const std::string nearest = nearest_name(name, known); !nearest.empty()) {
    message += " Did you mean '" + nearest + "'?";
  }
  message += " The choices are: ";
  for (const std::string& choice : known)
    message += choice + (&choice == &known.back() ? "." : ", ");
  throw ConfigError(message);
}

}  // namespace stoker::detail
