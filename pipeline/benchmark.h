#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>

#include "stoker/pipeline/core/batch.h"
#include "stoker/runtime/flow.h"

namespace stoker {

struct BenchmarkOptions {
  std::chrono::duration<double> duration = std::chrono::seconds(10);
  /// From the first batch on. It is measured after all if the data ends within it.
  std::chrono::duration<double> warm_up = std::chrono::seconds(1);
  /// The warm-up also lasts for this many epochs, as a cache needs.
  std::uint64_t warm_up_epochs = 0;
  /// The consumer sleeps this long with each batch, as a stand-in for a model on a GPU.
  std::chrono::duration<double> step{0};
  /// Called every two seconds until the first batch has come.
  std::function<void(const Statistics&)> on_waiting;
};

struct Benchmark {
  std::uint64_t samples = 0;
  std::size_t largest_batch_bytes = 0;
  /// The CPU time of the whole process.
  double cpu_seconds = 0;
  double first_batch_seconds = 0;
  /// The most memory that the whole process has held since it began.
  std::size_t peak_rss_bytes = 0;
  /// Over the measured time, which is `statistics.seconds`.
  Statistics statistics;
};

/// Starts the flow, and takes its batches as fast as they come.
Benchmark run_benchmark(Flow<Batch> batches, const RunOptions& run,
                        const BenchmarkOptions& options);

namespace detail {

/// The work that more cores could not share out.
struct SerialWork {
  /// A stage's name, or "scheduler".
  std::string part;
  double seconds_per_sample = 0;
  /// The number of cores beyond which that part would set the pace.
  double core_limit = 0;
};

/// The part of a measured pipeline that would be the first to cap it.
SerialWork serial_work(const Benchmark& benchmark);

}  // namespace detail
}  // namespace stoker
