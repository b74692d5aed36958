#pragma once

#include <filesystem>

#include "stoker/trainer/lc0/task.h"
#include "stoker/trainer/plan/planning.h"

namespace stoker::lc0::detail {

/// Does as `read_together`, but also takes a network of the engine's. Throws ConfigError for
/// weights that do not say of which Lc0 network they are.
Checkpoint read_any_weights(const std::filesystem::path& path, const Workers& workers,
                            const stoker::detail::Notice& notice);

/// Batch renormalisation's statistics start at the running ones, or go if it is off.
void fit_to_renorm(Arrays& weights, bool renorm);

}  // namespace stoker::lc0::detail
