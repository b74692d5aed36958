#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <exception>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "stoker/runtime/scheduler/stage.h"
#include "stoker/runtime/state/shuffle_position_log.h"
#include "stoker/runtime/state/shuffle_window.h"

namespace stoker::detail {

/// Throws ConfigError unless the options leave room for the window. Returns the read-ahead.
std::size_t shuffle_read_ahead(const ShuffleOptions& options);

/// A window that has outgrown the memory budget.
struct FullWindow {
  std::size_t elements = 0;
  std::size_t bytes = 0;
  std::size_t wanted_elements = 0;
  std::size_t budget = 0;
  /// How many chains share the budget, and what the others hold.
  std::size_t budget_shares = 1;
  std::size_t held_by_others = 0;
  std::size_t workers = 1;
};
std::exception_ptr window_too_large(const FullWindow& window);
std::exception_ptr window_not_refilled();

/// Draws each element from a window of the first `min_after_dequeue + 1` to arrive. The rest of the
/// capacity is the queue in front of it, so the capacity cannot change the order.
template <class T>
class ShuffleStage final : public Producer<T> {
 public:
  struct Work {
    Room room;
    std::size_t held_by_others = 0;
    bool input_ended = false;
    std::exception_ptr input_error;
    Chunk<T> outputs;
    std::vector<ShufflePositionLog::EpochStart> starts;
    std::exception_ptr error;
  };

  ShuffleStage(StageQueue<T>& input, const ShuffleOptions& options, std::uint64_t salt)
      : Producer<T>({.name = "shuffle", .urgent = true}),
        input_(&input),
        options_(options),
        salt_(salt) {
    input.fixed_capacity = std::max(input.fixed_capacity, shuffle_read_ahead(options));
  }

  void start(const Settings& settings) override {
    seed_ = options_.seed.value_or(settings.seed);
    budget_ = settings.memory_budget;
    budget_shares_ = settings.budget_shares;
    workers_ = settings.workers;
    replayable_ = settings.replayable;
    make_window();
  }

  bool update() override { return false; }
  bool ready() const override {
    return (input_->size > 0 || input_->closed || !needs_input_) && this->output_.wants_refill();
  }
  std::size_t held_bytes() const override { return held_bytes_; }

  std::unique_ptr<Job> claim() override {
    Work work{this->output_.room(), this->held_by_other_parts};
    if (backlog_.empty()) {
      const std::size_t missing = window_.size_when_full() - window_.items().size();
      Slices<T> taken = input_->take(work.room.elements + missing - 1);
      taken_ += taken.size;
      held_bytes_ += taken.bytes;
      for (Slice<T>& slice : taken.parts) backlog_.push_back(std::move(slice));
    }
    // To drain the window before an error would give an order that no restored run repeats.
    if (input_->exhausted() && replayable_) work.input_error = input_->error;
    work.input_ended = input_->exhausted() && !work.input_error;
    if (work.input_ended)
      this->log_later([this, inputs = taken_] { positions_.end_input(inputs); });
    return make_job(*this, std::move(work));
  }

  void run(Work& work, const std::stop_token& /*stop*/) {
    if (restoring_ && !reload(work)) return;
    work.outputs.elements.reserve(std::min(work.room.elements, taken_ - arrived_ + 16));
    while (!work.room.filled_by(work.outputs)) {
      if (!resent_.empty()) {
        give(std::move(resent_.front()), work);
        resent_.pop_front();
      } else if (refill(work)) {
        window_.draw([&](Element<T>&& drawn) { give(std::move(drawn), work); });
      } else {
        return;
      }
    }
  }

  void commit(Work& work, double /*seconds*/) {
    for (const auto& start : work.starts) this->log_later([this, start] { positions_.add(start); });
    held_bytes_ = window_bytes_;
    for (const Slice<T>& slice : backlog_) held_bytes_ += slice.bytes;
    const bool more_to_give = !restoring_ && (!resent_.empty() || !backlog_.empty());
    needs_input_ = !more_to_give;
    this->output_.push(std::move(work.outputs));
    if (work.error) {
      this->output_.close(work.error);
    } else if (work.input_ended && !more_to_give && window_.items().empty()) {
      this->output_.close(input_->error);
      window_ = {};  // The later parts of a concat need its memory.
    }
  }

  Progress save(const Progress& output, StateWriter& state) const override {
    state.section("shuffle");
    state.setting("seed", seed_);
    state.setting("common_queue_min", options_.min_after_dequeue);
    return positions_.save(output, state);
  }

