#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "stoker/runtime/buffer.h"
#include "stoker/runtime/error.h"

namespace stoker {

class Sampler;
class Trace;

/// Leaves a speed setting to Stoker.
inline constexpr std::size_t automatic = 0;
/// As a number of epochs: never end.
inline constexpr std::uint64_t endless = std::numeric_limits<std::uint64_t>::max();
inline constexpr std::size_t default_interleave = 16;
inline constexpr std::uint64_t default_max_errors = 100;

/// Where a stage's work runs.
enum class Execution : std::uint8_t {
  compute,   ///< In oneTBB tasks. The work must not wait for anything.
  blocking,  ///< On threads of its own, where it may wait. It should watch its stop token.
  adaptive,  ///< As `blocking` while it is seen to wait, else as `compute`. Suits file reads.
};

struct SourceOptions {
  std::uint64_t num_epochs = 1;
  /// How many files are open and take turns, one record each. An order setting.
  std::size_t interleave = default_interleave;
  /// How many reads run at once.
  std::size_t num_readers = automatic;
  Execution execution = Execution::adaptive;
  /// For an indexed source: chooses the records, in place of their order. See sampler.h.
  std::shared_ptr<const Sampler> sampler;
};

struct MapOptions {
  /// How many calls run at once.
  std::size_t concurrency = automatic;
  Execution execution = Execution::compute;
  /// For statistics and messages. By default, the verb.
  std::string name;
};

struct ShuffleOptions {
  /// The window and the read-ahead behind it, in elements. By default twice the minimum.
  std::size_t capacity = automatic;
  /// Each element is drawn from the first `min_after_dequeue + 1`. An order setting.
  std::size_t min_after_dequeue = 1024;
  /// The first shuffle's seed orders the source too. It is also the whole pipeline's, unless
  /// `RunOptions::seed` is set.
  std::optional<std::uint64_t> seed;
  /// A restored pipeline takes the minimum that its state has, rather than refusing another.
  bool min_follows_state = false;
};

struct BatchOptions {
  /// Drops the run's last batch if it is short.
  bool drop_remainder = false;
};

struct ShareOptions {
  /// For each clone. A global batch has `batch_size * num_clones * worker_replicas` elements.
  std::size_t batch_size = 1;
  std::size_t num_clones = 1;
  std::size_t worker_replicas = 1;
  /// This worker's number, from 0.
  std::size_t task = 0;
  /// Drops the run's last global batch if it is short.
  bool drop_remainder = false;
  /// If the last global batch would leave a worker's clone without an element, the one before it
  /// gives up as many as that takes. It has none to give with a `batch_size` of 1.
  bool avoid_empty = false;
};

struct FanOutOptions {
  std::size_t consumers = 2;
  /// How many elements are set aside for a consumer that lags, before the others wait for it.
  std::size_t capacity = 2;
  /// After waiting this long for another consumer, `next` throws and names it.
  std::chrono::milliseconds patience = std::chrono::minutes(5);
};

enum class OnError : std::uint8_t { fail, skip };

/// Runs a pipeline's tasks on threads that the host owns.
struct Executor {
  std::size_t threads = 1;
  /// Must return without running the task.
  std::function<void(std::function<void()>)> enqueue;
};

/// An executor for a `tbb::task_arena`, which must outlive the pipeline.
template <class Arena>
Executor in_arena(Arena& arena) {
  return {static_cast<std::size_t>(arena.max_concurrency()),
          [&arena](std::function<void()> task) { arena.enqueue(std::move(task)); }};
}

struct RunOptions {
  /// Keys every element's random numbers, and the shuffles that have no seed of their own. By
  /// default 0.
  std::optional<std::uint64_t> seed;
  /// What `Stream::save` returned, to go on from there.
  std::string state;
  /// If this is set, a `state` for other data is not refused. A new epoch begins on this data,
  /// under the number of the state's or of one shortly before, and `start` calls this before it
  /// returns. In a mix or a concat, only the parts whose data has changed begin a new epoch.
  std::function<void()> on_other_data;

  /// The most cores to keep busy. By default all that the process may use.
  ///
  /// Those are its affinity mask and its cgroup's quota, divided among the workers that torchrun,
  /// Open MPI or Slurm put on the machine.
  std::size_t threads = automatic;
  /// By default the pipeline makes an arena of its own.
  std::optional<Executor> executor;
  /// In bytes. By default a quarter of the memory available.
  std::size_t memory_budget = automatic;
  /// For the memory of batches.
  std::shared_ptr<Allocator> allocator;

  OnError on_error = OnError::fail;
  /// The run stops at the first bad record beyond this many. One that comes again in a later epoch
  /// counts once, and a restored run counts afresh.
  std::uint64_t max_errors = default_max_errors;
  /// Told once of each skipped record, on a consumer's thread, from within `next`.
  std::function<void(const DataError&)> on_skip;

  /// Records each task, each queue's depth, and the consumer's waits. See trace.h.
  std::shared_ptr<Trace> trace;
};

}  // namespace stoker
