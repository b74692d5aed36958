#pragma once

#include <cstddef>
#include <exception>
#include <memory>
#include <string>
#include <utility>

#include "stoker/runtime/replica_group.h"
#include "stoker/runtime/scheduler/stage.h"
#include "stoker/runtime/stages/prefetch_depth.h"

namespace stoker::detail {

/// Runs a ReplicaGroup's steps. A phase's jobs become ready when the last job of the phase before
/// commits, which is the only barrier that the members need.
template <class In, class Out>
class ReplicaStage final : public Producer<Out> {
 public:
  struct Work {
    std::size_t member = 0;
    std::size_t phase = 0;
    const In* current = nullptr;
    const In* upcoming = nullptr;
    Chunk<Out> report;
    std::exception_ptr error;
  };

  ReplicaStage(StageQueue<In>& input, std::shared_ptr<ReplicaGroup<In, Out>> replicas,
               const ReplicaShape& shape, std::string name)
      : Producer<Out>({.name = std::move(name),
                       .execution = Execution::blocking,
                       .concurrency = shape.members,
                       .max_concurrency = shape.members,
                       .cores = shape.cores_each,
                       .keeps_threads = true}),
        input_(&input),
        replicas_(std::move(replicas)),
        shape_(shape) {
    input.wanted = depth_.size();
    this->output_.on_demand = true;
    this->output_.wanted = 0;
  }

  bool update() override {
    depth_.observe(*input_, /*asking=*/!stepping() && this->output_.has_room());
    input_->wanted = depth_.size();
    if (stepping()) return false;
    if (input_->exhausted()) this->output_.close(input_->error);
    if (input_->size == 0 || !this->output_.has_room()) return false;
    Slice<In> next = input_->take_slice(1);
    if (Element<In>& element = next.elements.front(); element.value() == nullptr) {
      Chunk<Out> failure;
      failure.add_failure(element.identity, element.error());
      this->output_.push(std::move(failure));
    } else {
      current_ = std::move(next);
      begin_phase(0);
    }
    return true;
  }

  bool ready() const override { return stepping() && started_ < jobs_in_phase(); }

  std::unique_ptr<Job> claim() override {
    auto job =
        make_job(*this, Work{started_, phase_, current_.elements.front().value(), upcoming_});
    job->member = started_++;
    return job;
  }

  // The report is one more phase, for member 0 alone.
  void run(Work& work, const std::stop_token& stop) {
    try {
      if (work.phase < shape_.phases) {
        replicas_->work(work.member, work.phase, *work.current, work.upcoming, stop);
      } else {
        Element<In>& element = current_.elements.front();
        [[maybe_unused]] const In used_up =
            std::move(*element.value());  // Freed here, outside the lock.
        work.report.add(element.identity, replicas_->report());
      }
    } catch (...) {
      work.error = std::current_exception();
    }
  }

  void commit(Work& work, double /*seconds*/) {
    if (work.error && (!error_ || work.member < failed_member_)) {
      error_ = work.error;
      failed_member_ = work.member;
    }
    if (++finished_ < jobs_in_phase()) return;
    if (!error_ && phase_ < shape_.phases) {
      begin_phase(phase_ + 1);
      return;
    }
    current_ = {};
    this->output_.push(std::move(work.report));
    // Half a step cannot be skipped, so even a DataError ends the run.
    if (error_) this->output_.close(error_);
  }

 private:
  bool stepping() const noexcept { return !current_.elements.empty(); }
  std::size_t jobs_in_phase() const noexcept { return phase_ < shape_.phases ? shape_.members : 1; }

  void begin_phase(std::size_t phase) {
    phase_ = phase;
    started_ = finished_ = 0;
    upcoming_ = input_->size > 0 ? input_->front().value() : nullptr;
  }

  StageQueue<In>* input_;
  std::shared_ptr<ReplicaGroup<In, Out>> replicas_;
  ReplicaShape shape_;
  PrefetchDepth depth_;
  Slice<In> current_;
  const In* upcoming_ = nullptr;  // Stays in the input, which only this stage takes from.
  std::size_t phase_ = 0;
  std::size_t started_ = 0;
  std::size_t finished_ = 0;
  std::exception_ptr error_;
  std::size_t failed_member_ = 0;
};

}  // namespace stoker::detail
