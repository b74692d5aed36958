#include "stoker/runtime/scheduler/graph.h"

#include <algorithm>
#include <utility>

#include "stoker/runtime/machine.h"
#include "stoker/runtime/scheduler/arena.h"
#include "stoker/runtime/scheduler/node.h"
#include "stoker/runtime/scheduler/side_thread.h"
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
  std::unique_ptr<Job> job;
};

Graph::Graph() = default;
Graph::~Graph() = default;

std::shared_ptr<Graph> Graph::start(std::vector<std::unique_ptr<Stage>> stages, Settings settings,
                                    const RunOptions& options) {
  auto graph = std::make_shared<Graph>();
  const std::size_t available = options.executor ? options.executor->threads : usable_cores();
  settings.threads =
      std::max<std::size_t>(1, options.threads == automatic ? available : options.threads);
  settings.memory_budget =
      options.memory_budget == automatic ? default_memory_budget() : options.memory_budget;
  settings.allocator = options.allocator;
  settings.executor = options.executor ? *options.executor : make_arena(settings.threads);
  settings.wake = [weak = std::weak_ptr(graph)] {
    if (const auto alive = weak.lock()) alive->advance(alive->lock());
  };
  graph->settings_ = settings;

  bool restarted = false;
  {
    const Lock lock = graph->lock();  // A live source's threads may call in as soon as it starts.
    graph->stopped_ = std::make_exception_ptr(Error("the pipeline did not start"));
    for (std::unique_ptr<Stage>& stage : stages) {
      graph->nodes_.push_back(std::make_unique<Node>(std::move(stage), settings.threads));
      graph->by_priority_.insert(graph->by_priority_.begin(), graph->nodes_.back().get());
      graph->nodes_.back()->stage().start(settings);
    }
    // Later stages go first: they free memory, and their work is nearest to the consumer.
    std::ranges::stable_partition(graph->by_priority_,
                                  [](const Node* node) { return node->stage().traits.urgent; });
    if (!options.state.empty()) {
      if (!settings.replayable)
        throw ConfigError("a pipeline that cannot replay has no position to restore");
      StateReader state(options.state);
      state.section("pipeline");
      state.setting("seed", settings.seed);
      const auto restarts = [&](const auto& node) { return node->stage().restart(state); };
      restarted = options.on_other_data && std::ranges::any_of(graph->nodes_, restarts);
      for (const auto& node : graph->nodes_) {
        if (!restarted) node->stage().restore(state);
      }
    }
    graph->shares_executor_ = options.executor.has_value();
    graph->executor_ = settings.executor;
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

// The lock is held for about a microsecond, and going to sleep on it costs several.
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
  time_locked_ += Clock::now() - locked_;
  lock.unlock();
  if (wake) changed_.notify_all();
}

void Graph::advance(Lock lock) {
  update();
  dispatch();
  unlock(lock);
}

void Graph::update() {
  if (stopped_) return;
  try {
    share_memory();
    for (bool changed = true; changed;) {
      changed = false;
      for (const auto& node : nodes_) changed |= node->stage().update();
      changed |= start_blocking_jobs();
    }
  } catch (...) {
    fail(std::current_exception());
  }
}

// Windows come off the budget first, and the queues divide the rest. An eighth is left for what no
// queue counts: idle buffers, blocks that records keep alive, and decoders' scratch memory.
void Graph::share_memory() {
  std::size_t held = 0;
  std::size_t queued = 0;
  std::size_t weights = 0;
  for (const auto& node : nodes_) {
    Stage& stage = node->stage();
    held += stage.held_bytes();
    queued += stage.queue().bytes + stage.reserved_bytes();
    weights += stage.traits.weight;
  }
  peak_memory_ = std::max(peak_memory_, held + queued);
  const std::size_t usable = settings_.memory_budget / 8 * 7;
  const std::size_t spare = usable - std::min(held, usable);
  const std::size_t share = spare / std::max<std::size_t>(weights, 1);
  for (const auto& node : nodes_) {
    node->stage().note_spare(spare);
    node->stage().grant(share * node->stage().traits.weight);
  }
}

bool Graph::start_blocking_jobs() {
  const std::size_t running_before = running_jobs_;
  replicas_need_cores_ = false;
  for (Node* node : by_priority_) {
    while (node->blocks() && node->can_start()) {
      if (busy_cores_ + node->cores() > settings_.threads) {
        replicas_need_cores_ = true;
        break;
      }
      start_on_side_thread(*node);
    }
  }
  return running_jobs_ > running_before;
}

// Threads are made before the claim, so that failing to make one strands no job.
void Graph::start_on_side_thread(Node& node) {
  const bool borrows = !node.stage().traits.keeps_threads;
  if (!borrows) {
    node.make_own_threads();
  } else if (idle_side_threads_.empty()) {
    side_threads_.push_back(std::make_unique<SideThread>("stoker-io"));
    idle_side_threads_.push_back(side_threads_.back().get());
  }
  const auto task = std::make_shared<Task>();
  *task = claim(node);
  SideThread* thread = borrows ? idle_side_threads_.back() : &node.own_thread(task->job->member);
  if (borrows) idle_side_threads_.pop_back();
  thread->post([this, task, thread, borrows] {
    Lock held(mutex_, std::defer_lock);
    execute(*task, held);
    if (borrows) idle_side_threads_.push_back(thread);
    advance(std::move(held));
  });
}

Node* Graph::next_in_arena(bool caller_runs) const {
  const std::size_t taken = busy_cores_ + (caller_runs_.holds_core() && !caller_runs ? 1 : 0);
  if (stopped_ || replicas_need_cores_ || taken >= settings_.threads) return nullptr;
  const auto found = std::ranges::find_if(
      by_priority_, [](const Node* node) { return !node->blocks() && node->can_start(); });
  return found == by_priority_.end() ? nullptr : *found;
}

// Each runner that finds a job comes through here again, so two at a time wake any number quickly.
void Graph::dispatch() {
  if (stopped_) return;
  try {
    pass_time();
    caller_runs_.expire(observed_);
    if (caller_runs_.wants_job() && next_in_arena(/*caller_runs=*/true) != nullptr)
      wake_consumers();
    if (next_in_arena(/*caller_runs=*/false) != nullptr) {
      const std::size_t taken = busy_cores_ + (caller_runs_.holds_core() ? 1 : 0);
      while (queued_runners_ < 2 && taken + queued_runners_ < settings_.threads) {
        executor_.enqueue([graph = shared_from_this()] { graph->run_jobs(); });
        if (queued_runners_++ == 0) runner_queued_ = Clock::now();
      }
    }
    for (const auto& node : nodes_) node->observe();
    if (trace_) trace_depths();
  } catch (...) {
    fail(std::current_exception());
  }
}

Graph::Task Graph::claim(Node& node) {
  Task task{&node, node.cores(), node.watches(), node.stage().claim()};
  ++node.stage().running;
  ++running_jobs_;
  busy_cores_ += task.cores;
  return task;
}

// Takes the lock unheld, and leaves it held.
void Graph::execute(Task& task, Lock& lock) {
  const Outcome outcome = Node::run(*task.job, task.watched, stop_token_);
  if (trace_) trace_->add({task.node->stage().traits.name, outcome.began, outcome.ended});
  acquire(lock);
  --task.node->stage().running;
  --running_jobs_;
  busy_cores_ -= task.cores;
  task.node->record(outcome, /*cores_idle=*/busy_cores_ < settings_.threads);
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
  const bool caller_runs =
      may_work && !shares_executor_ && settings_.threads > 1 && caller_runs_.arrive(locked_);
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

void Graph::throw_if_stuck() const {
  const auto alive = [](const auto& node) {
    return node->can_start() || node->stage().awaits_host();
  };
  if (running_jobs_ > 0 || std::ranges::any_of(nodes_, alive)) return;
  std::string message = "the pipeline cannot make progress. Its queues hold:";
  for (const auto& node : nodes_) {
    const QueueState& queue = node->stage().queue();
    message += " " + node->stage().traits.name + " " + std::to_string(queue.size) + "/" +
               std::to_string(queue.capacity()) + (queue.closed ? " (closed);" : ";");
  }
  throw Error(message + " this is a fault in Stoker, so please report it.");
}

void Graph::forget(std::uint64_t ordinal) {
  for (std::size_t i = nodes_.size(); i-- > 0;) ordinal = nodes_[i]->stage().forget(ordinal);
}

std::string Graph::save(Progress progress, StateWriter state) const {
  if (!settings_.replayable) {
    throw ConfigError(
        "this pipeline cannot save its position: a live source or an operator in it cannot replay");
  }
  for (std::size_t i = nodes_.size(); i-- > 0;) {
    progress.trim();
    progress = nodes_[i]->stage().save(progress, state);
  }
  state.section("pipeline");
  state.setting("seed", settings_.seed);
  return state.finish();
}

void Graph::pass_time() {
  const Clock::time_point now = Clock::now();
  const double seconds = seconds_of(now - std::exchange(observed_, now));
  for (const auto& node : nodes_) node->pass_time(seconds);
}

void Graph::start_tracing(std::shared_ptr<Trace> trace) {
  trace_ = std::move(trace);
  if (!trace_) return;
  trace_->start_clock();
  for (std::size_t i = 0; i + 1 < nodes_.size(); ++i)
    traced_depths_.push_back({"queue after " + stage_label(i, nodes_[i]->stage().traits.name)});
}

// Depths can change a hundred thousand times a second, so they are sampled: whenever the graph
// rests, and else twice a millisecond. What is reported is what held until now, with its own time,
// so that the depths during a stall are exact.
void Graph::trace_depths() {
  const bool due = observed_ - depths_sampled_ >= std::chrono::microseconds(500);
  const bool rests = running_jobs_ == 0 && queued_runners_ == 0;
  if (due) depths_sampled_ = observed_;
  for (std::size_t i = 0; i < traced_depths_.size(); ++i) {
    TracedDepth& depth = traced_depths_[i];
    const auto report = [&](Clock::time_point time) {
      if (depth.held == depth.reported || !trace_->covers(time, time)) return;
      trace_->count(depth.name, time, depth.reported = depth.held);
    };
    if (due) report(depths_seen_);
    depth.held = nodes_[i]->stage().queue().size;
    if (rests) report(observed_);
  }
  depths_seen_ = observed_;
}

Statistics Graph::statistics() {
  pass_time();
  Statistics result{.seconds = seconds_of(observed_ - started_),
                    .consumer_wait_seconds = consumer_wait_,
                    .scheduler_seconds = seconds_of(time_locked_),
                    .threads = settings_.threads,
                    .memory_budget = settings_.memory_budget,
                    .peak_memory_bytes = peak_memory_};
  for (const auto& node : nodes_) result.stages.push_back(node->statistics(result.seconds));
  return result;
}

void Graph::fail(std::exception_ptr error) noexcept {
  if (!stopped_) stopped_ = std::move(error);
  wake_consumers();
}

void Graph::cancel() {
  Lock held = lock();
  fail(std::make_exception_ptr(Cancelled("the pipeline was cancelled")));
  for (const auto& node : nodes_) node->stage().cancel();
  unlock(held);
  stop_source_.request_stop();  // Runs users' callbacks, so it must not hold the lock.
}

// Runners that are still queued keep the graph alive, and find it stopped and empty.
void Graph::shut_down() noexcept {
  cancel();
  Lock held = lock();
  changed_.wait(held, [this] { return running_jobs_ == 0; });
  by_priority_.clear();
  const Executor executor = std::exchange(executor_, {});
  std::vector<std::unique_ptr<Node>> nodes = std::exchange(nodes_, {});
  std::vector<std::unique_ptr<SideThread>> side_threads = std::exchange(side_threads_, {});
  settings_ = {};
  held.unlock();
  side_threads.clear();
  while (!nodes.empty()) nodes.pop_back();
}

}  // namespace stoker::detail
