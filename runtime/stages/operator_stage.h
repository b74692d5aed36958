#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <exception>
#include <iterator>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "stoker/runtime/operator.h"
#include "stoker/runtime/scheduler/stage.h"
#include "stoker/runtime/stages/empty_output_guard.h"

namespace stoker::detail {

/// A second base for an Operator with a cost for each visit, which works on a job's inputs at once.
template <class In>
class JobPreparer {
 public:
  virtual ~JobPreparer() = default;

  /// Sees a job's inputs before `process` does, and may change them. Returns how many of them the
  /// job is to process, of which none may come after a flush.
  virtual Prepared prepare(Slices<In>& inputs, std::uint64_t key, std::size_t most_bytes,
                           const std::stop_token& stop) = 0;
};

/// Runs a user's Operator, and notes the points from which it says that it could carry on.
template <class In, class Out>
class OperatorStage final : public Producer<Out> {
  struct Point {
    std::uint64_t input = 0;
    std::uint64_t place = 0;  // Outputs so far, in the unbroken sequence.
    std::uint64_t epoch = 0;
    bool unflushed = false;
    std::optional<std::string> saved;  // It is empty for an operator that has not run.
  };

 public:
  struct Work {
    Slices<In> inputs;
    std::size_t most_bytes = 0;
    bool input_ended = false;
    bool flushes = false;
    Prepared prepared;
    Slices<In> rest;
    std::exception_ptr error;
    Chunk<Out> outputs;
    std::vector<Point> points;
  };

  OperatorStage(StageQueue<In>& input, std::shared_ptr<Operator<In, Out>> user,
                const MapOptions& options, std::uint64_t salt)
      : Producer<Out>({.name = options.name, .execution = options.execution}),
        input_(&input),
        user_(std::move(user)),
        preparer_(dynamic_cast<JobPreparer<In>*>(user_.get())),
        spans_epochs_(user_->spans_epochs()),
        salt_(salt),
        points_(1) {}

  void start(const Settings& settings) override {
    key_ = Random{settings.seed, static_cast<std::uint64_t>(Purpose::function), salt_}.next();
    endless_ = settings.endless;
    replayable_ = settings.replayable;
  }

  bool update() override {
    input_->wanted = 2 * grain_.size();
    return false;
  }
  bool ready() const override {
    return (input_->size > 0 || input_->closed) && this->output_.has_room();
  }

  std::unique_ptr<Job> claim() override {
    const Room room = this->output_.room();
    const std::size_t fitting = std::min(room.elements, room.bytes / output_bytes_each_);
    Work work{input_->take(std::clamp<std::size_t>(fitting, 1, grain_.size())), room.bytes};
    work.input_ended = input_->exhausted();
    // A restored run would not repeat a flush before an error, so there is none.
    work.flushes = work.input_ended && !(input_->error && replayable_);
    return make_job(*this, std::move(work));
  }

  void run(Work& work, const std::stop_token& stop) {
    if (preparer_ != nullptr) prepare(work, stop);
    std::size_t left = work.prepared.inputs;
    work.rest = work.inputs.consume([&](Element<In>& element) {
      const std::uint64_t before = now_.place;
      if (is_after_flush(element)) flush(work);
      now_.epoch = element.identity.epoch;
      now_.unflushed = true;
      ++now_.input;
      call(element.identity, work, [&](Emitter<Out>& out) {
        if (element.value() == nullptr) std::rethrow_exception(element.error());
        Context context(element.identity, key_, stop);
        user_->process(std::move(*element.value()), out, context);
      });
      if (endless_ && empty_output_.exceeded_after(now_.place - before, now_.epoch))
        work.error = empty_output_.error(this->traits.name);
      return --left > 0 && !work.error && work.outputs.bytes <= work.most_bytes &&
             !stop.stop_requested();
    });
    if (work.flushes && work.rest.size == 0 && !stop.stop_requested()) flush(work);
  }

