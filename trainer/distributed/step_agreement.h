#pragma once

#include <cstddef>
#include <cstdint>
#include <mutex>
#include <optional>
#include <stop_token>

#include "stoker/pipeline/core/batch.h"
#include "stoker/trainer/distributed/collectives.h"

namespace stoker::detail {

/// How the workers agree on a step before any of them computes. Any thread may call it.
///
/// Invariant: a worker answers each call once, either through its clones or by withdrawing. So a
/// step that one worker cannot take changes nothing on any.
class StepAgreement {
 public:
  struct Outcome {
    /// The rows of all the workers together.
    std::size_t rows = 0;
    /// False if a worker has withdrawn, or if the data of all has ended.
    bool goes_ahead = false;
  };

  explicit StepAgreement(Workers workers) : workers_(std::move(workers)) {}

  /// The first clone to call it in a step answers for this worker, and all wait for the others. A
  /// batch with no field stands for data that has ended. Throws Cancelled after `withdraw`.
  Outcome attend(const Batch& batch, const std::stop_token& stop);
  /// Ends the step.
  Outcome close();

  /// Calls off the next step on every worker, for good. It fails, and does nothing, if more than
  /// `steps_seen` steps have begun here.
  bool withdraw(std::uint64_t steps_seen);
  /// Whether this or another worker has.
  bool is_called_off() const;

 private:
  Workers workers_;
  mutable std::mutex mutex_;
  std::optional<PendingSums> answers_;
  std::uint64_t steps_begun_ = 0;
  bool called_off_ = false;
};

}  // namespace stoker::detail
