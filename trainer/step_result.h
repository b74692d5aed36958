#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <string>

namespace stoker {

/// Means over rows, by the names in `Task::metrics`.
using Metrics = std::map<std::string, double, std::less<>>;

/// One step of all the clones. The scores are those of the weights before the step's update.
struct StepResult {
  /// The number of steps done, this one included.
  std::uint64_t step = 0;
  std::size_t rows = 0;
  double learning_rate = 0;
  /// The mean over the rows.
  double loss = 0;
  Metrics metrics;
  /// The term that weight decay adds to the loss which the optimizer lowers.
  double weight_decay = 0;
};

/// Where the time of the steps so far has gone, in seconds of wall time. The three do not overlap.
struct StepTimes {
  /// The clones were free, and the pipeline had no batch for them.
  double input_wait_seconds = 0;
  /// The batch was there, and a device had nothing to do until its copy arrived: in each step, the
  /// longest of the clones' waits. A copy that hides behind the step before counts for nothing.
  double device_copy_seconds = 0;
  /// The rest of the steps: the forward and backward passes, and the update.
  double model_seconds = 0;
};

}  // namespace stoker
