#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "stoker/cli/training/progress.h"
#include "stoker/runtime/options.h"
#include "stoker/runtime/statistics.h"

namespace stoker::cli {

/// Measures a run's pace, and shows it on standard error: ten times a second on a terminal, and
/// otherwise every `every_n_steps`. The first step, with all its setting up, counts only for as
/// long as it is the only one.
class Meter {
 public:
  /// Counts up to `total` of `unit`.
  Meter(std::string_view unit, std::optional<std::uint64_t> total, std::uint64_t every_n_steps);

  /// For a worker that is not the chief: it measures, and shows nothing.
  void hide() { hidden_ = true; }
  /// A line of its own, clear of the bar.
  void say(std::string_view line);

  /// Tells the meter that the run resumes with this much done.
  void start_at(std::uint64_t done) { progress_.done = base_.done = done; }
  /// Does as `report_skips`, but prints clear of the bar. The meter must outlive the run.
  void report_skips_of(RunOptions& run);

  /// Call after each step. `samples` is the step's own; the clones are the last of the stages.
  void record(std::uint64_t done, std::uint64_t samples, double loss, const Statistics& statistics);
  /// Shows the last step if that has not been, and ends the line.
  void finish();

  const Progress& progress() const { return progress_; }
  std::uint64_t steps() const { return steps_; }
  /// Returns the statistics at the last step, which leave out the time of a final save.
  const Statistics& statistics() const { return statistics_; }

 private:
  struct Totals {
    std::uint64_t done = 0;
    std::uint64_t samples = 0;
    double seconds = 0;
    double input_wait_seconds = 0;
  };

  ProgressDisplay display_;
  std::uint64_t every_n_steps_;
  Progress progress_;
  Statistics statistics_;
  std::uint64_t steps_ = 0;
  Totals base_;
  Totals now_;
  double shown_at_ = 0;
  bool shown_ = true;
  bool hidden_ = false;
};

}  // namespace stoker::cli
