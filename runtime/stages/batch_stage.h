#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <exception>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "stoker/runtime/scheduler/stage.h"
#include "stoker/runtime/stages/empty_output_guard.h"
#include "stoker/runtime/state/batch_position_log.h"

namespace stoker::detail {

struct BatchRules {
  std::size_t size = 1;
  bool drop_remainder = false;
  /// After a ShareStage: each `size` inputs make one batch, however many of them fail.
  bool whole_steps = false;
};

/// Builds batches in place: many jobs each write some rows of a builder, and a serial job finalizes
/// the builders in order. The Assembler knows what a batch is; VectorAssembler shows its interface.
///
/// A failed row leaves a hole. Sealing closes it by moving the later rows, through `carry_`, and
/// the next builder is planned that much shorter, after which the builders are whole batches again.
template <class In, class Assembler>
class BatchStage final : public Producer<typename Assembler::Output> {
  using Out = Assembler::Output;
  using BatchBuilder = Assembler::BatchBuilder;

  struct Hole {
    std::size_t row = 0;
    Identity identity;
    std::exception_ptr error;
  };
  struct Plan {
    std::uint64_t first_input = 0;
    std::size_t rows = 0;
    std::size_t claimed = 0;
    std::size_t written = 0;
    std::vector<Hole> holes;
    std::mutex beginning;  // The first job begins the builder, since allocating can be slow.
    std::optional<BatchBuilder> builder;
  };

 public:
  struct Fill {
    Plan* plan = nullptr;
    std::size_t first_row = 0;
    Slices<In> inputs;
    std::vector<Hole> holes;
  };
  struct Seal {
    std::unique_ptr<Plan> plan;  // Null for the rows that are left at the end.
    Chunk<Out> outputs;
    std::vector<BatchPositionLog::Entry> entries;
  };

  BatchStage(StageQueue<In>& input, Assembler assembler, const BatchRules& rules,
             const MapOptions& options)
      : Producer<Out>({.name = options.name,
                       .execution = options.execution,
                       .concurrency = options.concurrency,
                       .max_concurrency = 0,
                       .weight = 6}),
        input_(&input),
        assembler_(std::move(assembler)),
        rules_(rules),
        positions_(rules.whole_steps) {}

  void start(const Settings& settings) override {
    endless_ = settings.endless;
    grain_.set_threads(settings.threads);
    assembler_.start(settings);
    batch_bytes_ = assembler_.expected_bytes(rules_.size);
  }

  bool update() override {
    input_->wanted = 4 * std::max(rules_.size, this->limit * rows_for_one_job());
    if (holds_up_output()) plans_.back()->rows = plans_.back()->claimed;
    if (!input_->exhausted()) return false;
    if (!plans_.empty()) plans_.back()->rows = plans_.back()->claimed;
    if (plans_.empty() && !sealing_ && !has_remainder()) this->output_.close(input_->error);
    return false;
  }

  bool ready() const override {
    return can_seal() || (can_fill() && (has_open_plan() || can_plan()));
  }
  std::size_t reserved_bytes() const override {
    return (builders() * batch_bytes_) + filling_bytes_;
  }
  std::size_t held_bytes() const override { return assembler_.held_bytes(); }
  void note_spare(const Spare& spare) override { assembler_.note_spare(spare, batch_bytes_); }

  std::unique_ptr<Job> claim() override {
    if (can_seal()) {
      Seal seal;
      if (!plans_.empty()) {
        seal.plan = std::move(plans_.front());
        plans_.pop_front();
      }
      sealing_ = true;
      return make_job(*this, std::move(seal));
    }
    if (!has_open_plan()) {
      plans_.push_back(std::make_unique<Plan>());
      plans_.back()->first_input = taken_;
      plans_.back()->rows = rules_.size - (taken_ - holes_to_close_) % rules_.size;
    }
    Plan& plan = *plans_.back();
    Fill fill{&plan, plan.claimed,
              input_->take(std::min(rows_for_one_job(), plan.rows - plan.claimed))};
    plan.claimed += fill.inputs.size;
    taken_ += fill.inputs.size;
    filling_bytes_ += fill.inputs.bytes;
    return make_job(*this, std::move(fill));
  }

