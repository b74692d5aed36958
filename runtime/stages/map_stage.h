#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <iterator>
#include <list>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "stoker/runtime/context.h"
#include "stoker/runtime/scheduler/stage.h"
#include "stoker/runtime/stages/empty_output_guard.h"
#include "stoker/runtime/state/expansion_position_log.h"

namespace stoker::detail {

enum class Outputs : std::uint8_t { exactly_one, any_number };

/// Applies `body(In&&, Chunk<Out>&, Context&)` to many elements at once, and keeps their order. It
/// serves map, filter and one-to-many. A body whose settings decide the order can have
/// `save(StateWriter&)` and `restore(StateReader&)`.
///
/// Each job has a place in `results_` from when it is claimed, and results leave from the front. A
/// slow element holds back the output, but not the work on the elements behind it. A job whose
/// outputs outgrow its part of the budget stops, and leaves its other inputs in a place of their
/// own.
///
/// A body with a cost for each visit can have `Prepared prepare(Slices<In>&, key, most_bytes,
/// stop)`, which sees a job's inputs first, and may change them. One that knows an output's size
/// ahead can have `expected_bytes(const In&)`, and a job then stops before the input that does not
/// fit. One with scratch memory can have `held_bytes`, `note_spare` and `most_jobs`.
template <class In, class Out, class Body>
class MapStage final : public Producer<Out> {
 public:
  struct Result {
    Slices<In> inputs;
    std::uint64_t first = 0;
    std::size_t reserved_bytes = 0;
    std::size_t needed_bytes = 0;  // For its first input, once a job has found that too large.
    Chunk<Out> outputs;
    std::vector<std::uint64_t> counts;  // For each input, if it can have any number of outputs.
    std::vector<std::uint64_t> epochs;
    bool claimed = false;
    bool done = false;
  };
  using Place = std::list<Result>::iterator;
  struct Work {
    Place result;
    std::size_t most_bytes = 0;
    std::size_t needed_bytes = 0;
    Slices<In> rest;
    Prepared prepared;
  };

  /// `salt` keeps this stage's random numbers apart from the other stages'.
  MapStage(StageQueue<In>& input, Body body, const MapOptions& options, Outputs outputs,
           std::uint64_t salt)
      : Producer<Out>({.name = options.name,
                       .execution = options.execution,
                       .concurrency = options.concurrency,
                       .max_concurrency = 0}),
        input_(&input),
        body_(std::move(body)),
        salt_(salt) {
    if (outputs == Outputs::any_number) positions_.emplace();
  }

  void start(const Settings& settings) override {
    key_ = Random{settings.seed, static_cast<std::uint64_t>(Purpose::function), salt_}.next();
    endless_ = settings.endless;
    grain_.set_threads(settings.threads);
    must_not_skip_ = settings.skips && this->traits.in_step;
    if constexpr (requires { body_.start(settings); }) body_.start(settings);
  }

  bool update() override {
    if (input_->size > 0)
      input_bytes_each_ = std::max<std::size_t>(input_->bytes / input_->size, 1);
    input_->wanted = 2 * this->limit * job_size(input_bytes_each_);
    if (input_->exhausted() && results_.empty()) this->output_.close(input_->error);
    return false;
  }

  bool ready() const override {
    if (!this->output_.has_room()) return false;
    const bool empty = this->output_.size == 0;
    if constexpr (has_scratch) {
      if (this->running >= body_.most_jobs()) return false;
    }
    if (unclaimed_ > 0) {
      const Result& next = *std::ranges::find(results_, false, &Result::claimed);
      return (empty && &next == &results_.front()) ||
             bytes_that_fit() >= std::max(output_bytes_each_, next.needed_bytes);
    }
    if (input_->size == 0) return false;
    return (empty && results_.empty()) ||
           (results_.size() < 2 * this->limit && elements_that_fit() > 0);
  }
  std::size_t reserved_bytes() const override { return reserved_bytes_; }
  std::size_t held_bytes() const override {
    if constexpr (has_scratch) return body_.held_bytes();
    return 0;
  }
  void note_spare([[maybe_unused]] const Spare& spare) override {
    if constexpr (has_scratch) body_.note_spare(spare);
  }

