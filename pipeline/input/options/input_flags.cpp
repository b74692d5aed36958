#include "stoker/pipeline/input/options/input_flags.h"

#include <algorithm>

#include <fmt/format.h>

#include "stoker/pipeline/input/slim.h"
#include "stoker/runtime/error.h"

namespace stoker::detail {
namespace {

Flags::Flag flag_for(const Option& option, InputOptions& options) {
  const OptionType& type = option.type;
  Flags::Flag flag{.name = std::string(option.name),
                   .help = std::string(option.help),
                   .placeholder = type.placeholder,
                   .default_text = type.print(options),
                   .set = [&type, &options](std::string_view text) { type.parse(options, text); },
                   .aliases = option.aliases,
                   .repeatable = type.is_repeatable,
                   .is_path = type.is_path,
                   .switch_words = type.switch_words};
  if (!option.by_default.empty() && flag.default_text == type.print(InputOptions())) {
    flag.help += fmt::format(" By default {}.", option.by_default);
    flag.default_text.clear();
  }
  if (flag.is_switch() && flag.default_text == "false") flag.default_text.clear();
  std::erase(flag.help, '`');
  return flag;
}

void add_option_group(Flags& flags, InputOptions& options, const OptionGroup& group) {
  const auto changing = std::ranges::count(group.options, true, &Option::changes_batches);
  std::string heading(group.heading);
  if (changing == 0) heading += " (these never change the batches)";
  if (changing == std::ssize(group.options)) heading += " (these change the batches)";
  flags.group(heading);
  for (const Option& option : group.options) {
    if (flags.find(option.name) == nullptr) flags.add(flag_for(option, options));
  }
}

}  // namespace

void add_input_flags(Flags& flags, InputOptions& options) {
  for (const OptionGroup& group : option_table()) add_option_group(flags, options, group);
}

void add_input_flags(Flags& flags, InputOptions& options, std::initializer_list<Topic> topics) {
  for (const OptionGroup& group : option_table()) {
    if (std::ranges::count(topics, group.topic) > 0) add_option_group(flags, options, group);
  }
}

Flags::Flag& add_input_flag(Flags& flags, InputOptions& options, std::string_view name) {
  const Option* option = find_option(name);
  if (option == nullptr) throw Error(fmt::format("the option table has no entry '{}'", name));
  return flags.add(flag_for(*option, options));
}

void hide_unused_in_evaluation(Flags& flags) {
  for (const OptionGroup& group : option_table()) {
    for (const Option& option : group.options) {
      if (!option.in_evaluation) flags.hide(option.name);
    }
  }
}

void hide_unused_in_prediction(Flags& flags) {
  constexpr Traits loose_pictures{Trait::images, Trait::image_files, Trait::transparency};
  hide_unused_in_evaluation(flags);
  for (const OptionGroup& group : option_table()) {
    for (const Option& option : group.options) {
      if (!group.in_prediction || !option.applies_to.without(loose_pictures).empty())
        flags.hide(option.name);
    }
  }
}

void add_device_flags_without_model(Flags& flags, InputOptions& options) {
  flags.group("As for train");
  flags.add({"devices", "One GPU for each clone, such as 0,1. Here it only sets --num_clones.",
             "LIST", "", [&options](std::string_view list) {
               options.num_clones = std::ranges::count(list, ',') + 1;
             }});
  slim::add_flags_without_model(flags);
}

ParsedInput parse_input(std::span<const std::string> arguments) {
  ParsedInput parsed;
  Flags flags;
  add_input_flags(flags, parsed.options);
  add_device_flags_without_model(flags, parsed.options);
  flags.parse(slim::rewrite_arguments(arguments, flags));
  parsed.given = flags.given_entries();
  return parsed;
}

}  // namespace stoker::detail