  void restore(StateReader& state) override {
    state.section("shuffle");
    state.setting("seed", seed_);
    if (options_.min_follows_state) {
      options_.min_after_dequeue = state.number("common_queue_min");
      StateReader::require(options_.min_after_dequeue < SIZE_MAX / 4);
      make_window();
    } else {
      state.setting("common_queue_min", options_.min_after_dequeue);
    }
    positions_.restore(state);
    restoring_ = Restoring{positions_};
  }

  std::uint64_t trim(std::uint64_t ordinal) override { return positions_.trim(ordinal); }

 private:
  struct Restoring {
    ShufflePositionLog saved;
    std::vector<Element<T>> inputs;
  };

  void make_window() {
    const std::uint64_t key =
        Random{seed_, static_cast<std::uint64_t>(Purpose::shuffle), salt_}.next();
    window_ = Window<Element<T>>(options_.min_after_dequeue + 1, key);
    positions_ = ShufflePositionLog(options_.min_after_dequeue + 1, key);
  }

  Element<T>& next_input() { return backlog_.front().elements.front(); }

  // Passes the next input to `keep`, and counts its bytes as the window's.
  template <class Keep>
  void admit(Keep keep) {
    Slice<T>& slice = backlog_.front();
    prefetch<Element<T>>(slice.elements, 24);
    const std::size_t bytes = next_input().bytes();
    window_bytes_ += bytes;
    keep(std::move(next_input()));
    ++arrived_;
    slice.bytes -= std::min(slice.bytes, bytes);
    slice.elements = slice.elements.subspan(1);
    if (slice.elements.empty()) backlog_.pop_front();
  }

  bool fits(std::size_t elements, Work& work) const {
    if (window_bytes_ + work.held_by_others > budget_ && elements > 1) {
      work.error = window_too_large({elements, window_bytes_, window_.size_when_full(), budget_,
                                     budget_shares_, work.held_by_others, workers_});
    }
    return !work.error;
  }

  [[gnu::always_inline]] void give(Element<T>&& element, Work& work) {
    const std::size_t before = work.outputs.bytes;
    work.outputs.add(std::move(element));
    window_bytes_ -= work.outputs.bytes - before;
  }

  // Whether the window is ready for a draw: full, or complete for its epoch.
  bool refill(Work& work) {
    while (!window_.full()) {
      if (backlog_.empty()) {
        work.error = work.input_error;
        return work.input_ended && !window_.items().empty();
      }
      const std::uint64_t epoch = next_input().identity.epoch;
      if (epoch != newest_epoch_) work.starts.push_back({arrived_, newest_epoch_ = epoch});
      if (!window_.admits(epoch)) break;
      admit([&](Element<T>&& input) { window_.add(std::move(input), epoch); });
      if (!fits(window_.items().size(), work)) return false;
    }
    return true;
  }

  // Collects the inputs that the saved window held, and then puts them in their places.
  bool reload(Work& work) {
    const Window<std::uint64_t>& saved = restoring_->saved.window();
    const std::deque<std::uint64_t>& resent = restoring_->saved.resent();
    std::vector<Element<T>>& inputs = restoring_->inputs;
    while (inputs.size() < resent.size() + saved.items().size()) {
      if (backlog_.empty()) {
        work.error = work.input_ended ? window_not_refilled() : work.input_error;
        return false;
      }
      admit([&](Element<T>&& input) { inputs.push_back(std::move(input)); });
      // Elements that are resent pass through here only once, so they do not count as the window's.
      if (resent.empty() && !fits(inputs.size(), work)) return false;
    }
    for (const std::uint64_t input : resent) resent_.push_back(std::move(inputs[input]));
    std::vector<Element<T>> items;
    for (const std::uint64_t input : saved.items()) items.push_back(std::move(inputs[input]));
    newest_epoch_ = saved.epoch();
    window_.resume(std::move(items), saved.epoch(), saved.draws());
    restoring_.reset();
    return true;
  }

  StageQueue<T>* input_;
  ShuffleOptions options_;
  std::uint64_t salt_;
  std::uint64_t seed_ = 0;
  std::size_t budget_ = 0;
  std::size_t budget_shares_ = 1;
  std::size_t workers_ = 1;
  ShufflePositionLog positions_;
  std::size_t held_bytes_ = 0;
  bool replayable_ = true;
  bool needs_input_ = true;

  // Only the running job touches these members.
  std::deque<Slice<T>> backlog_;  // Taken from the input, but not yet in the window.
  std::uint64_t taken_ = 0;
  std::uint64_t arrived_ = 0;
  std::uint64_t newest_epoch_ = 0;
  Window<Element<T>> window_;
  std::size_t window_bytes_ = 0;
  std::deque<Element<T>> resent_;
  std::optional<Restoring> restoring_;
};

}  // namespace stoker::detail
