#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>

#include "stoker/trainer/checkpoint.h"

// Which folder a run goes into when it is given none.

namespace stoker::detail {

/// Returns a text that is equal for settings that make the same run, whatever they say of its
/// speed, its limits and its saves. The option table says which input options count.
std::string run_identity(const RunSettings& settings);

/// Whether `now` names first weights that the run with the settings `then` did not start from.
bool starts_elsewhere(const RunSettings& now, const RunSettings& then);

/// The folder under `parent` where that same run has begun, and not finished.
std::optional<std::filesystem::path> unfinished_run(const std::filesystem::path& parent,
                                                    const RunSettings& settings);

/// The first free `parent`/`model_name`-N. `notice`, if there is one, is told if the run before
/// that is unfinished and has the same data, since the user may have meant to go on with it.
std::filesystem::path new_run(const std::filesystem::path& parent, const std::string& model_name,
                              const RunSettings& settings,
                              const std::function<void(const std::string&)>& notice);

}  // namespace stoker::detail
