#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "stoker/tools/doctor/survey.h"

// Judges a machine's survey, as `stoker doctor` does. These functions look at nothing else.

namespace stoker {

/// The training run that the user has in mind.
struct IntendedRun {
  std::size_t num_clones = 1;
  /// The number of workers on this machine.
  std::size_t worker_replicas = 1;
};

struct MachineProblem {
  /// What is wrong, and what to do about it, in sentences for the user.
  std::string problem;
  std::string fix;
  /// Whether the intended run would fail, or would leave a GPU unused that it needs.
  bool matters = false;
};

/// Returns the number of GPUs on which the trainer has run a kernel.
std::size_t usable_gpus(const MachineSurvey& survey);

/// Returns what stands in the way of training, with the problems that matter first.
std::vector<MachineProblem> find_problems(const MachineSurvey& survey, const IntendedRun& intent);

}  // namespace stoker