  void commit(Work& work, double seconds) {
    work.inputs.size -= work.rest.size;
    if (work.inputs.size > 0) {
      grain_.observe(work.inputs.size, work.prepared.seconds.value_or(seconds));
      output_bytes_each_ = std::max<std::size_t>(work.outputs.bytes / work.inputs.size, 1);
    }
    this->append_later(std::move(work.points), points_);
    if (!replayable_) this->log_later([this, inputs = work.inputs.size] { inputs_ += inputs; });
    this->output_.push(std::move(work.outputs));
    if (work.error) this->output_.close(work.error);
    if (work.input_ended && work.rest.size == 0) this->output_.close(input_->error);
    input_->put_back(std::move(work.rest));
  }

  Progress save(const Progress& output, StateWriter& state) const override {
    const Progress places = replay_.places(output);
    const Point& point =
        *std::prev(std::ranges::upper_bound(points_, places.oldest(), {}, &Point::place));
    state.section("operator");
    state.number("place", point.place);
    state.number("epoch", point.epoch);
    state.number("unflushed", point.unflushed ? 1 : 0);
    state.number("has_state", point.saved ? 1 : 0);
    state.text("state", point.saved.value_or(""));
    Replay::save(places, state);
    return {.next = point.input};
  }

  void restore(StateReader& state) override {
    state.section("operator");
    Point& point = points_.front();
    point.place = state.number("place");
    point.epoch = state.number("epoch");
    point.unflushed = state.number("unflushed") != 0;
    const bool has_state = state.number("has_state") != 0;
    std::string saved = state.text("state");
    replay_.restore(state);
    StateReader::require(point.place <= replay_.place(0));
    now_ = point;
    last_noted_ = point.place;
    if (has_state) user_->restore(point.saved.emplace(std::move(saved)));
  }

  std::uint64_t trim(std::uint64_t ordinal) override {
    while (points_.size() > 1 && points_[1].place <= replay_.place(ordinal)) points_.pop_front();
    return replayable_ ? points_.front().input : inputs_;
  }

 private:
  bool is_after_flush(const Element<In>& element) const noexcept {
    return !spans_epochs_ && element.identity.epoch != now_.epoch;
  }

  // A flush that is due comes first, since the preparer works ahead of the calls of `process`.
  void prepare(Work& work, const std::stop_token& stop) {
    if (work.inputs.size > 0 && is_after_flush(work.inputs.parts.front().elements.front()))
      flush(work);
    work.prepared = preparer_->prepare(work.inputs, key_, work.most_bytes, stop);
  }

  void flush(Work& work) {
    if (!std::exchange(now_.unflushed, false)) return;
    const Identity parent{.epoch = now_.epoch, .record = std::numeric_limits<std::uint64_t>::max()};
    call(parent, work, [&](Emitter<Out>& out) { user_->flush(out); });
  }

  template <class Action>
  void call(const Identity& parent, Work& work, Action action) {
    Emitter<Out> out(made_, parent);
    try {
      action(out);
    } catch (...) {
      made_.add_failure(parent, std::current_exception());
    }
    for (Element<Out>& element : made_.elements) {
      if (now_.place++ != replay_.place(emitted_)) continue;
      work.outputs.add(std::move(element));
      ++emitted_;
    }
    made_.elements.clear();
    if (!replayable_ || now_.place == last_noted_) return;
    if (std::optional<std::string> saved = user_->save()) {
      work.points.emplace_back(now_).saved = std::move(saved);
      last_noted_ = now_.place;
    }
  }

  StageQueue<In>* input_;
  std::shared_ptr<Operator<In, Out>> user_;
  JobPreparer<In>* preparer_;
  bool spans_epochs_;
  std::uint64_t salt_;
  std::uint64_t key_ = 0;
  bool endless_ = false;
  bool replayable_ = true;
  Replay replay_;
  std::deque<Point> points_;
  std::uint64_t inputs_ = 0;
  std::size_t output_bytes_each_ = 1;
  Grain grain_;

  // Only the running job touches these members.
  EmptyOutputGuard empty_output_;
  Point now_;
  Chunk<Out> made_;
  std::uint64_t emitted_ = 0;
  std::uint64_t last_noted_ = 0;
};

}  // namespace stoker::detail