  void run(Fill& fill, const std::stop_token& stop) {
    Plan& plan = *fill.plan;
    if (const std::scoped_lock lock(plan.beginning); !plan.builder) {
      plan.builder.emplace(assembler_.begin(rules_.size));
    }
    auto writer = assembler_.writer(stop);
    std::size_t row = fill.first_row;
    for (const Slice<In>& slice : fill.inputs.parts) {
      // After a shuffle the inputs lie all over the memory, which costs more than a small row does.
      constexpr std::size_t ahead = 8;
      const std::span<Element<In>> inputs = slice.elements;
      for (std::size_t i = 0; i < inputs.size() && !stop.stop_requested(); ++i) {
        prefetch<Element<In>>(inputs, i + 3 * ahead);
        if (i + ahead < inputs.size() && inputs[i + ahead].value() != nullptr) {
          writer.expect(*inputs[i + ahead].value());
        }
        write_row(writer, inputs[i], row++, fill);
      }
    }
    // All at once, since dropping a shared reference waits for the rows' stores to finish.
    fill.inputs.consume([](Element<In>& element) {
      if (element.value() != nullptr) [[maybe_unused]]
        const In dropped = std::move(*element.value());
      return true;
    });
  }

  void commit(Fill& fill, double seconds) {
    grain_.observe(fill.inputs.size, seconds);
    filling_bytes_ -= fill.inputs.bytes;
    fill.plan->written += fill.inputs.size;
    fill.plan->holes.insert(fill.plan->holes.end(), fill.holes.begin(), fill.holes.end());
    if (!rules_.whole_steps) holes_to_close_ += fill.holes.size();
  }

  void run(Seal& seal, const std::stop_token& /*stop*/) {
    if (!seal.plan) {
      give_carry(sealed_inputs_, seal);
      return;
    }
    Plan& plan = *seal.plan;
    sealed_inputs_ = plan.first_input + plan.rows;
    if (plan.holes.empty() && plan.rows == rules_.size && carried_ == 0) {
      give(std::move(*plan.builder), plan.rows, sealed_inputs_, seal);
    } else {
      close_holes(plan, seal);
    }
    seal.plan.reset();
  }

  void commit(Seal& seal, double /*seconds*/) {
    sealing_ = false;
    has_carry_ = carried_ > 0;
    if (seal.outputs.size() == 1 && !seal.entries.front().failed) batch_bytes_ = seal.outputs.bytes;
    this->log_later([this, entries = std::move(seal.entries)] {
      for (const BatchPositionLog::Entry& entry : entries) positions_.add(entry);
    });
    this->output_.push(std::move(seal.outputs));
  }

  Progress save(const Progress& output, StateWriter& /*state*/) const override {
    return positions_.save(output);
  }
  std::uint64_t trim(std::uint64_t ordinal) override { return positions_.trim(ordinal); }

 private:
  static constexpr std::uint64_t most_failures = 256;  // In a row, if they span a whole epoch.

  std::size_t rows_for_one_job() const noexcept { return std::min(grain_.size(), rules_.size); }
  std::size_t builders() const noexcept { return plans_.size() + (sealing_ ? 1 : 0); }
  bool has_open_plan() const noexcept {
    return !plans_.empty() && plans_.back()->claimed < plans_.back()->rows;
  }
  // Whether an error, or the rows that complete a batch, wait in a builder for input that may be
  // long in coming.
  bool holds_up_output() const noexcept {
    if (rules_.whole_steps || input_->size > 0 || plans_.size() != 1 || sealing_) return false;
    const Plan& plan = *plans_.front();
    return !plan.holes.empty() || carried_ + plan.claimed >= rules_.size;
  }
  bool has_remainder() const noexcept {
    return has_carry_ && input_->exhausted() && !input_->error && !rules_.drop_remainder;
  }
  // The inputs have left their queue, but take their memory until they are written.
  bool can_fill() const noexcept {
    constexpr std::size_t always_allowed = std::size_t{4} << 20U;
    return input_->size > 0 && this->running < assembler_.most_jobs() &&
           filling_bytes_ < std::max(input_->byte_limit, always_allowed);
  }
  bool can_seal() const noexcept {
    if (sealing_) return false;
    return plans_.empty() ? has_remainder() : plans_.front()->written == plans_.front()->rows;
  }

