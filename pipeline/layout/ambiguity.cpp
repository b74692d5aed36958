#include "stoker/pipeline/layout/ambiguity.h"

#include <algorithm>
#include <cctype>
#include <utility>

#include <fmt/format.h>

#include "stoker/pipeline/io/remote/names.h"

namespace stoker::detail {

std::string AmbiguousData::Choice::text(
    const std::function<std::string(const Reading&)>& command) const {
  std::string message = problem;
  for (const Reading& reading : readings)
    message += fmt::format("\n  For {}:\n    {}", reading.meaning, command(reading));
  return message;
}

AmbiguousData::AmbiguousData(std::string problem, std::string pattern,
                             std::vector<Reading> readings)
    : AmbiguousData(std::make_shared<const Choice>(
          Choice{std::move(problem), std::move(pattern), std::move(readings)})) {}

AmbiguousData::AmbiguousData(std::shared_ptr<const Choice> choice)
    : ConfigError(choice->text([&](const Reading& reading) {
        std::string flags;
        for (const std::string& pattern : reading.patterns)
          flags += " --data=" + shell_quoted(pattern);
        if (flags.empty()) flags = " --data=" + shell_quoted(without_secrets(choice->pattern));
        return flags.substr(1) + (reading.flags.empty() ? "" : " ") + reading.flags;
      })),
      choice_(std::move(choice)) {}

std::string AmbiguousData::with_commands(
    const std::function<std::string(const Reading&)>& command) const {
  return choice_->text(command);
}

std::string shell_quoted(std::string_view word) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter >= 0x80 ||
           std::string_view("_-./=:,+@%").find(static_cast<char>(letter)) != std::string_view::npos;
  };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return std::string(word);
  std::string quoted = "'";
  for (const char letter : word) quoted += letter == '\'' ? "'\\''" : std::string(1, letter);
  return quoted + "'";
}

}  // namespace stoker::detail
