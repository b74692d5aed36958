#pragma once

#include <span>
#include <string>

#include "stoker/tools/runs/runs.h"

namespace stoker {

/// Returns the page that `stoker report` writes: one HTML file that has no script and loads
/// nothing. It has the runs' curves, their settings, their pipelines and samples of their images,
/// under the title `name`. Any thread may call it.
std::string report_page(const std::string& name, const std::string& description,
                        std::span<const TrainingRun> runs);

}  // namespace stoker
