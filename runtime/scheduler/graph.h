#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include "stoker/runtime/scheduler/branch_plan.h"
#include "stoker/runtime/scheduler/caller_runs_policy.h"
#include "stoker/runtime/scheduler/stage.h"
#include "stoker/runtime/statistics.h"

namespace stoker::detail {

class Branch;
class DepthTracer;
class Node;
struct Outcome;
class SideThread;
class StageTree;

/// Schedules the stages of a StageTree. This is where the graph's concurrency lives.
///
/// Invariants:
/// - One lock guards every queue and every stage's bookkeeping. It is held between jobs, never
///   during one, and a job moves a whole chunk. Threads are made and woken after it is released.
/// - A second lock guards the stages' logs of positions, and only consumers take it. Whoever waits
///   for it holds no other lock.
/// - A job is claimed only when its input is there and its output has room, so none waits on a
///   queue. Whoever changes anything calls `advance`, which starts all that became possible.
/// - A oneTBB task is a runner: it takes the most pressing job until there is none. No more than
///   `threads` cores are busy at once, and with nothing to do no task exists.
///
/// The quick serial stages go first, since all others depend on them, and then those nearest to the
/// consumer. From 32 threads on, the source goes before the latter, which would otherwise all wait
/// for a read that came just in time. Parallel stages size their jobs to about 3 ms, and to 3 ms
/// more for each 48 threads beyond the first 48, so that the lock is taken no more often.
///
/// A stage journals what it learns about positions, and a consumer applies that under the second
/// lock. So replaying a shuffle holds no stage up. The arena has no reserved slot, and the host's
/// `global_control` is never lowered. If the executor starts no task for 20 ms, as when the host
/// has taken all its threads, the waiting consumer runs the jobs.
class Graph : public std::enable_shared_from_this<Graph> {
 public:
  using Clock = std::chrono::steady_clock;
  using Lock = std::unique_lock<std::mutex>;

  /// Restores `options.state`, if any, and sets the stages going. `shut_down` must follow.
  static std::shared_ptr<Graph> start(BranchPlan plan, const RunOptions& options);
  Graph();
  ~Graph();

  Lock lock();
  /// Brings the stages up to date, starts what can run, and releases the lock.
  void advance(Lock lock);

  /// Lets the graph work until `done`, which is asked under the lock, or until the deadline. Throws
  /// if the graph has failed, was cancelled, or can never get there. A caller that `may_work` can
  /// be given jobs to run (see CallerRunsPolicy), and is then late by the job that it is in.
  bool wait(Lock& lock, Clock::time_point deadline, bool may_work,
            const std::function<bool()>& done);
  /// Asks for the waiting consumers to look again, once the lock is released.
  void wake_consumers() noexcept { wake_ = true; }

  /// As `advance`, and then passes `Stage::trim` from the last stage to the first. It leaves that
  /// to a later call if another thread is at the logs.
  void advance_and_trim(Lock lock, std::uint64_t ordinal);
  /// `begin` is called under the lock. It writes the last stage's section, and gives its progress.
  std::string save(const std::function<Progress(StateWriter&)>& begin);
  /// Needs the lock.
  Statistics statistics();

  void cancel();
  /// Cancels, waits for the running jobs, and destroys the stages on the caller's thread.
  void shut_down() noexcept;

 private:
  struct Task;

  void update();
  void update_parts();
  void dispatch();
  bool start_blocking_jobs();
  bool has_cores_for(const Node& node);
  void start_on_side_thread(Node& node);
  Node* next_in_arena(bool caller_runs);
  Task claim(Node& node);
  void execute(Task& task, Lock& lock);
  void finish(Task& task, const Outcome& outcome);
  void send(std::size_t runners, const std::vector<std::shared_ptr<Task>>& side_jobs);
  void post(const std::shared_ptr<Task>& task);
  void update_logs();
  bool run_one_job(Lock& lock, bool caller_runs);
  void run_jobs();
  bool wait_for(Lock& lock, Clock::time_point deadline, bool caller_runs,
                const std::function<bool()>& done);
  void acquire(Lock& lock);
  void unlock(Lock& lock);
  void fail(std::exception_ptr error) noexcept;
  void wake(Branch& branch);
  void start_tracing(std::shared_ptr<Trace> trace);
  void throw_if_stopped() const;
  void throw_if_stuck();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::unique_ptr<StageTree> tree_;  // Null once the graph has shut down.
  Settings settings_;
  Executor executor_;
  bool shares_executor_ = false;
  std::vector<std::unique_ptr<SideThread>> side_threads_;
  std::vector<SideThread*> idle_side_threads_;

  // They are counted as queued or running, and whoever releases the lock sends them off.
  std::size_t unsent_runners_ = 0;
  std::vector<std::shared_ptr<Task>> unsent_side_jobs_;
  std::atomic<std::size_t> senders_ = 0;

  std::mutex logs_mutex_;
  PositionJournal unlogged_;
  std::exception_ptr logs_error_;

  std::size_t running_jobs_ = 0;
  std::size_t busy_cores_ = 0;
  std::size_t queued_runners_ = 0;
  Clock::time_point runner_queued_;
  CallerRunsPolicy caller_runs_;
  bool replicas_need_cores_ = false;
  bool executor_starved_ = false;
  bool wake_ = false;
  std::exception_ptr stopped_;  // Why no more jobs start.
  std::stop_source stop_source_;
  std::stop_token stop_token_ = stop_source_.get_token();

  Clock::time_point started_ = Clock::now();
  Clock::time_point observed_ = started_;
  double consumer_wait_ = 0;
  Clock::time_point locked_;
  Clock::duration time_locked_{};
  std::shared_ptr<Trace> trace_;  // Set before the first job, and never again.
  std::unique_ptr<DepthTracer> depths_;
};

}  // namespace stoker::detail
