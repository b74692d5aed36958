#pragma once

#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "stoker/pipeline/input.h"
#include "stoker/pipeline/input/options/flags.h"
#include "stoker/pipeline/input/options/table.h"

// Makes flags of the option table's entries. Each flag sets a member of `options`, which must
// outlive the parsing, and what that member holds beforehand is the default that the help shows.

namespace stoker::detail {

/// Adds a flag for every input option.
void add_input_flags(Flags& flags, InputOptions& options);

/// Adds the flags of these groups, except those that the command has declared in its own words.
void add_input_flags(Flags& flags, InputOptions& options, std::initializer_list<Topic> topics);

/// Adds one option's flag, under the present heading. Throws Error if the table has no such name.
Flags::Flag& add_input_flag(Flags& flags, InputOptions& options, std::string_view name);

/// Leaves the options that are of no use to `eval`, or to `predict`, out of the help.
void hide_unused_in_evaluation(Flags& flags);
void hide_unused_in_prediction(Flags& flags);

/// For commands that run no model: they take `train`'s flags for devices, of which only the number
/// of clones matters.
void add_device_flags_without_model(Flags& flags, InputOptions& options);

struct ParsedInput {
  InputOptions options;
  /// What the arguments, or a configuration file that they name, have set.
  std::vector<ConfigEntry> given;
};

/// Reads the flags of all the input options, and those for devices. Throws ConfigError.
ParsedInput parse_input(std::span<const std::string> arguments);

}  // namespace stoker::detail
