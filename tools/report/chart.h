#pragma once

#include <span>
#include <string>

#include "stoker/tools/runs/runs.h"

namespace stoker::detail {

/// Returns a figure with that tag's curve for each run that has one. The elements that belong to
/// run 2 have the CSS class `r2`.
std::string chart(const std::string& tag, std::span<const TrainingRun> runs);

}  // namespace stoker::detail
