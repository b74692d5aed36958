#include "stoker/pipeline/input/options/option_types.h"

#include <algorithm>
#include <type_traits>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "stoker/pipeline/core/suggest.h"
#include "stoker/pipeline/io/parse_value.h"
#include "stoker/runtime/error.h"
#include "stoker/runtime/messages/units.h"

namespace stoker::detail::option_types {
namespace {

// The member is assigned a `Value`, and may be an optional one.
template <class Value, class Stored>
OptionType plain(const Member<Stored>& member) {
  constexpr bool is_switch = std::is_same_v<Value, bool>;
  OptionType type{.placeholder = "X", .python = "float"};
  if (std::is_integral_v<Value>) type = {.placeholder = "N", .python = "int"};
  if (is_switch) type = {.python = "bool"};
  type.parse = [member](InputOptions& options, std::string_view given) {
    Value value{};
    parse_value(given, value);
    member(options) = value;
  };
  type.print = [member](const InputOptions& options) -> std::string {
    const Stored& stored = member(options);
    if constexpr (requires { stored.has_value(); }) {
      return stored ? fmt::to_string(*stored) : "";
    } else if constexpr (requires { stored.is_set(); }) {
      return stored.is_set() ? fmt::to_string(static_cast<Value>(stored)) : "";
    } else {
      return fmt::to_string(stored);
    }
  };
  return type;
}

template <class Number>
OptionType in_range(Number most, const Member<Number>& member) {
  OptionType type = plain<Number>(member);
  type.check = [most, member](const InputOptions& options, std::string_view name) {
    const Number value = member(options);
    if (value >= 0 && value <= most) return;
    throw ConfigError(fmt::format("{} must be from 0 to {}, not {}", name, most, value));
  };
  return type;
}

template <class Parsed, class Stored>
OptionType from_one(const Member<Stored>& member) {
  OptionType type = plain<Parsed>(member);
  type.parse = [member](InputOptions& options, std::string_view given) {
    Parsed value = 0;
    parse_value(given, value);
    if (value < 1) throw ConfigError("it must be at least 1");
    member(options) = value;
  };
  return type;
}

OptionType or_auto(OptionType type, const Member<std::uint64_t>& member) {
  type.parse = [member, parse = type.parse](InputOptions& options, std::string_view given) {
    member(options) = automatic;
    if (given != "auto") parse(options, given);
  };
  type.print = [member, print = type.print](const InputOptions& options) {
    return member(options) == automatic ? "auto" : print(options);
  };
  return type;
}

template <class Number>
OptionType list_of(const char* python, const Member<std::vector<Number>>& member) {
  const auto parse = [member](InputOptions& options, std::string_view given) {
    constexpr std::string_view between = ", \t[]()";
    std::vector<Number>& values = member(options);
    values.clear();
    for (std::size_t at = 0; (at = given.find_first_not_of(between, at)) < given.size();) {
      const std::size_t end = std::min(given.find_first_of(between, at), given.size());
      parse_value(given.substr(at, end - at), values.emplace_back());
      at = end;
    }
  };
  return {.placeholder = "LIST",
          .python = python,
          .parse = parse,
          .print = [member](const InputOptions& options) {
            return fmt::to_string(fmt::join(member(options), ","));
          }};
}

std::string python_literal(const std::vector<std::string>& words) {
  return fmt::format(R"(Literal["{}"])", fmt::join(words, R"(", ")"));
}

}  // namespace

OptionType on_off(const Member<bool>& member) {
  return plain<bool>(member);
}

OptionType on_off(const Member<std::optional<bool>>& member) {
  return plain<bool>(member);
}

OptionType on_off(const Member<Defaulted<bool, true>>& member) {
  return plain<bool>(member);
}

OptionType on_off(const Member<Defaulted<bool, false>>& member) {
  return plain<bool>(member);
}

OptionType number(const Member<int>& member) {
  return plain<int>(member);
}

OptionType number(const Member<std::int64_t>& member) {
  return plain<std::int64_t>(member);
}

OptionType number(const Member<std::uint64_t>& member) {
  return plain<std::uint64_t>(member);
}

OptionType number(const Member<std::optional<std::uint64_t>>& member) {
  return plain<std::uint64_t>(member);
}

OptionType number(const Member<double>& member) {
  return plain<double>(member);
}

OptionType up_to(int most, const Member<int>& member) {
  return in_range(most, member);
}

OptionType up_to(double most, const Member<double>& member) {
  return in_range(most, member);
}

OptionType count(const Member<std::uint64_t>& member) {
  return from_one<std::uint64_t>(member);
}

OptionType count(const Member<std::optional<std::uint32_t>>& member) {
  return from_one<int>(member);
}

OptionType count_or_auto(const Member<std::uint64_t>& member) {
  OptionType type = plain<std::uint64_t>(member);
  type.python = "Auto";
  type.parse = [member](InputOptions& options, std::string_view given) {
    std::uint64_t& value = member(options);
    parse_value(given, value);
    if (value == 0 || value > 4096) throw ConfigError("it must be auto, or 1 to 4096");
  };
  return or_auto(std::move(type), member);
}

OptionType byte_size(const Member<std::uint64_t>& member) {
  return {.placeholder = "SIZE",
          .python = "int | str",
          .parse = [member](InputOptions& options,
                            std::string_view given) { member(options) = parse_bytes(given); },
          .print = [member](const InputOptions& options) { return format_bytes(member(options)); }};
}

OptionType byte_size_or_auto(const Member<std::uint64_t>& member) {
  return or_auto(byte_size(member), member);
}

OptionType numbers(const Member<std::vector<std::int64_t>>& member) {
  return list_of("Sequence[int]", member);
}

OptionType numbers(const Member<std::vector<double>>& member) {
  return list_of("float | Sequence[float]", member);
}

OptionType text(std::string placeholder, const Member<std::string>& member) {
  return {
      .placeholder = std::move(placeholder),
      .python = "str",
      .parse = [member](InputOptions& options, std::string_view given) { member(options) = given; },
      .print = [member](const InputOptions& options) { return member(options); }};
}

OptionType path(std::string placeholder, const Member<std::string>& member) {
  OptionType type = text(std::move(placeholder), member);
  type.python = "Path";
  type.is_path = true;
  type.is_input = true;
  return type;
}

OptionType folder_type(const Member<std::string>& member) {
  OptionType type = path("DIR", member);
  type.is_input = false;
  return type;
}

OptionType texts(std::string placeholder, const Member<std::vector<std::string>>& member) {
  return {.placeholder = std::move(placeholder),
          .python = "str | Sequence[str]",
          .parse = [member](InputOptions& options,
                            std::string_view given) { member(options).emplace_back(given); },
          .print =
              [member](const InputOptions& options) {
                return fmt::to_string(fmt::join(member(options), " "));
              },
          .is_repeatable = true};
}

OptionType word(const std::vector<std::string>& words, const Member<std::string>& member) {
  OptionType type = text("WORD", member);
  type.python = python_literal(words);
  type.check = [words, member](const InputOptions& options, std::string_view name) {
    const std::string& chosen = member(options);
    if (!chosen.empty() && std::ranges::find(words, chosen) == words.end())
      throw_unknown_name(name, chosen, words);
  };
  return type;
}

OptionType indexed_word(const std::vector<std::string>& words,
                        std::function<void(InputOptions&, std::size_t)> store,
                        std::function<std::optional<std::size_t>(const InputOptions&)> load) {
  return {.placeholder = "WORD",
          .python = python_literal(words),
          .parse =
              [words, store = std::move(store)](InputOptions& options, std::string_view given) {
                const auto found = std::ranges::find(words, given);
                if (found == words.end()) throw_unknown_name("choice", given, words);
                store(options, static_cast<std::size_t>(found - words.begin()));
              },
          .print =
              [words, load = std::move(load)](const InputOptions& options) {
                const std::optional<std::size_t> index = load(options);
                return index ? words.at(*index) : std::string();
              }};
}

}  // namespace stoker::detail::option_types
