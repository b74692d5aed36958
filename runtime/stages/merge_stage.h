#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "stoker/runtime/scheduler/stage.h"
#include "stoker/runtime/stages/blueprint.h"
#include "stoker/runtime/stages/held_elements.h"
#include "stoker/runtime/stages/merge_order.h"

namespace stoker::detail {

/// A mix or a concat: it takes each element from the part that its MergeOrder chooses.
///
/// It holds some elements of every part, and a job goes on until it chooses a part that has none
/// left. Under the lock it touches only the parts that have run out, and never all of them.
template <class T>
class MergeStage final : public Producer<T> {
 public:
  struct Work {
    Room room;
    Chunk<T> outputs;
    std::vector<std::uint32_t> used;  // The part of each element, whether put out or dropped.
    std::vector<std::size_t> emptied;
    std::optional<std::size_t> awaited;
    bool finished = false;
    std::exception_ptr error;
  };

  MergeStage(const std::vector<StageQueue<T>*>& inputs, const std::vector<PartLayout>& layouts,
             MergeRules rules)
      : Producer<T>({.name = rules.weights.empty() ? "concat" : "mix", .urgent = true}),
        order_(std::move(rules), inputs.size()) {
    parts_.reserve(inputs.size());
    for (StageQueue<T>* input : inputs)
      parts_.push_back({HeldElements<T>(*input), layouts[parts_.size()]});
  }

  void connect(const std::vector<Upstream*>& inputs) override { order_.connect(inputs); }
  void start(const Settings& settings) override { order_.set_seed(settings.seed); }

  void input_changed(std::size_t input) override {
    Part& part = parts_[input];
    const QueueState& queue = part.elements.queue();
    if (!part.is_starved || (queue.size == 0 && !queue.closed)) return;
    part.is_starved = false;
    to_refill_.push_back(input);
  }

  bool update() override { return false; }
  bool ready() const override {
    return !(awaited_ && parts_[*awaited_].is_starved) && this->output_.wants_refill();
  }
  std::size_t reserved_bytes() const override { return held_bytes_; }

  std::unique_ptr<Job> claim() override {
    const auto capacity =
        static_cast<double>(std::min<std::size_t>(this->output_.capacity(), 8192));
    for (const std::size_t index : to_refill_) {
      Part& part = parts_[index];
      part.bytes =
          part.elements.refill(SIZE_MAX, static_cast<std::size_t>(capacity * part.layout.fraction));
      part.holds_last = part.elements.queue().closed;
      part.error = part.elements.queue().error;
      held_bytes_ += part.bytes;
      order_.part(index).wake();
    }
    to_refill_.clear();
    return make_job(*this, Work{this->output_.room()});
  }

  void run(Work& work, const std::stop_token& /*stop*/) {
    while (!work.finished && !work.awaited && !work.room.filled_by(work.outputs)) {
      if (const std::optional<std::size_t> chosen = order_.choose()) {
        take_from(*chosen, work);
      } else {
        work.finished = true;
      }
    }
  }

  void commit(Work& work, double /*seconds*/) {
    this->log_later([this, used = std::move(work.used)] { order_.log(used); });
    order_.wake_next_parts();
    for (const std::size_t index : work.emptied) {
      held_bytes_ -= std::exchange(parts_[index].bytes, 0);
      parts_[index].is_starved = true;
      input_changed(index);
    }
    awaited_ = work.awaited;
    if (awaited_ && parts_[*awaited_].is_starved) order_.part(*awaited_).hurry();
    this->output_.push(std::move(work.outputs));
    if (work.finished) this->output_.close(work.error);
  }

  Progress save(const Progress& output, StateWriter& state) const override {
    order_.save(output, state);
    return {};
  }
  void restore(StateReader& state) override { order_.restore(state); }
  std::optional<std::uint64_t> epoch_of_other(const StateReader& state) override {
    return order_.epoch_of_other(state);
  }
  void restart(std::uint64_t epoch, const StateReader* state) override {
    order_.restart(epoch, state);
  }
  std::uint64_t trim(std::uint64_t ordinal) override {
    order_.trim(ordinal);
    return 0;
  }

 private:
  struct Part {
    HeldElements<T> elements;
    PartLayout layout;
    // `claim` sets these two for the job.
    bool holds_last = false;
    std::exception_ptr error;
    // The lock guards these two. A starved part holds nothing, and its queue has nothing new.
    bool is_starved = true;
    std::size_t bytes = 0;
  };

  void take_from(std::size_t index, Work& work) {
    Part& part = parts_[index];
    if (!part.elements.empty()) {
      Element<T> element = part.elements.pop();
      part.layout.relabel(element.identity);
      if (order_.fill()) work.outputs.add(std::move(element));
      work.used.push_back(static_cast<std::uint32_t>(index));
      if (part.elements.empty()) work.emptied.push_back(index);
    } else if (!part.holds_last) {
      work.awaited = index;
    } else if (part.error) {
      work.error = part.error;
      work.finished = true;
    } else {
      order_.end(index);
    }
  }

  MergeOrder order_;
  std::vector<Part> parts_;
  std::vector<std::size_t> to_refill_;
  std::optional<std::size_t> awaited_;
  std::size_t held_bytes_ = 0;
};

}  // namespace stoker::detail
