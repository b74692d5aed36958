#include "stoker/runtime/scheduler/graph.h"

#include <algorithm>
#include <span>
#include <thread>
#include <utility>

#include "stoker/runtime/machine.h"
#include "stoker/runtime/scheduler/arena.h"
#include "stoker/runtime/scheduler/depth_tracer.h"
#include "stoker/runtime/scheduler/side_thread.h"
#include "stoker/runtime/scheduler/stage_tree.h"
#include "stoker/runtime/trace.h"

namespace stoker::detail {
namespace {

// How long a consumer waits for a busy executor before it does the work itself, and how long a
// runner keeps a thread of the host's before it lets the host's other tasks in.
constexpr auto time_slice = std::chrono::milliseconds(20);

double seconds_of(Graph::Clock::duration duration) {
  return std::chrono::duration<double>(duration).count();
}

}  // namespace

struct Graph::Task {
  Node* node = nullptr;
  std::size_t cores = 0;
  bool watched = false;
  bool is_side_job_of_part = false;
  std::unique_ptr<Job> job;
  SideThread* thread = nullptr;
};

Graph::Graph() = default;
Graph::~Graph() = default;

std::shared_ptr<Graph> Graph::start(BranchPlan plan, const RunOptions& options) {
  Settings& settings = plan.settings;
  auto graph = std::make_shared<Graph>();
  const std::size_t available = options.executor ? options.executor->threads : usable_cores();
  settings.threads =
      std::max<std::size_t>(1, options.threads == automatic ? available : options.threads);
  settings.memory_budget =
      options.memory_budget == automatic ? default_memory_budget() : options.memory_budget;
  settings.allocator = options.allocator;
  graph->settings_ = settings;
  const Executor executor = options.executor ? *options.executor : make_arena(settings.threads);
  const auto make_wake = [&graph](Branch& branch) {
    return [weak = std::weak_ptr(graph), &branch] {
      if (const auto alive = weak.lock()) alive->wake(branch);
    };
  };

  bool restarted = false;
  {
    const Lock lock = graph->lock();  // A live source's threads may call in as soon as it starts.
    graph->stopped_ = std::make_exception_ptr(Error("the pipeline did not start"));
    graph->tree_ = std::make_unique<StageTree>(std::move(plan));
    graph->tree_->start(make_wake);
    if (!options.state.empty()) {
      if (!graph->settings_.replayable)
        throw ConfigError("a pipeline that cannot replay has no position to restore");
      restarted = !graph->tree_->trunk().load(options.state, options.on_other_data != nullptr);
    }
    graph->shares_executor_ = options.executor.has_value();
    graph->executor_ = executor;
    graph->start_tracing(options.trace);
    graph->stopped_ = nullptr;
  }
  if (restarted) options.on_other_data();
  graph->advance(graph->lock());
  return graph;
}

Graph::Lock Graph::lock() {
  Lock lock(mutex_, std::defer_lock);
  acquire(lock);
  return lock;
}

// The lock is held for some microseconds at a time, which is about what sleeping on it costs.
void Graph::acquire(Lock& lock) {
  for (int attempt = 0; attempt < 100 && !lock.try_lock(); ++attempt) {
#ifdef __x86_64__
    __builtin_ia32_pause();
#endif
  }
  if (!lock.owns_lock()) lock.lock();
  locked_ = Clock::now();
}

void Graph::unlock(Lock& lock) {
  const bool wake = std::exchange(wake_, false);
  const std::size_t runners = std::exchange(unsent_runners_, 0);
  const std::vector<std::shared_ptr<Task>> side_jobs = std::exchange(unsent_side_jobs_, {});
  const bool sends = runners > 0 || !side_jobs.empty();
  if (sends) ++senders_;
  time_locked_ += Clock::now() - locked_;
  lock.unlock();
  if (wake) changed_.notify_all();
  if (sends) send(runners, side_jobs);
}

// What cannot be sent stops the graph, and ends as if it had run.
void Graph::send(std::size_t runners, const std::vector<std::shared_ptr<Task>>& side_jobs) {
  std::span unsent(side_jobs);
  std::exception_ptr error;
  try {
    for (; runners > 0; --runners)
      executor_.enqueue([graph = shared_from_this()] { graph->run_jobs(); });
    for (; !unsent.empty(); unsent = unsent.subspan(1)) post(unsent.front());
  } catch (...) {
    error = std::current_exception();
  }
  --senders_;
  if (!error) return;
  const Lock held = lock();
  fail(error);
  queued_runners_ -= runners;
  for (const std::shared_ptr<Task>& task : unsent) finish(*task, {});
  changed_.notify_all();
}

void Graph::post(const std::shared_ptr<Task>& task) {
  task->thread->post([this, task] {
    Lock held(mutex_, std::defer_lock);
    execute(*task, held);
    if (!task->node->stage().traits.keeps_threads) idle_side_threads_.push_back(task->thread);
    advance(std::move(held));
  });
}

void Graph::advance(Lock lock) {
  update();
  dispatch();
  unlock(lock);
}

// A graph that has stopped may have destroyed the branch.
void Graph::wake(Branch& branch) {
  Lock held = lock();
  if (!stopped_) branch.mark_changed();
  advance(std::move(held));
}

void Graph::update() {
  if (stopped_) return;
  try {
    Branch& trunk = tree_->trunk();
    tree_->share_memory(trunk);
    for (bool changed = true; changed;) {
      update_parts();
      changed = trunk.update();
      changed |= tree_->has_changed_parts() || start_blocking_jobs();
    }
  } catch (...) {
    fail(std::current_exception());
  }
}

void Graph::update_parts() {
  while (tree_->has_changed_parts()) {
    const Branch& part = tree_->update_a_part(locked_);
    if (depths_) depths_->observe(part);
  }
}

bool Graph::start_blocking_jobs() {
  const std::size_t running_before = running_jobs_;
  replicas_need_cores_ = false;
  for (Node* node : tree_->trunk().by_priority()) {
    while (node->blocks() && node->can_start() && has_cores_for(*node)) start_on_side_thread(*node);
  }
  // A part starts one job at a time, since it needs an update before it can tell of the next.
  Node* in_part = tree_->next_part_on_side_thread();
  if (in_part != nullptr && has_cores_for(*in_part)) start_on_side_thread(*in_part);
  return running_jobs_ > running_before;
}

// While a job lacks cores, no other starts in the arena, so that the cores come free.
bool Graph::has_cores_for(const Node& node) {
  const bool fits = busy_cores_ + node.cores() <= settings_.threads;
  replicas_need_cores_ |= !fits;
  return fits;
}

// Memory is taken before the claim, so that a lack of it strands no job.
void Graph::start_on_side_thread(Node& node) {
  const bool borrows = !node.stage().traits.keeps_threads;
  if (!borrows) {
    node.make_own_threads();
  } else if (idle_side_threads_.empty()) {
    side_threads_.push_back(std::make_unique<SideThread>("stoker-io"));
    idle_side_threads_.push_back(side_threads_.back().get());
  }
  const auto task = std::make_shared<Task>();
  if (unsent_side_jobs_.size() == unsent_side_jobs_.capacity())
    unsent_side_jobs_.reserve((2 * unsent_side_jobs_.size()) + 1);
  *task = claim(node);
  task->is_side_job_of_part = node.branch().is_part();
  if (task->is_side_job_of_part) tree_->begin_side_job();
  task->thread = borrows ? idle_side_threads_.back() : &node.own_thread(task->job->member);
  if (borrows) idle_side_threads_.pop_back();
  unsent_side_jobs_.push_back(task);
}

Node* Graph::next_in_arena(bool caller_runs) {
  const std::size_t taken = busy_cores_ + (caller_runs_.holds_core() && !caller_runs ? 1 : 0);
  if (stopped_ || replicas_need_cores_ || taken >= settings_.threads) return nullptr;
  return tree_->next_in_arena();
}

// Each runner that finds a job comes through here again, so two at a time wake any number quickly.
void Graph::dispatch() {
  if (stopped_) return;
  try {
    observed_ = locked_;  // To read the clock again would slow down very short jobs.
    Branch& trunk = tree_->trunk();
    trunk.pass_time(observed_);
    caller_runs_.expire(observed_);
    if (caller_runs_.wants_job() && next_in_arena(/*caller_runs=*/true) != nullptr)
      wake_consumers();
    if (next_in_arena(/*caller_runs=*/false) != nullptr) {
      const std::size_t taken = busy_cores_ + (caller_runs_.holds_core() ? 1 : 0);
      while (queued_runners_ < 2 && taken + queued_runners_ < settings_.threads) {
        ++unsent_runners_;
        if (queued_runners_++ == 0) runner_queued_ = locked_;
      }
    }
    trunk.observe();
    if (depths_) {
      depths_->observe(trunk);
      depths_->sample(observed_, /*graph_rests=*/running_jobs_ == 0 && queued_runners_ == 0);
    }
  } catch (...) {
    fail(std::current_exception());
  }
}

Graph::Task Graph::claim(Node& node) {
  Task task{
      .node = &node, .cores = node.cores(), .watched = node.watches(), .job = node.stage().claim()};
  node.branch().mark_changed();
  ++node.stage().running;
  ++running_jobs_;
  busy_cores_ += task.cores;
  return task;
}

// The lock must not be held on entry, and is held on return.
void Graph::execute(Task& task, Lock& lock) {
  const Outcome outcome = Node::run(*task.job, task.watched, stop_token_);
  if (trace_) trace_->add({task.node->label(), outcome.began, outcome.ended});
  acquire(lock);
  finish(task, outcome);
}

void Graph::finish(Task& task, const Outcome& outcome) {
  --task.node->stage().running;
  --running_jobs_;
  busy_cores_ -= task.cores;
  const bool cores_idle = busy_cores_ < settings_.threads;
  task.node->record(outcome, cores_idle);
  task.node->branch().mark_changed();
  if (task.is_side_job_of_part)
    tree_->end_side_job(outcome.blocked_seconds > 0 && !outcome.doubtful && cores_idle);
  if (outcome.error) fail(outcome.error);
  try {
    if (!stopped_) task.job->commit(outcome.seconds);
  } catch (...) {
    fail(std::current_exception());
  }
  task.job.reset();
  if (stopped_) wake_consumers();
}

bool Graph::run_one_job(Lock& lock, bool caller_runs) {
  Node* node = next_in_arena(caller_runs);
  if (node == nullptr) return false;
  Task task;
  try {
    task = claim(*node);
  } catch (...) {
    fail(std::current_exception());
    return false;
  }
  if (caller_runs) caller_runs_.set_working(true);
  update();  // The claim made room in the queue that it took from.
  dispatch();
  unlock(lock);
  execute(task, lock);
  if (caller_runs) caller_runs_.set_working(false);
  update();
  return true;
}

void Graph::run_jobs() {
  Lock held = lock();
  --queued_runners_;
  executor_starved_ = false;
  const Clock::time_point began = Clock::now();
  while (run_one_job(held, /*caller_runs=*/false)) {
    if (shares_executor_ && Clock::now() - began > time_slice) break;
  }
  dispatch();
  unlock(held);
}

bool Graph::wait(Lock& lock, Clock::time_point deadline, bool may_work,
                 const std::function<bool()>& done) {
  // While the caller runs a job it takes no output, for which many threads would soon wait.
  constexpr std::size_t most_threads = 8;
  const bool caller_runs = may_work && !shares_executor_ && settings_.threads > 1 &&
                           settings_.threads <= most_threads && caller_runs_.arrive(locked_);
  const Trace::Scope waiting(trace_.get(), "next");
  const bool served =
      wait_for(lock, deadline, caller_runs, done);  // If it throws, the run is over.
  caller_runs_.leave(caller_runs, observed_);
  return served;
}

bool Graph::wait_for(Lock& lock, Clock::time_point deadline, bool caller_runs,
                     const std::function<bool()>& done) {
  update();
  for (bool late = false;;) {
    dispatch();
    if (done()) return true;
    throw_if_stopped();
    throw_if_stuck();
    if (late) return false;
    if (unsent_runners_ > 0 || !unsent_side_jobs_.empty()) {
      unlock(lock);
      acquire(lock);
      continue;
    }
    if (std::exchange(wake_, false)) changed_.notify_all();
    const Clock::time_point began = Clock::now();
    // An executor whose threads are all taken, perhaps by consumers, would never run the graph.
    executor_starved_ |=
        queued_runners_ > 0 && running_jobs_ == 0 && began - runner_queued_ > time_slice;
    if (!((caller_runs || executor_starved_) && run_one_job(lock, caller_runs))) {
      time_locked_ += began - locked_;
      changed_.wait_until(lock, std::min(deadline, began + time_slice));
      locked_ = Clock::now();
    }
    const Clock::time_point now = Clock::now();
    consumer_wait_ += seconds_of(now - began);
    late = now >= deadline;
  }
}

void Graph::throw_if_stopped() const {
  if (stopped_) std::rethrow_exception(stopped_);
}

void Graph::throw_if_stuck() {
  if (running_jobs_ > 0 || tree_->can_go_on()) return;
  throw Error("the pipeline cannot make progress. Its queues hold:" + tree_->describe_queues() +
              " this is a fault in Stoker, so please report it.");
}

void Graph::advance_and_trim(Lock lock, std::uint64_t ordinal) {
  const std::unique_lock logs(logs_mutex_, std::try_to_lock);
  if (logs.owns_lock()) unlogged_.swap(tree_->journal());
  advance(std::move(lock));
  if (!logs.owns_lock()) return;
  unlogged_.emplace_back([this, ordinal] { tree_->trunk().trim(ordinal); });
  update_logs();
}

// The run can go on without its logs, but cannot be saved.
void Graph::update_logs() {
  try {
    for (const std::function<void()>& change : unlogged_) {
      if (!logs_error_) change();
    }
  } catch (...) {
    logs_error_ = std::current_exception();
  }
  unlogged_.clear();
}

std::string Graph::save(const std::function<Progress(StateWriter&)>& begin) {
  const std::scoped_lock logs(logs_mutex_);
  Lock held = lock();
  StateWriter state;
  Progress progress = begin(state);
  if (!settings_.replayable) {
    throw ConfigError(
        "this pipeline cannot save its position: a live source or an operator in it cannot replay");
  }
  unlogged_.swap(tree_->journal());
  unlock(held);
  update_logs();
  if (logs_error_) std::rethrow_exception(logs_error_);
  return tree_->trunk().save(std::move(progress), std::move(state));
}

void Graph::start_tracing(std::shared_ptr<Trace> trace) {
  trace_ = std::move(trace);
  if (!trace_) return;
  trace_->start_clock();
  depths_ = std::make_unique<DepthTracer>(*trace_, *tree_);
}

Statistics Graph::statistics() {
  const Clock::time_point now = Clock::now();
  const double seconds = seconds_of(now - started_);
  return {.seconds = seconds,
          .consumer_wait_seconds = consumer_wait_,
          .scheduler_seconds = seconds_of(time_locked_),
          .threads = settings_.threads,
          .memory_budget = settings_.memory_budget,
          .peak_memory_bytes = tree_->peak_memory(),
          .stages = tree_->statistics(now, seconds)};
}

void Graph::fail(std::exception_ptr error) noexcept {
  if (!stopped_) stopped_ = std::move(error);
  wake_consumers();
}

void Graph::cancel() {
  Lock held = lock();
  fail(std::make_exception_ptr(Cancelled("the pipeline was cancelled")));
  if (tree_) tree_->cancel();
  unlock(held);
  stop_source_.request_stop();  // Runs users' callbacks, so it must not hold the lock.
}

// Runners that are still queued keep the graph alive, and find it stopped and empty.
void Graph::shut_down() noexcept {
  cancel();
  Lock held = lock();
  changed_.wait(held, [this] { return running_jobs_ == 0; });
  while (senders_ > 0) std::this_thread::yield();
  const Executor executor = std::exchange(executor_, {});
  std::unique_ptr<StageTree> tree = std::move(tree_);
  std::vector<std::unique_ptr<SideThread>> side_threads = std::exchange(side_threads_, {});
  settings_ = {};
  held.unlock();
  side_threads.clear();
  tree.reset();
}

}  // namespace stoker::detail
