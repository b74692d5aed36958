#include "stoker/pipeline/benchmark.h"

#include <algorithm>
#include <ctime>
#include <fstream>
#include <thread>
#include <utility>

namespace stoker {
namespace {

using Clock = std::chrono::steady_clock;

double process_seconds() {
  return static_cast<double>(std::clock()) / CLOCKS_PER_SEC;
}

// Not getrusage's figure, which starts from that of the process that launched this one.
std::size_t peak_rss_bytes() {
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with("VmHWM:")) return std::stoull(line.substr(6)) * 1024;
  }
  return 0;
}

struct Mark {
  std::uint64_t samples = 0;
  double cpu_seconds = 0;
  Statistics statistics;
};

}  // namespace

Benchmark run_benchmark(Flow<Batch> batches, const RunOptions& run,
                        const BenchmarkOptions& options) {
  Mark from{.cpu_seconds = process_seconds()};
  const Clock::time_point started = Clock::now();
  Stream<Batch> stream = std::move(batches).start(run);
  std::uint64_t samples = 0;
  std::uint64_t epoch = 0;
  Benchmark result;
  const auto next = [&] {
    while (samples == 0 && options.on_waiting) {
      Next<Batch> first = stream.next_for(std::chrono::seconds(2));
      if (first.value || first.ended) return std::move(first.value);
      options.on_waiting(stream.statistics());
    }
    return stream.next();
  };
  // Takes at least one batch, and returns false if the data ended.
  const auto consume_for = [&](std::chrono::duration<double> duration) {
    const Clock::time_point until = detail::deadline_after(duration);
    do {
      const std::optional<Batch> batch = next();
      if (!batch) return false;
      samples += batch->size();
      result.largest_batch_bytes = std::max(result.largest_batch_bytes, batch->size_bytes());
      if (batch->size() > 0) epoch = batch->identity(0).epoch;
      std::this_thread::sleep_for(options.step);
    } while (Clock::now() < until);
    return true;
  };

  bool more = consume_for({});
  result.first_batch_seconds =
      std::max(0.0, (Clock::now() - started - options.step) / std::chrono::duration<double>(1));
  while (more && epoch < options.warm_up_epochs) more = consume_for({});
  more = more && consume_for(options.warm_up);
  if (more) {
    Mark warm{samples, process_seconds(), stream.statistics()};
    consume_for(options.duration);
    if (samples > warm.samples) from = std::move(warm);
  }
  result.statistics = statistics_between(from.statistics, stream.statistics());
  result.cpu_seconds = process_seconds() - from.cpu_seconds;
  result.samples = samples - from.samples;
  result.peak_rss_bytes = peak_rss_bytes();
  return result;
}

detail::SerialWork detail::serial_work(const Benchmark& benchmark) {
  std::string part = "scheduler";
  double seconds = benchmark.statistics.scheduler_seconds;
  for (const StageStatistics& stage : benchmark.statistics.stages) {
    if (stage.max_concurrency == 0) continue;
    const double own =
        (stage.busy_seconds - stage.blocked_seconds) / static_cast<double>(stage.max_concurrency);
    if (own <= seconds) continue;
    seconds = own;
    part = full_name(stage);
  }
  return {part, seconds / static_cast<double>(std::max<std::uint64_t>(benchmark.samples, 1)),
          benchmark.cpu_seconds / std::max(seconds, 1e-9)};
}

}  // namespace stoker
