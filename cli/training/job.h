#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "stoker/cli/command.h"
#include "stoker/pipeline/input.h"
#include "stoker/trainer/trainer.h"

namespace stoker::cli {

/// A planned run of `stoker train`, and the words for it.
struct Job {
  std::unique_ptr<Task> task;
  Input input;
  TrainerOptions trainer;
  std::optional<std::uint64_t> last_step;

  /// The first lines of the output say with these what is read, and what is trained.
  std::string data;
  std::string model;
  /// "accuracy 91.20%, loss 0.3127"
  std::function<std::string(const Metrics&)> scores_words;
  /// Prints the training's means at each summary.
  bool shows_summaries = false;
  /// Says how long the run will take, if it was meant for a GPU and has none.
  bool estimates_time = false;
  /// Called on the chief once the run has saved for the last time, to add to its report.
  std::function<void(Trainer&, Report&)> finish;
};

/// Trains to the end or to a signal, and shows the progress on standard error.
Report run_job(Job job, std::uint64_t log_every_n_steps);

}  // namespace stoker::cli
