#include "stoker/pipeline/io/remote/command_text.h"

#include <algorithm>
#include <cstdlib>
#include <set>
#include <utility>

namespace stoker::detail {
namespace {

bool is_word_letter(char letter) {
  return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') ||
         (letter >= '0' && letter <= '9') || letter == '_' ||
         static_cast<unsigned char>(letter) >= 0x80;
}

// The runs of letters and digits, which stay whole however a program quotes its arguments.
std::vector<std::string_view> letter_runs(std::string_view text) {
  std::vector<std::string_view> runs;
  for (std::string_view::iterator end = text.begin(); end != text.end();) {
    const std::string_view::iterator begin = std::find_if(end, text.end(), is_word_letter);
    end = std::find_if_not(begin, text.end(), is_word_letter);
    if (begin != end) runs.emplace_back(begin, end);
  }
  return runs;
}

std::set<std::string_view> secrets_of(std::string_view command) {
  std::set<std::string_view> secrets;
  for (const std::string_view run : letter_runs(command)) {
    secrets.insert(run);
    const std::string_view before = command.substr(0, run.data() - command.data());
    if (!before.ends_with('$') && !before.ends_with("${")) continue;
    if (const char* value = std::getenv(std::string(run).c_str())) {
      for (const std::string_view part : letter_runs(value)) secrets.insert(part);
    }
  }
  secrets.erase(program_of(command));
  return secrets;
}

}  // namespace

std::vector<std::string> words_of_command(std::string_view command) {
  constexpr std::string_view separators = " \t\n;&|<>";
  std::vector<std::string> words;
  std::string word;
  char quote = 0;
  for (std::size_t at = 0; at < command.size(); ++at) {
    const char letter = command[at];
    const std::string_view rest = command.substr(at);
    const bool nests = letter == '`' || rest.starts_with("$(") || rest.starts_with("${") ||
                       (quote == 0 && (letter == '(' || rest.starts_with("$'")));
    if (nests && quote != '\'') return words;
    if (letter == '\\' && quote != '\'') {
      word += command.substr(++at, 1);
    } else if (quote == 0 ? letter == '\'' || letter == '"' : letter == quote) {
      quote = quote == 0 ? letter : '\0';
    } else if (quote != 0 || separators.find(letter) == std::string_view::npos) {
      word += letter;
    } else if (!word.empty()) {
      words.push_back(std::exchange(word, ""));
    }
  }
  if (!word.empty()) words.push_back(std::move(word));
  return words;
}

std::string program_of(std::string_view command) {
  for (const std::string& word : words_of_command(command.substr(0, command.find_first_of("<>")))) {
    if (word.find('=') != std::string::npos) continue;  // It sets a variable.
    std::string name = word.substr(word.rfind('/') + 1);
    const auto is_usual = [](char letter) {
      return is_word_letter(letter) || letter == '-' || letter == '.' || letter == '+';
    };
    if (!name.empty() && std::ranges::all_of(name, is_usual)) return name;
    break;
  }
  return "sh";
}

std::string without_words_of(std::string_view command, std::string_view printed) {
  // A shorter run is also part of many a harmless word.
  constexpr std::size_t telling_length = 6;
  const std::set<std::string_view> secrets = secrets_of(command);
  std::string shown;
  std::size_t done = 0;
  for (const std::string_view run : letter_runs(printed)) {
    const auto is_within = [&](std::string_view secret) {
      return secret.size() >= telling_length && run.find(secret) != std::string_view::npos;
    };
    if (!secrets.contains(run) && std::ranges::none_of(secrets, is_within)) continue;
    const std::size_t start = run.data() - printed.data();
    const std::string_view between = printed.substr(done, start - done);
    const bool goes_on = !shown.empty() && between.find_first_not_of("-/.+") == std::string::npos;
    if (!goes_on) shown.append(between).append("***");
    done = start + run.size();
  }
  return shown.append(printed.substr(done));
}

}  // namespace stoker::detail
