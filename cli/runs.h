#pragma once

#include <string>
#include <vector>

#include "stoker/tools/runs/runs.h"

namespace stoker::cli {

/// Finds the runs in the folders that the user typed, and prints a notice for each damaged file.
std::vector<TrainingRun> read_runs(const std::vector<std::string>& folders);

}  // namespace stoker::cli
