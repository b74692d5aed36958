#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <iterator>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include "stoker/runtime/options.h"
#include "stoker/runtime/scheduler/stage_queue.h"
#include "stoker/runtime/scheduler/upstream.h"
#include "stoker/runtime/state/progress.h"
#include "stoker/runtime/statistics.h"

namespace stoker::detail {

/// Changes to the stages' logs of positions that have yet to be made, in order.
using PositionJournal = std::vector<std::function<void()>>;

/// What the stages of one chain of a running graph share.
struct Settings {
  /// What a source may plan with: the budget, or an equal share of it in a part of a junction.
  std::size_t source_budget() const noexcept {
    return std::max<std::size_t>(memory_budget / budget_shares, 1);
  }

  std::uint64_t seed = 0;
  std::uint64_t source_seed = 0;
  std::size_t threads = 1;
  /// The budget of the whole graph, and how many chains like this one it is shared among.
  std::size_t memory_budget = 0;
  std::size_t budget_shares = 1;
  bool shuffle_source = false;
  /// Whether a source has more than one epoch.
  bool repeats = false;
  bool endless = false;
  bool replayable = true;
  bool skips = false;
  /// How many workers share the elements.
  std::size_t workers = 1;
  std::shared_ptr<Allocator> allocator;
  /// Tells the graph that something changed outside it. Any thread may call it, at any time, but
  /// not under the graph's lock.
  std::function<void()> wake;
};

/// Keeps apart the random numbers that one seed gives to different purposes.
enum class Purpose : std::uint8_t {
  source_order = 1,
  shuffle = 2,
  function = 3,
  transform = 4,
  sampling = 5,
  mix = 6,
};

/// The part of the budget that no stage holds.
struct Spare {
  std::size_t for_queues = 0;
  /// What the queues leave of that at the moment.
  std::size_t unused = 0;
};

/// One task of one stage.
class Job {
 public:
  virtual ~Job() = default;
  /// Does the work, without the graph's lock, on what the job took when it was claimed.
  virtual void run(const std::stop_token& stop) = 0;
  /// Publishes the result, under the lock. Not called once the graph has stopped.
  virtual void commit(double seconds) = 0;

  /// Which of its stage's threads it runs on, if the stage keeps any.
  std::size_t member = 0;
};

/// A job that calls `run` and `commit` of its stage with `work`.
template <class Owner, class Work>
std::unique_ptr<Job> make_job(Owner& owner, Work work) {
  class Bound final : public Job {
   public:
    Bound(Owner& stage, Work&& held) : owner_(&stage), work_(std::move(held)) {}
    void run(const std::stop_token& stop) override { owner_->run(work_, stop); }
    void commit(double seconds) override { owner_->commit(work_, seconds); }

   private:
    Owner* owner_;
    Work work_;
  };
  return std::make_unique<Bound>(owner, std::move(work));
}

/// A node of the graph. Its methods are called under the graph's lock, are short, and never wait.
///
/// The exceptions are `save` and `trim`, whose work grows with a shuffle's window. They run on a
/// consumer's thread, one call at a time, while jobs go on. So what they read must be constant once
/// the graph runs, or change only through `log_later`.
class Stage {
 public:
  struct Traits {
    std::string name;
    Execution execution = Execution::compute;
    std::size_t concurrency = 1;
    /// The concurrency that no setting could exceed, or 0 if there is none.
    std::size_t max_concurrency = 1;
    /// The cores that one job of a blocking stage keeps busy.
    std::size_t cores = 0;
    /// Its queue's part of the memory for read-ahead, relative to the others'.
    std::size_t weight = 1;
    /// Goes before the other stages: it is serial and quick, and they all depend on it.
    bool urgent = false;
    /// Has `concurrency` threads of its own for life.
    bool keeps_threads = false;
    /// Its elements are a worker's steps, of which all workers must have the same number.
    bool in_step = false;
  };

  explicit Stage(Traits given) : traits(std::move(given)) {}
  Stage(const Stage&) = delete;
  Stage& operator=(const Stage&) = delete;
  virtual ~Stage() = default;

  virtual QueueState& queue() = 0;
  /// A junction is told what feeds each of its inputs, before `start`.
  virtual void connect(const std::vector<Upstream*>& /*inputs*/) {}
  /// A junction is told whenever the queue of one of its inputs has grown or closed.
  virtual void input_changed(std::size_t /*input*/) {}
  /// Called once, before `restore` and any job.
  virtual void start(const Settings& /*settings*/) {}
  /// Reacts to its queues without a job: closes the output, say. True if a stage before it may now
  /// have something to do.
  virtual bool update() = 0;
  /// Whether `claim` has a job to give, with the input there and room for the output.
  virtual bool ready() const { return false; }
  virtual std::unique_ptr<Job> claim() { return nullptr; }
  /// Whether something outside the graph may yet give it input.
  virtual bool awaits_host() const { return false; }
  /// For statistics: whether a stage that is not ready lacks input, rather than room.
  virtual bool starved() { return queue().wants_refill(); }
  virtual void cancel() {}

