#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "stoker/pipeline/core/batch.h"
#include "stoker/pipeline/summary/writer.h"
#include "stoker/runtime/replica_group.h"
#include "stoker/runtime/statistics.h"
#include "stoker/runtime/trace.h"
#include "stoker/trainer/averaging.h"
#include "stoker/trainer/checkpoint.h"
#include "stoker/trainer/optimizer.h"
#include "stoker/trainer/placement.h"
#include "stoker/trainer/precision.h"
#include "stoker/trainer/schedule.h"
#include "stoker/trainer/step_result.h"
#include "stoker/trainer/task.h"
#include "stoker/trainer/warm_start.h"
#include "stoker/trainer/workers.h"

namespace stoker::detail {

class Device;
class StepAgreement;

/// Each clone's device. Clones in the same place get the same object.
std::vector<std::shared_ptr<Device>> open_devices(const Placement& placement);

/// `Placement::threads_per_clone` if set, else one for a GPU and an equal share of the CPU's cores.
std::size_t threads_per_clone(const Placement& placement);

struct ClonesOptions {
  struct Training {
    OptimizerOptions optimizer;
    Schedule schedule;
    /// These are as in `TrainerOptions`.
    std::size_t batch_splits = 1;
    std::optional<double> moving_average_decay;
    WarmStart warm_start;
    std::vector<std::string> trainable_scopes;
    std::optional<SwaOptions> swa;
    /// The least that one exchange is worth starting for.
    std::int64_t bucket_floats = std::int64_t{1} << 20U;
  };

  std::vector<std::shared_ptr<Device>> devices;
  std::size_t threads_per_clone = 1;
  std::uint64_t seed = 0;
  /// Without it the clones only score their rows.
  std::optional<Training> training;
  Precision precision = Precision::float32;
  /// The workers that train together. Scoring needs only this one.
  Workers workers;
  std::function<void(const std::string&)> on_notice;
  /// These two are as in `EvaluationOptions`.
  std::function<void(const Batch&, const Array&)> on_outputs;
  std::function<void(const Batch&, const Array&)> on_embeddings;
  std::shared_ptr<Trace> trace;
};

/// What the clones have kept of one training step, for summaries.
struct SummarySnapshot {
  /// The first clone's.
  Batch rows;
  /// The weights after the update. This and the next are flat copies, by trained variable.
  Arrays weights;
  /// It is empty if the update was skipped.
  Arrays gradients;
  /// Only the first snapshot has them. See `LayerGraph`.
  std::vector<GraphNode> layers;
};

/// A model's replicas, as the last node of one pipeline.
///
/// In a step's first phase each clone scores its part of the batch and finds its gradient, and in
/// the last they update the weights together. Between those they measure the gradient, if the
/// update depends on its length.
///
/// On a GPU the host waits once a step, for the scores, with the backward pass queued behind them.
///
/// A step that the `agreement` does not let go ahead changes nothing, and its result has the number
/// of the step before.
class Clones : public ReplicaGroup<Batch, StepResult> {
 public:
  /// Returns the allocator that batches should use, or null if any will do.
  virtual std::shared_ptr<Allocator> host_allocator() const = 0;

  /// "MPI" or "NCCL". Empty for a worker that is alone.
  virtual std::string_view exchange() const = 0;

  virtual StepAgreement& agreement() = 0;
  /// Waits for the devices to finish the steps so far. Throws Error if one has failed there. Call
  /// it between steps.
  virtual void drain() const = 0;

  /// What the clones know of a checkpoint. Call it between steps. Throws Error if a weight is not
  /// finite.
  virtual Checkpoint snapshot() const = 0;
  /// `statistics` are its pipeline's. Call it between steps.
  virtual StepTimes times(const Statistics& statistics) const = 0;

  virtual std::size_t trained_bytes() const = 0;
  /// Call these two before and after the step of which a snapshot is taken.
  virtual void begin_snapshot() = 0;
  virtual SummarySnapshot end_snapshot() = 0;
};

/// Starts from `from` unless that is null. Throws ConfigError if it does not fit.
std::shared_ptr<Clones> make_clones(const Task& task, ClonesOptions options,
                                    const Checkpoint* from = nullptr);

}  // namespace stoker::detail
