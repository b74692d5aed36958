#include "stoker/tools/tune/tuning_search.h"

#include <algorithm>
#include <array>
#include <utility>

namespace stoker::detail {

TuningTrial smallest_fast_settings(const TuningTrial& baseline, std::size_t cores,
                                   const std::function<double(const TuningTrial&)>& measure) {
  constexpr double as_fast = 0.97;
  const std::array settings{std::pair{&TuningTrial::num_preprocessing_threads, cores},
                            std::pair{&TuningTrial::num_readers, std::size_t{256}},
                            std::pair{&TuningTrial::prefetch_capacity, std::size_t{16}}};
  TuningTrial chosen = baseline;
  for (const auto& [setting, most] : settings) {
    double best = 0;
    int no_gain = 0;
    // One batch ahead can look as fast, but leaves nothing to ride out a slow moment.
    const std::size_t least = setting == &TuningTrial::prefetch_capacity ? 2 : 1;
    for (std::size_t value = least; no_gain < 3; value = std::min(2 * value, most)) {
      TuningTrial trial = chosen;
      trial.*setting = value;
      trial.samples_per_second = measure(trial);
      if (trial.samples_per_second >= as_fast * baseline.samples_per_second) {
        chosen = trial;
        break;
      }
      if (value == most) break;
      no_gain = trial.samples_per_second * as_fast > best ? 0 : no_gain + 1;
      best = std::max(best, trial.samples_per_second);
    }
  }
  return chosen;
}

}  // namespace stoker::detail