  // Builders count against the queue's capacity, but for those that it takes to occupy the cores.
  // Many builders finish in bursts, and out of order, so half as many again may wait. A slow row
  // holds up its batch, and the more threads there are, the more batches they fill meanwhile.
  bool can_plan() const noexcept {
    const QueueState& queue = this->output_;
    const std::size_t occupying = (this->limit * rows_for_one_job() - 1) / rules_.size;
    const std::size_t waiting = queue.size - std::min(queue.size, occupying / 2);
    if (queue.closed || waiting >= queue.capacity()) return false;
    if (queue.size == 0 && builders() == 0) return true;
    const std::size_t behind_a_slow_row = queue.fixed_capacity == 0 ? this->limit / 4 : 0;
    const std::size_t most = queue.capacity() + std::max(occupying * 3 / 2, behind_a_slow_row);
    return batch_bytes_ > 0 && queue.size + builders() < most &&
           queue.bytes + reserved_bytes() + batch_bytes_ <= queue.byte_limit;
  }

  static void write_row(Assembler::Writer& writer, Element<In>& input, std::size_t row,
                        Fill& fill) {
    try {
      if (input.value() != nullptr) {
        writer.write(*fill.plan->builder, row, std::move(*input.value()), input.identity);
      } else {
        fill.holes.push_back({row, input.identity, input.error()});
      }
    } catch (...) {
      fill.holes.push_back({row, input.identity, std::current_exception()});
    }
  }

  void close_holes(Plan& plan, Seal& seal) {
    std::ranges::sort(plan.holes, {}, &Hole::row);
    auto hole = plan.holes.begin();
    for (std::size_t row = 0; row < plan.rows; ++row) {
      const std::uint64_t end = plan.first_input + row + 1;
      if (hole == plan.holes.end() || hole->row != row) {
        assembler_.move_row(*plan.builder, row, carry(), carried_++);
        if (carried_ == rules_.size) give_carry(end, seal);
        continue;
      }
      if (hole->error) {
        seal.outputs.add_failure(hole->identity, error_of(*hole));
        seal.entries.push_back({batch_begin_, end, true});
      }
      ++hole;
    }
    if (rules_.whole_steps && batch_begin_ < sealed_inputs_) give_carry(sealed_inputs_, seal);
  }

  // With whole steps, empty batches lie between the failures. The consumer's end takes each for a
  // delivery, so it is here that endless data with no sound record has to be noticed.
  std::exception_ptr error_of(const Hole& hole) {
    if (!rules_.whole_steps || !endless_) return hole.error;
    const bool hopeless = empty_output_.exceeded_after(carried_, hole.identity.epoch);
    return hopeless ? only_bad_records(hole.error) : hole.error;
  }

  BatchBuilder& carry() {
    if (!carry_) carry_.emplace(assembler_.begin(rules_.size));
    return *carry_;
  }

  void give_carry(std::uint64_t end, Seal& seal) {
    give(std::move(carry()), std::exchange(carried_, 0), end, seal);
    carry_.reset();
  }

  void give(BatchBuilder&& builder, std::size_t rows, std::uint64_t end, Seal& seal) {
    const Identity identity = rows > 0 ? assembler_.identity(builder, 0) : Identity();
    if (rows > 0) empty_output_ = EmptyOutputGuard(most_failures);
    try {
      seal.outputs.add(identity, assembler_.finish(std::move(builder), rows));
    } catch (...) {
      seal.outputs.add_failure(identity, std::current_exception());
    }
    seal.entries.push_back({std::exchange(batch_begin_, end), end, false});
  }

  StageQueue<In>* input_;
  Assembler assembler_;
  BatchRules rules_;
  BatchPositionLog positions_;
  Grain grain_;
  std::deque<std::unique_ptr<Plan>> plans_;
  std::uint64_t taken_ = 0;
  std::uint64_t holes_to_close_ = 0;
  std::size_t filling_bytes_ = 0;
  std::size_t batch_bytes_ = 0;  // 0 until it is known.
  bool endless_ = false;
  bool sealing_ = false;
  bool has_carry_ = false;

  // The sealing job's.
  std::optional<BatchBuilder> carry_;
  std::size_t carried_ = 0;
  EmptyOutputGuard empty_output_{most_failures};
  std::uint64_t batch_begin_ = 0;
  std::uint64_t sealed_inputs_ = 0;
};

}  // namespace stoker::detail
