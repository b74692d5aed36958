#include "stoker/pipeline/tuning.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "stoker/pipeline/benchmark.h"
#include "stoker/runtime/machine.h"
#include "stoker/tools/tune/tuning_search.h"

namespace stoker {
namespace {

class Trials {
 public:
  Trials(const InputOptions& input, const TuningOptions& options)
      : input_(input), data_(find_data(input)), options_(&options), duration_(options.duration) {
    input_.num_epochs = endless;
    // A cache would be warmer in each trial, and its first epoch needs the most.
    input_.cache.clear();
    input_.cache_image_size = 0;
  }

  // Also brings the files into the page cache, which would otherwise favour the later trials.
  void warm_up() {
    const auto batch_size = static_cast<double>(input_.batch_size * input_.num_clones);
    const double rate = rate_of(run({}).second);
    duration_ = std::max(duration_, std::chrono::duration<double>(20 * batch_size / rate));
  }

  double measure(TuningTrial trial, Verdict* verdict = nullptr) const {
    const auto [input, result] = run(trial);
    trial.samples_per_second = rate_of(result);
    if (options_->on_trial) options_->on_trial(trial);
    if (verdict != nullptr) {
      *verdict = diagnose(input, result.statistics, {result.statistics.consumer_wait_seconds});
    }
    return trial.samples_per_second;
  }

 private:
  static double rate_of(const Benchmark& result) {
    return static_cast<double>(std::max<std::uint64_t>(result.samples, 1)) /
           result.statistics.seconds;
  }

  std::pair<Input, Benchmark> run(const TuningTrial& trial) const {
    InputOptions options = input_;
    options.num_readers = trial.num_readers;
    options.num_preprocessing_threads = trial.num_preprocessing_threads;
    options.prefetch_capacity = trial.prefetch_capacity;
    Input input = make_input(options, data_);
    Benchmark result =
        run_benchmark(std::move(input.batches), input.run,
                      {.duration = duration_, .warm_up = duration_ / 2, .step = options_->step});
    return {std::move(input), std::move(result)};
  }

  InputOptions input_;
  std::shared_ptr<const Catalog> data_;
  const TuningOptions* options_;
  std::chrono::duration<double> duration_;
};

}  // namespace

TuningResult tune(const InputOptions& input, const TuningOptions& options) {
  if (options.duration.count() <= 0) throw ConfigError("a trial's duration must be above 0");
  Trials trials(input, options);
  trials.warm_up();
  TuningResult result;
  result.baseline.samples_per_second = trials.measure({}, &result.verdict);
  result.chosen = detail::smallest_fast_settings(
      result.baseline, usable_cores(),
      [&](const TuningTrial& trial) { return trials.measure(trial); });
  // Measured afresh, since the trial that was chosen may have been a lucky one.
  Verdict verdict;
  result.chosen.samples_per_second = trials.measure(result.chosen, &verdict);
  if (result.chosen.samples_per_second < 0.95 * result.baseline.samples_per_second) {
    result.chosen = result.baseline;
  } else {
    result.verdict = std::move(verdict);
  }
  return result;
}

}  // namespace stoker
