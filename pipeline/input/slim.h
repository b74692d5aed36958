#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "stoker/pipeline/core/catalog.h"

// What Stoker does only so that TF-Slim's command lines run: the forms of its flags, its flags that
// have no job here, and the file names of its data sets. docs/migrating.md describes it for
// users.

namespace stoker::detail {

class Flags;

namespace slim {

/// Rewrites the forms that Slim's scripts accept as `--name=value`: `-name`, `--noname`, and a
/// switch whose value is the next word, as in `--shuffle False`. What `flags` does not know is left
/// for its parser to refuse.
std::vector<std::string> rewrite_arguments(std::span<const std::string> arguments,
                                           const Flags& flags);

enum class Script : std::uint8_t { training, evaluation };

/// Adds the script's flags that have no job in Stoker, and leaves them out of the help. Those that
/// would turn on quantisation are refused.
void add_unused_flags(Flags& flags, Script script);

/// Adds the flags of `train` that a command without a model accepts, and has no use for.
void add_flags_without_model(Flags& flags);

/// Says what takes the place of parameter servers, or is empty if no flag for them was given.
std::string parameter_server_notice(const Flags& flags);

/// Finds a split of a data set by the file names that Slim's converters give it.
std::shared_ptr<const Catalog> open_dataset(const std::string& folder, const std::string& name,
                                            const OpenOptions& options);

/// Whether Slim decodes this data set to one channel.
bool is_grey_dataset(const std::string& name);

}  // namespace slim
}  // namespace stoker::detail
