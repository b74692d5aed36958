#pragma once

#include <chrono>
#include <cstddef>
#include <functional>

#include "stoker/pipeline/input.h"
#include "stoker/pipeline/verdict.h"

namespace stoker {

/// One measurement, with the settings that `tune` varies.
struct TuningTrial {
  std::size_t num_readers = automatic;
  std::size_t num_preprocessing_threads = automatic;
  std::size_t prefetch_capacity = automatic;
  double samples_per_second = 0;
};

struct TuningOptions {
  /// How long each trial runs, after a warm-up of half as long. It is stretched to span 20 batches.
  std::chrono::duration<double> duration = std::chrono::seconds(1);
  /// The consumer sleeps this long with each batch, as a stand-in for a model on a GPU.
  std::chrono::duration<double> step{0};
  /// Told of each trial as it ends.
  std::function<void(const TuningTrial&)> on_trial;
};

struct TuningResult {
  /// With every setting left to Stoker.
  TuningTrial baseline;
  /// The smallest settings that are as fast. One stays `automatic` if no number was.
  TuningTrial chosen;
  /// The verdict on a run with the chosen settings.
  Verdict verdict;
};

/// Measures the pipeline on this machine, one setting after another. Those that it varies, the
/// number of epochs and the cache are ignored in `input`. It throws what the pipeline throws.
TuningResult tune(const InputOptions& input, const TuningOptions& options = {});

}  // namespace stoker