  std::unique_ptr<Job> claim() override {
    Work work{unclaimed_ > 0 ? std::ranges::find(results_, false, &Result::claimed) : add_result()};
    work.result->claimed = true;
    --unclaimed_;
    reserve(*work.result, std::max(work.result->reserved_bytes, work.result->needed_bytes));
    work.most_bytes = std::max(work.result->reserved_bytes, bytes_that_fit() / (2 * this->limit));
    return make_job(*this, std::move(work));
  }

  void run(Work& work, const std::stop_token& stop) {
    Result& result = *work.result;
    if constexpr (requires { body_.prepare(result.inputs, key_, work.most_bytes, stop); }) {
      work.prepared = body_.prepare(result.inputs, key_, work.most_bytes, stop);
    }
    if constexpr (requires(const In& input) { body_.expected_bytes(input); }) {
      work.prepared.inputs = inputs_that_fit(work);
      if (work.prepared.inputs == 0) return;
    }
    result.outputs.elements.reserve(result.inputs.size);
    std::uint64_t ordinal = result.first;
    std::size_t left = work.prepared.inputs;
    work.rest = result.inputs.consume([&](Element<In>& element) {
      const std::size_t before = result.outputs.size();
      const auto delivered = positions_ ? positions_->delivered_parts(ordinal++) : Parts();
      if (delivered.empty()) {
        apply(element, result.outputs, stop);
      } else {
        apply_again(element, delivered, result.outputs, stop);
      }
      if (positions_) result.counts.push_back(result.outputs.size() - before);
      if (positions_ && endless_) result.epochs.push_back(element.identity.epoch);
      return --left > 0 && result.outputs.bytes <= work.most_bytes && !stop.stop_requested();
    });
  }

  void commit(Work& work, double seconds) {
    Result& finished = *work.result;
    if (work.prepared.inputs == 0) {
      finished.needed_bytes = work.needed_bytes;
      finished.claimed = false;
      ++unclaimed_;
      return;
    }
    finished.done = true;
    finished.inputs.size -= work.rest.size;
    grain_.observe(finished.inputs.size, work.prepared.seconds.value_or(seconds));
    const std::size_t each = finished.outputs.bytes / finished.inputs.size;
    output_bytes_each_ = std::max(each, (output_bytes_each_ * 7 + each) / 8);
    reserve(finished, finished.outputs.bytes);
    if (work.rest.size > 0) {
      const std::size_t bytes = work.rest.bytes;
      reserve(*results_.insert(std::next(work.result),
                               {std::move(work.rest), finished.first + finished.inputs.size}),
              bytes);
      ++unclaimed_;
    }
    for (; !results_.empty() && results_.front().done; results_.pop_front())
      publish(results_.front());
  }

  Progress save(const Progress& output, StateWriter& state) const override {
    Progress input = positions_ ? positions_->save(output, state) : output;
    if constexpr (requires { body_.save(state); }) body_.save(state);
    return input;
  }
  void restore(StateReader& state) override {
    if constexpr (requires { body_.restore(state); }) body_.restore(state);
    if (positions_) positions_->restore(state);
  }
  std::uint64_t trim(std::uint64_t ordinal) override {
    return positions_ ? positions_->trim(ordinal) : ordinal;
  }

 private:
  using Parts = std::span<const std::uint64_t>;
  static constexpr bool has_scratch = requires(const Body& body) { body.most_jobs(); };

  std::size_t inputs_that_fit(Work& work) const {
    std::size_t fitting = 0;
    for (const Slice<In>& slice : work.result->inputs.parts) {
      for (Element<In>& element : slice.elements) {
        if (element.value() != nullptr) work.needed_bytes += body_.expected_bytes(*element.value());
        if (work.needed_bytes > work.most_bytes) return fitting;
        ++fitting;
      }
    }
    return fitting;
  }

