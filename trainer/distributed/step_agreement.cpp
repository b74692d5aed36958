#include "stoker/trainer/distributed/step_agreement.h"

#include <utility>
#include <vector>

#include "stoker/runtime/error.h"

namespace stoker::detail {
namespace {

// The places in a worker's answer.
enum Answer : std::uint8_t { row_count, has_data, has_withdrawn };

StepAgreement::Outcome outcome_of(const std::vector<double>& sums) {
  return {static_cast<std::size_t>(sums[row_count]),
          sums[has_data] > 0 && sums[has_withdrawn] == 0};
}

}  // namespace

StepAgreement::Outcome StepAgreement::attend(const Batch& batch, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  if (called_off_) throw Cancelled("the step was called off");
  if (!answers_) {
    const bool ended = workers_.count() > 1 && batch.fields().empty();
    answers_.emplace(workers_,
                     std::vector{static_cast<double>(batch.size()), ended ? 0.0 : 1.0, 0.0});
    ++steps_begun_;
  }
  const PendingSums answers = *answers_;
  lock.unlock();
  return outcome_of(answers.get(stop));
}

StepAgreement::Outcome StepAgreement::close() {
  const std::scoped_lock lock(mutex_);
  const std::vector<double> sums = std::exchange(answers_, std::nullopt)->get();
  called_off_ = sums[has_withdrawn] > 0;
  return outcome_of(sums);
}

bool StepAgreement::withdraw(std::uint64_t steps_seen) {
  {
    const std::scoped_lock lock(mutex_);
    if (steps_begun_ > steps_seen) return false;
    called_off_ = true;
  }
  sum(workers_, {0, 0, 1});
  return true;
}

bool StepAgreement::is_called_off() const {
  const std::scoped_lock lock(mutex_);
  return called_off_;
}

}  // namespace stoker::detail
