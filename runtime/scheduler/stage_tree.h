#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "stoker/runtime/scheduler/branch.h"
#include "stoker/runtime/statistics.h"

namespace stoker::detail {

/// All the stages of a graph. It divides the memory among them, and knows which has the most
/// pressing job. The graph's lock guards it.
///
/// Invariant: a part that is not in `changed_` is up to date, and if it can start a job it is in
/// the list for that kind of job. So the work for each job depends on the length of the job's own
/// branch and of the trunk, and not on the number of parts.
///
/// The parts of a junction divide one chain's read-ahead. A mix divides half of it by weight and
/// half evenly, and a concat divides it between the two parts that run.
class StageTree {
 public:
  using Clock = std::chrono::steady_clock;
  /// Makes `Settings::wake` for a branch.
  using MakeWake = std::function<std::function<void()>(Branch&)>;

  /// The trunk's settings say what the machine gives to all the stages.
  explicit StageTree(BranchPlan plan);
  StageTree(const StageTree&) = delete;
  StageTree& operator=(const StageTree&) = delete;
  ~StageTree();

  void start(const MakeWake& make_wake);
  void cancel();

  Branch& trunk() const noexcept { return *branches_.back(); }
  /// Each branch comes after those that feed it.
  const std::vector<std::unique_ptr<Branch>>& branches() const noexcept { return branches_; }

  PositionJournal& journal() noexcept { return journal_; }

  /// Counts what a branch holds, and gives its queues their limits.
  void share_memory(Branch& branch);
  std::size_t peak_memory() const noexcept { return peak_memory_; }

  bool has_changed_parts() const noexcept { return !changed_.empty(); }
  /// Brings one of the changed parts up to date, and returns it.
  Branch& update_a_part(Clock::time_point now);

  /// The stage with the most pressing job for the arena, or null.
  Node* next_in_arena();
  /// A stage of a part that may start a job on a side thread, or null.
  Node* next_part_on_side_thread();
  /// These two bracket a job of a part on a side thread.
  void begin_side_job() noexcept { ++side_jobs_; }
  void end_side_job(bool slept_while_cores_idled) noexcept;

  /// Whether any stage can start a job, or may get input from the host.
  bool can_go_on();
  /// For the message of a graph that cannot.
  std::string describe_queues() const;
  std::vector<StageStatistics> statistics(Clock::time_point now, double seconds);

 private:
  Branch& add(BranchPlan& plan, Branch::Place place);
  void offer_jobs(Branch& part);

  BranchList<BranchListKind::changed> changed_;
  BranchList<BranchListKind::computing> urgent_;
  BranchList<BranchListKind::computing> computing_;
  BranchList<BranchListKind::blocking> blocking_;
  std::vector<std::unique_ptr<Branch>> branches_;

  PositionJournal journal_;
  std::size_t budget_;
  double weights_ = 0;
  Branch::Memory memory_;
  std::size_t peak_memory_ = 0;

  // The parts share their side threads, as the files of one source do.
  std::size_t side_jobs_ = 0;
  std::size_t most_side_jobs_ = 0;
};

}  // namespace stoker::detail
