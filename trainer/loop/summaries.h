#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

#include "stoker/pipeline/summary/writer.h"
#include "stoker/runtime/stream.h"
#include "stoker/trainer/loop/clones.h"
#include "stoker/trainer/trainer.h"

namespace stoker::detail {

/// What a run's chief tells TensorBoard and `on_summary`, and when. trainer.h has the tags.
class Summaries {
 public:
  /// The options, the clones and their stream must outlive it. It writes nothing before a step or a
  /// score.
  Summaries(const TrainerOptions& options, std::string task, std::uint64_t steps_done,
            Clones& clones, const Stream<StepResult>& steps);

  void before_step();
  void after_step(const StepResult& result);
  void add_scores(const std::string& name, const Metrics& scores);
  /// Sums up the steps that are left.
  void end_curves();
  /// Waits for the writer.
  void flush();

  /// Null if there is none.
  SummaryWriter* writer() { return writer_ ? &*writer_ : nullptr; }

 private:
  using Clock = std::chrono::steady_clock;
  using Seconds = std::chrono::duration<double>;

  // What has accumulated since the curves' last point.
  struct Stretch {
    Clock::time_point began = Clock::now();
    double rows = 0;
    double learning_rate = 0;
    Metrics sums;
  };

  bool point_is_due() const;
  bool snapshot_is_due() const;
  void add_settings(const StepResult& first);
  void add_snapshot(SummarySnapshot snapshot);
  void add_pipeline(Metrics& scalars);
  void notice_losses();

  const TrainerOptions* options_;
  std::string task_;
  Clones* clones_;
  const Stream<StepResult>* steps_;
  std::optional<SummaryWriter> writer_;

  std::uint64_t step_;
  Clock::time_point began_ = Clock::now();
  Clock::time_point worked_until_ = began_;
  Stretch stretch_;
  Statistics statistics_;  // These two are as at the last point.
  StepTimes times_;
  std::optional<Clock::time_point> last_snapshot_;
  bool takes_snapshot_ = false;
  bool losses_noticed_ = false;
};

}  // namespace stoker::detail
