#pragma once

#include <memory>
#include <vector>

#include "stoker/runtime/scheduler/stage.h"

namespace stoker::detail {

/// A chain of stages that is ready to run, with the chains that feed its first stage.
struct BranchPlan {
  std::vector<std::unique_ptr<Stage>> stages;
  /// The graph fills in the settings that come from the machine.
  Settings settings;
  /// Its part of the memory for read-ahead, from 0 to 1, compared with that of a graph's only
  /// chain.
  double fraction = 1;
  std::vector<BranchPlan> inputs;
};

}  // namespace stoker::detail
