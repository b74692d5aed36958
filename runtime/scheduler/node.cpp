#include "stoker/runtime/scheduler/node.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <utility>

#include "stoker/runtime/scheduler/thread_usage.h"

namespace stoker::detail {
namespace {

// An adaptive stage runs this many jobs on side threads before it may move into the arena.
constexpr std::size_t trial_jobs = 8;
// The time constant with which past sleep and work decay, in seconds of work.
constexpr double memory_seconds = 0.05;
constexpr double shortest_sleep = 200e-6;

// A thread that touches new memory can sleep on the kernel's locks, which more threads make worse.
double shortest_telling_sleep(std::int64_t page_faults) {
  return shortest_sleep + 50e-6 * static_cast<double>(page_faults);
}

}  // namespace

Node::Node(std::unique_ptr<Stage> stage, std::size_t threads, Branch& branch, std::string label)
    : stage_(std::move(stage)),
      branch_(&branch),
      label_(std::move(label)),
      threads_(threads),
      automatic_(stage_->traits.concurrency == automatic) {
  if (automatic_) stage_->traits.concurrency = std::max(threads, default_blocking_jobs);
  set_limit();
}

bool Node::blocks() const noexcept {
  const Execution execution = stage_->traits.execution;
  return execution == Execution::blocking ||
         (execution == Execution::adaptive && (jobs_ < trial_jobs || sleeps()));
}

std::size_t Node::cores() const noexcept {
  return blocks() ? std::min(stage_->traits.cores, threads_) : 1;
}

void Node::make_own_threads() {
  const Stage::Traits& traits = stage_->traits;
  while (own_threads_.size() < traits.concurrency) own_threads_.emplace_back(traits.name);
}

// Watching takes system calls, so a stage whose jobs are too short to have slept is spared it.
bool Node::watches() const noexcept {
  return stage_->traits.execution == Execution::adaptive && (blocks() || jobs_to_watch_ > 0);
}

Outcome Node::run(Job& job, bool watched, const std::stop_token& stop) noexcept {
  const ThreadUsage before = watched ? ThreadUsage::now() : ThreadUsage();
  Outcome outcome{.began = std::chrono::steady_clock::now()};
  try {
    job.run(stop);
  } catch (...) {
    outcome.error = std::current_exception();
  }
  outcome.ended = std::chrono::steady_clock::now();
  outcome.seconds = std::chrono::duration<double>(outcome.ended - outcome.began).count();
  if (watched && outcome.seconds > shortest_sleep) {
    const ThreadUsage after = ThreadUsage::now();
    const double working = after.cpu_seconds - before.cpu_seconds;
    outcome.seconds =
        std::max(outcome.seconds - (after.queued_seconds - before.queued_seconds), working);
    const double idle = outcome.seconds - working;
    if (after.sleeps > before.sleeps && idle > shortest_sleep) {
      outcome.blocked_seconds = idle;
      outcome.doubtful = idle < shortest_telling_sleep(after.page_faults - before.page_faults);
    }
  }
  return outcome;
}

void Node::record(const Outcome& outcome, bool cores_idle) {
  totals_.busy_seconds += outcome.seconds;
  totals_.blocked_seconds += outcome.blocked_seconds;
  ++jobs_;
  jobs_to_watch_ = outcome.seconds > 2 * shortest_sleep ? 32 : std::max(jobs_to_watch_ - 1, 0);
  stage_->last_sleep_seconds = outcome.doubtful ? 0 : outcome.blocked_seconds;
  stage_->cores_idle = cores_idle;
  if (outcome.doubtful) return;

  const double working = outcome.seconds - outcome.blocked_seconds;
  const double kept = std::exp(-working / memory_seconds);
  recent_work_ = kept * recent_work_ + working;
  recent_sleep_ = std::min(kept * recent_sleep_ + outcome.blocked_seconds, 10 * memory_seconds);

  // While cores wait for a stage whose jobs all sleep, each round of jobs is twice the last.
  std::size_t& concurrency = stage_->traits.concurrency;
  const bool holds_back = outcome.blocked_seconds > 0 && cores_idle &&
                          stage_->running + 1 >= concurrency && fill_ < 0.5;
  if (automatic_ && holds_back && concurrency < most_adaptive_jobs) ++concurrency;
  set_limit();
}

// More jobs than cores only help work that sleeps.
void Node::set_limit() noexcept {
  const Stage::Traits& traits = stage_->traits;
  stage_->limit = traits.execution == Execution::blocking || sleeps()
                      ? traits.concurrency
                      : std::min(traits.concurrency, threads_);
}

void Node::pass_time(double seconds) noexcept {
  if (waiting_ == Waiting::for_input) totals_.input_wait_seconds += seconds;
  if (waiting_ == Waiting::for_room) totals_.output_wait_seconds += seconds;
  fill_seconds_ += fill_ * seconds;
}

void Node::observe() {
  const QueueState& queue = stage_->queue();
  fill_ = queue.fill();
  if (stage_->running > 0 || queue.closed || stage_->ready()) {
    waiting_ = Waiting::no;
  } else {
    waiting_ = stage_->starved() ? Waiting::for_input : Waiting::for_room;
  }
}

StageStatistics Node::statistics(double seconds) const {
  const QueueState& queue = stage_->queue();
  StageStatistics result = totals_;
  result.name = stage_->traits.name;
  result.concurrency = stage_->limit;
  result.max_concurrency = stage_->traits.max_concurrency;
  result.elements = queue.pushed;
  if (stage_->count) result.counts = stage_->count();
  result.queue = {.size = queue.size,
                  .capacity = queue.capacity(),
                  .bytes = queue.bytes,
                  .mean_fill = seconds > 0 ? fill_seconds_ / seconds : 0};
  return result;
}

}  // namespace stoker::detail