  // An element under way is an input first and its outputs later, so the larger counts.
  std::size_t bytes_each() const noexcept {
    return std::max({output_bytes_each_, input_->bytes / input_->size, std::size_t{1}});
  }

  std::size_t bytes_that_fit() const noexcept {
    const QueueState& queue = this->output_;
    return queue.byte_limit - std::min(queue.bytes + reserved_bytes_, queue.byte_limit);
  }

  std::size_t elements_that_fit() const noexcept {
    const QueueState& queue = this->output_;
    const std::size_t by_bytes = bytes_that_fit() / bytes_each();
    if (queue.fixed_capacity == 0) return by_bytes;
    // A capacity that the user set is exceeded only by what it takes to keep every call busy.
    const std::size_t most =
        queue.fixed_capacity + std::min(this->limit - 1, ~queue.fixed_capacity);
    return std::min({by_bytes, most - std::min(queue.size + under_way_, most), most / this->limit});
  }

  std::size_t job_size(std::size_t each) const noexcept {
    return std::clamp<std::size_t>(grain_.bytes() / each, 1, grain_.size());
  }

  Place add_result() {
    const std::size_t each = bytes_each();
    const std::size_t wanted = std::clamp<std::size_t>(elements_that_fit(), 1, job_size(each));
    const auto result = results_.insert(results_.end(), {input_->take(wanted), taken_});
    taken_ += result->inputs.size;
    under_way_ += result->inputs.size;
    reserve(*result, result->inputs.size * each);
    ++unclaimed_;
    return result;
  }

  void reserve(Result& result, std::size_t bytes) noexcept {
    reserved_bytes_ += bytes - std::exchange(result.reserved_bytes, bytes);
  }

  void publish(Result& result) {
    reserve(result, 0);
    under_way_ -= result.inputs.size;
    if (positions_) this->log_later([this, counts = result.counts] { positions_->add(counts); });
    for (std::size_t i = 0; i < result.epochs.size(); ++i) {
      if (empty_output_.exceeded_after(result.counts[i], result.epochs[i])) {
        this->output_.close(empty_output_.error(this->traits.name));
        return;
      }
    }
    this->output_.push(std::move(result.outputs));
  }

  void apply(Element<In>& element, Chunk<Out>& outputs, const std::stop_token& stop) {
    if (element.value() == nullptr) {
      outputs.add_failure(element.identity, element.error());
      return;
    }
    Context context(element.identity, key_, stop);
    try {
      In value = std::move(*element.value());
      body_(std::move(value), outputs, context);
    } catch (...) {
      const std::exception_ptr error = std::current_exception();
      outputs.add_failure(element.identity, must_not_skip_ ? not_for_skipping(error) : error);
    }
  }

  void apply_again(Element<In>& element, Parts delivered, Chunk<Out>& outputs,
                   const std::stop_token& stop) {
    Chunk<Out> all;
    apply(element, all, stop);
    for (std::size_t part = 0; part < all.size(); ++part) {
      if (!std::ranges::binary_search(delivered, part)) outputs.add(std::move(all.elements[part]));
    }
  }

  StageQueue<In>* input_;
  Body body_;
  std::uint64_t salt_;
  std::uint64_t key_ = 0;
  bool endless_ = false;
  bool must_not_skip_ = false;

  std::list<Result> results_;
  std::size_t unclaimed_ = 0;
  std::uint64_t taken_ = 0;
  std::size_t under_way_ = 0;
  std::size_t reserved_bytes_ = 0;
  std::size_t input_bytes_each_ = 1;
  std::size_t output_bytes_each_ = 0;
  Grain grain_;
  EmptyOutputGuard empty_output_;
  std::optional<ExpansionPositionLog> positions_;
};

}  // namespace stoker::detail
