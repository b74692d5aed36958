#pragma once

#include <span>
#include <string>
#include <vector>

#include "stoker/pipeline/input.h"
#include "stoker/pipeline/input/options/flags.h"

namespace stoker::detail {

/// Adds the flags that say which data to read and how, --num_clones among them. What `options`
/// holds are the defaults.
void add_input_flags(Flags& flags, InputOptions& options);

/// Only those for the format, the limits and the network.
void add_reading_flags(Flags& flags, InputOptions& options);

/// For commands that run no model: they take `train`'s flags for devices, of which only the number
/// of clones matters.
void add_device_flags_without_model(Flags& flags, InputOptions& options);

struct ParsedInput {
  InputOptions options;
  /// What the arguments, or a configuration file that they name, have set.
  std::vector<ConfigEntry> given;
};

/// Reads both of those sets of flags. Throws ConfigError.
ParsedInput parse_input(std::span<const std::string> arguments);

}  // namespace stoker::detail