  /// Bytes that it cannot work without, such as a window. They come off the budget first.
  virtual std::size_t held_bytes() const { return 0; }
  /// Bytes in work under way, which count against its queue's limit.
  virtual std::size_t reserved_bytes() const { return 0; }
  /// For a stage that can choose to hold more.
  virtual void note_spare(const Spare& /*spare*/) {}
  /// Its share of the budget for read-ahead.
  virtual void grant(std::size_t bytes) { queue().byte_limit = bytes; }

  /// Turns the progress of its output into that of its input, and writes what `restore` needs. It
  /// looks only at what jobs have committed. The defaults suit a stage that maps one to one.
  virtual Progress save(const Progress& output, StateWriter& /*state*/) const { return output; }
  virtual void restore(StateReader& /*state*/) {}
  /// A source or a junction returns the epoch that a state was in, if the state is for other data.
  virtual std::optional<std::uint64_t> epoch_of_other(const StateReader& /*state*/) {
    return std::nullopt;
  }
  /// This is called in place of `restore` for such a state, which may be null. A source goes to the
  /// start of that epoch.
  virtual void restart(std::uint64_t /*epoch*/, const StateReader* /*state*/) {}
  /// No later `save` will need outputs before `ordinal`. Returns the same bound for its input.
  virtual std::uint64_t trim(std::uint64_t ordinal) { return ordinal; }

  /// Has `change` made before the next `save` or `trim`, without the graph's lock.
  void log_later(std::function<void()> change) const { journal->push_back(std::move(change)); }
  /// The same, for entries to add to a log.
  template <class Entry, class Log>
  void append_later(std::vector<Entry> entries, Log& log) const {
    if (entries.empty()) return;
    log_later([&log, entries = std::move(entries)]() mutable {
      std::ranges::move(entries, std::back_inserter(log));
    });
  }

  Traits traits;
  PositionJournal* journal = nullptr;
  /// Gives `StageStatistics::counts`, if it is set.
  std::function<Counts()> count;
  /// The graph keeps these: how many jobs may run at once, and how many do.
  std::size_t limit = 1;
  std::size_t running = 0;
  /// It also keeps how long the job that commits has slept, and whether a core is idle.
  double last_sleep_seconds = 0;
  bool cores_idle = false;
  /// And it keeps the `held_bytes` of all the parts but the one that this stage is in.
  std::size_t held_by_other_parts = 0;
};

/// A stage with a queue of its own to fill.
template <class Out>
class Producer : public Stage {
 public:
  using Output = Out;
  using Stage::Stage;
  StageQueue<Out>& queue() final { return output_; }

 protected:
  StageQueue<Out> output_;
};

/// The result of a stage's function that has seen all the inputs of a job at once.
struct Prepared {
  /// The job ends after this many inputs.
  std::size_t inputs = SIZE_MAX;
  /// How long their work took, without the cost of the visit.
  std::optional<double> seconds;
};

/// Chooses how many elements go into one task: enough that scheduling costs nothing beside them,
/// and few enough that the work spreads over the cores and stops promptly.
class Grain {
 public:
  std::size_t size() const noexcept { return size_; }

  /// With hundreds of threads, tasks grow longer, so that the graph's lock is taken no more often.
  void set_threads(std::size_t threads) noexcept {
    scale_ = std::max<std::size_t>(threads / 48, 1);
  }
  /// What a task should handle at most, to stay in its core's cache.
  std::size_t bytes() const noexcept { return scale_ * (std::size_t{2} << 20U); }

  void observe(std::size_t elements, double seconds) noexcept {
    const double task_seconds = 3e-3 * static_cast<double>(scale_);
    constexpr double most = 1024;
    // Sums that decay weigh a task by its size, so a short one's overhead does not mislead.
    elements_ = 0.75 * elements_ + static_cast<double>(elements);
    seconds_ = 0.75 * seconds_ + seconds;
    const double fitting = task_seconds * elements_ / std::max(seconds_, 1e-9);
    size_ = static_cast<std::size_t>(std::clamp(fitting, 1.0, most));
  }

 private:
  std::size_t scale_ = 1;
  double elements_ = 0;
  double seconds_ = 0;
  std::size_t size_ = 1;
};

}  // namespace stoker::detail
