#pragma once

#include <algorithm>
#include <array>
#include <string>

#include "stoker/cli/command.h"
#include "stoker/pipeline/input.h"
#include "stoker/pipeline/input/options/table.h"
#include "stoker/pipeline/io/output_guard.h"

namespace stoker::cli {

/// Returns a guard that knows the files which the command's flags name as inputs.
inline detail::OutputGuard output_guard(const Flags& flags) {
  constexpr std::array commands_inputs{"config", "cfg", "checkpoint_path", "model_file"};
  detail::OutputGuard guard;
  for (const detail::ConfigEntry& entry : flags.given_entries()) {
    if (entry.name == "validation_data") guard.protect_patterns(entry.name, entry.values);
    const detail::Option* option = detail::find_option(entry.name);
    if (option != nullptr ? !option->type.is_input
                          : std::ranges::count(commands_inputs, entry.name) == 0)
      continue;
    for (const std::string& value : entry.values)
      guard.protect(entry.name, detail::parse_path(value));
  }
  return guard;
}

/// Returns a guard that also knows the data.
inline detail::OutputGuard output_guard(const Flags& flags, const Input& input) {
  detail::OutputGuard guard = output_guard(flags);
  guard.protect_patterns("data", input.options.data);
  guard.protect(input.data);
  return guard;
}

}  // namespace stoker::cli
