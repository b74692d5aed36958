#pragma once

#include <cstdint>
#include <functional>

#include "stoker/pipeline/core/batch.h"
#include "stoker/runtime/flow.h"
#include "stoker/trainer/checkpoint.h"
#include "stoker/trainer/placement.h"
#include "stoker/trainer/precision.h"
#include "stoker/trainer/step_result.h"
#include "stoker/trainer/task.h"
#include "stoker/trainer/workers.h"

namespace stoker {

/// Means in which every example counts once, whatever the sizes of the batches.
struct Evaluation {
  std::uint64_t examples = 0;
  /// The mean loss, without weight decay.
  double loss = 0;
  Metrics metrics;
  /// The records that all the workers together have skipped.
  std::uint64_t skipped = 0;
  /// These two are this worker's.
  Statistics statistics;
  StepTimes times;
};

struct EvaluationOptions {
  /// `place_clones` makes one. The default is one clone on the CPU.
  Placement placement;
  std::uint64_t max_num_batches = endless;
  /// It is called with this worker's result so far after each batch, on the caller's thread. It may
  /// throw to stop.
  std::function<void(const Evaluation&)> on_batch;
  /// Given some rows and their `Scores::outputs`, in order, on a clone's thread while the caller's
  /// waits.
  std::function<void(const Batch& rows, const Array& outputs)> on_outputs;
  /// It is called in the same way with `Scores::embeddings`.
  std::function<void(const Batch& rows, const Array& embeddings)> on_embeddings;
  Precision precision = Precision::float32;
  /// Each scores the batches that it was given, and all get the result over all of those.
  Workers workers;
  /// Asked before each batch, and while one is awaited. Once it says so on any worker, `evaluate`
  /// throws Cancelled on all.
  std::function<bool()> should_stop;
  /// Called on every worker once the pipeline or a clone of one has failed, before all throw.
  std::function<void()> on_failure;
};

/// Scores `weights` on all the batches, each of which holds the rows of all the clones. Throws
/// ConfigError if the weights are not the task's, DataError if there is no example, and whatever
/// the pipeline or a clone threw. Any thread may call it.
Evaluation evaluate(const Task& task, const Arrays& weights, Flow<Batch> batches, RunOptions run,
                    const EvaluationOptions& options = {});

}  // namespace stoker
