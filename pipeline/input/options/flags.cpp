#include "stoker/pipeline/input/options/flags.h"

#include <algorithm>
#include <sstream>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "stoker/pipeline/core/suggest.h"
#include "stoker/pipeline/io/remote/names.h"
#include "stoker/runtime/error.h"

namespace stoker::detail {
namespace {

constexpr std::size_t help_column = 32;
constexpr std::size_t help_width = 100;

std::string help_entry(const Flags::Flag& flag) {
  std::string text = flag.help;
  for (const std::string& alias : flag.aliases) text += fmt::format(" Also --{}.", alias);
  if (!flag.default_text.empty()) text += fmt::format(" [{}]", flag.default_text);

  std::string entry;
  std::string line = "  --" + flag.name + (flag.is_switch() ? "" : "=" + flag.placeholder);
  std::istringstream words(text);
  bool first = true;
  for (std::string word; words >> word; first = false) {
    if (line.size() + 1 + word.size() > help_width || (first && line.size() >= help_column)) {
      entry += std::exchange(line, "") + "\n";
    }
    line.resize(std::max(line.size(), help_column), ' ');
    line += " " + word;
  }
  return entry + line + "\n";
}

}  // namespace

Flags::Flags() {
  add({.name = "config",
       .help =
           "Reads flags from a YAML file of 'name: value' lines. The command line overrides it.",
       .placeholder = "FILE",
       .set = [this](std::string_view path) { config_ = path; },
       .is_path = true});
}

Flags::Flag& Flags::add(Flag flag) {
  flag.group = group_;
  return flags_.emplace_back(std::move(flag));
}

void Flags::positionals(std::string placeholder, std::vector<std::string>& target) {
  positional_placeholder_ = std::move(placeholder);
  positionals_ = &target;
}

std::string Flags::number_text(double value) {
  return fmt::format("{:.10g}", value);
}

const Flags::Flag* Flags::find(std::string_view given_name) const {
  std::string name(given_name);
  std::ranges::replace(name, '-', '_');
  const auto found = std::ranges::find_if(flags_, [&](const Flag& flag) {
    return flag.name == name || std::ranges::find(flag.aliases, name) != flag.aliases.end();
  });
  return found == flags_.end() ? nullptr : &*found;
}

void Flags::throw_unknown(const std::string& name, const std::string& prefix) const {
  std::vector<std::string> names;
  names.reserve(flags_.size());
  for (const Flag& flag : flags_) names.push_back(flag.name);
  const std::string nearest = nearest_name(name, names);
  throw ConfigError(
      fmt::format("{}unknown flag --{}. {}", prefix, name,
                  nearest.empty() ? "--help lists the flags." : "Did you mean --" + nearest + "?"));
}

// Takes one flag, and perhaps its value, off the front of `arguments`.
void Flags::parse_flag(std::span<const std::string>& arguments) {
  const std::string& argument = arguments.front();
  arguments = arguments.subspan(1);
  const std::size_t equals = argument.find('=');
  const std::string name = argument.substr(0, equals).substr(2);
  const Flag* flag = find(name);
  if (flag == nullptr) throw_unknown(name, "");
  if (equals != std::string::npos) {
    set(*flag, argument.substr(equals + 1), "");
  } else if (flag->is_switch()) {
    set(*flag, "true", "");
  } else if (!arguments.empty() && !arguments.front().starts_with("--")) {
    set(*flag, arguments.front(), "");
    arguments = arguments.subspan(1);
  } else {
    throw ConfigError(fmt::format("--{0} needs a value: --{0}={1}", flag->name, flag->placeholder));
  }
}

void Flags::parse(std::span<const std::string> arguments) {
  for (bool flags_ended = false; !arguments.empty();) {
    const std::string& argument = arguments.front();
    if (!flags_ended && argument.starts_with("--") && argument != "--") {
      parse_flag(arguments);
      continue;
    }
    if (argument == "--" && !flags_ended) {
      flags_ended = true;
    } else if (positionals_ != nullptr) {
      positionals_->push_back(argument);
    } else {
      throw ConfigError(
          fmt::format("'{}' belongs to no flag. Data is named with --data, and a pattern goes in "
                      "quotes, as in --data='train-*'.",
                      without_secrets(argument)));
    }
    arguments = arguments.subspan(1);
  }
  if (!config_.empty()) read_config();
}

void Flags::read_config() {
  std::vector<const Flag*> seen;
  for (const ConfigEntry& entry : read_config_file(config_)) {
    if (entry.is_table) {
      throw ConfigError(fmt::format(
          "{}{} is a section, and --config takes lines such as 'batch_size: 64'.{}{}", entry.place,
          entry.name, advice_on_sections_.empty() ? "" : " ", advice_on_sections_));
    }
    const Flag* flag = find(entry.name.substr(entry.name.starts_with("--") ? 2 : 0));
    if (flag == nullptr) throw_unknown(entry.name, entry.place);
    if (flag->name == "config")
      throw ConfigError(entry.place + "a config file cannot name another");
    if (std::ranges::find(seen, flag) != seen.end()) {
      throw ConfigError(fmt::format("{}{} is set twice", entry.place, flag->name));
    }
    seen.push_back(flag);
    if (given(flag->name)) continue;
    if (flag->repeatable) {
      for (const std::string& value : entry.values) set(*flag, value, entry.place);
    } else {
      set(*flag, fmt::format("{}", fmt::join(entry.values, ",")), entry.place);
    }
  }
}

void Flags::set(const Flag& flag, const std::string& value, const std::string& place) {
  try {
    flag.set(flag.is_path ? parse_path(value) : value);
  } catch (const ConfigError& error) {
    throw ConfigError(
        fmt::format("{}--{}={}: {}", place, flag.name, without_secrets(value), error.what()));
  }
  auto entry = std::ranges::find(given_, flag.name, &ConfigEntry::name);
  if (entry == given_.end()) entry = given_.insert(entry, {flag.name});
  if (!flag.repeatable) entry->values.clear();
  entry->values.push_back(value);
}

void Flags::take_from(const Flags& other) {
  for (const ConfigEntry& entry : other.given_) {
    const Flag* flag = find(entry.name);
    if (flag == nullptr) continue;
    for (const std::string& value : entry.values) set(*flag, value, "");
  }
}

bool Flags::given(std::string_view name) const {
  return std::ranges::find(given_, name, &ConfigEntry::name) != given_.end();
}

std::string Flags::help(const std::string& command, const std::string& description) const {
  std::string text =
      fmt::format("Usage: stoker {} [flags]{}{}\n\n{}\n", command,
                  positionals_ == nullptr ? "" : " ", positional_placeholder_, description);
  std::vector<std::string> groups;
  for (const Flag& flag : flags_) {
    if (flag.group != general && std::ranges::find(groups, flag.group) == groups.end()) {
      groups.push_back(flag.group);
    }
  }
  groups.emplace_back(general);
  for (const std::string& group : groups) {
    std::string entries;
    for (const Flag& flag : flags_) {
      const bool shown = std::ranges::find(hidden_, flag.name) == hidden_.end();
      if (shown && flag.group == group) entries += help_entry(flag);
    }
    if (!entries.empty()) text += fmt::format("\n{}:\n{}", group, entries);
  }
  return text +
         "\nA switch is turned off by --noNAME or --NAME=false. Defaults are in [brackets].\n";
}

}  // namespace stoker::detail
