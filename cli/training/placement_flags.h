#pragma once

#include <string>

#include "stoker/cli/command.h"
#include "stoker/trainer/placement.h"
#include "stoker/trainer/precision.h"

namespace stoker::cli {

/// All but --num_clones, which is one of the input flags.
void add_placement_flags(Flags& flags, PlacementOptions& options);
void add_precision_flag(Flags& flags, Precision& precision);

/// The line that says where the clones run, and why if they were meant for a GPU.
std::string placement_line(const Placement& placement, const std::string& launcher = "");

}  // namespace stoker::cli
