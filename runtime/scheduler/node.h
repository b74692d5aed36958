#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <exception>
#include <memory>
#include <stop_token>
#include <string>

#include "stoker/runtime/scheduler/side_thread.h"
#include "stoker/runtime/scheduler/stage.h"
#include "stoker/runtime/statistics.h"

namespace stoker::detail {

class Branch;

/// How many jobs that wait may run at once at first, and how many once they are seen to help.
inline constexpr std::size_t default_blocking_jobs = 16;
inline constexpr std::size_t most_adaptive_jobs = 256;

/// How one job went.
struct Outcome {
  std::chrono::steady_clock::time_point began;
  std::chrono::steady_clock::time_point ended;
  /// If the job was watched, this leaves out the time that it waited for a core.
  double seconds = 0;
  double blocked_seconds = 0;
  /// Its sleep may have been for memory, and says nothing of where the stage should run.
  bool doubtful = false;
  std::exception_ptr error;
};

/// A stage as the scheduler sees it: where its jobs run, how many at once, and where its time goes.
/// The graph's lock guards it.
///
/// An adaptive stage, such as one that reads files, runs on side threads while its jobs sleep for a
/// quarter of their time, and otherwise in the arena. It has one job for each core until they
/// sleep. Then it has 16, and twice as many each round while cores are idle, up to 256.
class Node {
 public:
  Node(std::unique_ptr<Stage> stage, std::size_t threads, Branch& branch, std::string label);

  Stage& stage() const noexcept { return *stage_; }
  Branch& branch() const noexcept { return *branch_; }
  /// The name of the stage, and of its part if it is in one.
  const std::string& label() const noexcept { return label_; }
  bool can_start() const { return stage_->running < stage_->limit && stage_->ready(); }
  /// Whether its next job belongs on a side thread.
  bool blocks() const noexcept;
  /// The cores that its next job takes from the graph's.
  std::size_t cores() const noexcept;
  /// For a stage that keeps threads: makes those that are missing.
  void make_own_threads();
  SideThread& own_thread(std::size_t member) { return own_threads_.at(member); }

  /// Whether its next job should be watched for sleeping.
  bool watches() const noexcept;
  static Outcome run(Job& job, bool watched, const std::stop_token& stop) noexcept;
  void record(const Outcome& outcome, bool cores_idle);

  /// Books `seconds` to what the stage was doing when it was last observed.
  void pass_time(double seconds) noexcept;
  void observe();
  StageStatistics statistics(double seconds) const;

 private:
  enum class Waiting : std::uint8_t { no, for_input, for_room };

  // This goes by time and not by the number of jobs, since one long read can feed hundreds of quick
  // ones.
  bool sleeps() const noexcept { return recent_sleep_ > recent_work_ / 3; }
  void set_limit() noexcept;

  std::unique_ptr<Stage> stage_;
  Branch* branch_;
  std::string label_;
  std::size_t threads_;
  bool automatic_;
  std::deque<SideThread> own_threads_;
  std::size_t jobs_ = 0;
  double recent_work_ = 0;
  double recent_sleep_ = 0;
  int jobs_to_watch_ = 0;

  StageStatistics totals_;
  Waiting waiting_ = Waiting::no;
  double fill_ = 0;
  double fill_seconds_ = 0;
};

}  // namespace stoker::detail
