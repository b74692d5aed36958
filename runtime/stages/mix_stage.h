#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <exception>
#include <iterator>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include "stoker/runtime/flow.h"

namespace stoker::detail {

/// An element as a value, so that a stream hands over its failures and identities too.
template <class T>
struct Carried {
  std::size_t size_bytes() const { return element.bytes(); }

  Element<T> element;
};

template <class T>
class CarryStage final : public Producer<Carried<T>> {
 public:
  struct Work {
    Slices<T> inputs;
    Chunk<Carried<T>> outputs;
  };

  explicit CarryStage(StageQueue<T>& input)
      : Producer<Carried<T>>({.name = "carry", .urgent = true}), input_(&input) {}

  bool update() override {
    input_->wanted = this->output_.capacity();
    if (input_->exhausted() && this->running == 0) this->output_.close(input_->error);
    return false;
  }
  bool ready() const override { return input_->size > 0 && this->output_.wants_refill(); }
  std::unique_ptr<Job> claim() override {
    return make_job(*this, Work{input_->take(this->output_.room().elements)});
  }

  static void run(Work& work, const std::stop_token& /*stop*/) {
    work.inputs.consume([&](Element<T>& element) {
      const Identity identity = element.identity;
      work.outputs.add(identity, {std::move(element)});
      return true;
    });
  }
  void commit(Work& work, double /*seconds*/) { this->output_.push(std::move(work.outputs)); }

 private:
  StageQueue<T>* input_;
};

template <class T>
struct MixPart {
  Flow<T> flow;
  double weight = 1;
  /// Added to each of its elements' `Identity::file`.
  std::uint32_t first_file = 0;
};

/// A source that draws each element from one of several flows, by their weights among those that
/// have not ended. It ends with the last of them, or after `length` elements.
///
/// A graph is a chain, so each flow runs as a pipeline of its own on the same threads, and a
/// blocking job waits for it.
/// Every few thousand elements it keeps their states, and restoring replays from there.
template <class T>
class MixStage final : public Producer<T> {
  struct Point {
    std::uint64_t place = 0;
    std::vector<std::string> states;  // Empty ones until the parts have started.
  };

 public:
  struct Work {
    Room room;
    Chunk<T> outputs;
    std::vector<Point> points;
    bool finished = false;
    std::exception_ptr error;
  };

  MixStage(std::vector<MixPart<T>> parts, std::uint64_t length)
      : Producer<T>({.name = "blend", .execution = Execution::blocking}), length_(length) {
    for (MixPart<T>& part : parts) {
      auto carried =
          chain_of(std::move(part.flow)).template then<CarryStage<T>>(Blueprint::Role::one_to_one);
      flows_.push_back(flow_of(std::move(carried)).prefetch(512));
      weights_.push_back(part.weight);
      first_files_.push_back(part.first_file);
    }
    points_.push_back({.states = std::vector<std::string>(parts.size())});
    ended_.resize(parts.size());
  }

  void start(const Settings& settings) override { settings_ = settings; }
  bool update() override { return false; }
  bool ready() const override { return this->output_.wants_refill(); }
  std::size_t held_bytes() const override { return settings_.memory_budget / 2; }

  std::unique_ptr<Job> claim() override { return make_job(*this, Work{this->output_.room()}); }

  void run(Work& work, const std::stop_token& stop) {
    try {
      if (streams_.empty()) {
        start_parts(std::vector<std::string>(flows_.size()));
        keep_point(work);  // So that even an early state knows the parts' data and settings.
      }
      const std::stop_callback on_stop(stop, [this] {
        for (Stream<Carried<T>>& stream : streams_) stream.cancel();
      });
      while (!work.finished && !work.room.filled_by(work.outputs)) work.finished = !draw(work);
    } catch (...) {
      work.error = std::current_exception();
      work.finished = true;
    }
  }

  void commit(Work& work, double /*seconds*/) {
    std::ranges::move(work.points, std::back_inserter(points_));
    this->output_.push(std::move(work.outputs));
    if (work.finished) this->output_.close(work.error);
  }

  Progress save(const Progress& output, StateWriter& state) const override {
    const Progress places = replay_.places(output);
    const Point& point =
        *std::prev(std::ranges::upper_bound(points_, places.oldest(), {}, &Point::place));
    state.section("blend");
    state.setting("data_weights", weights_text());
    state.number("place", point.place);
    for (const std::string& part : point.states) state.text("part", part);
    Replay::save(places, state);
    return {};
  }

  void restore(StateReader& state) override {
    Point& point = points_.front();
    state.section("blend");
    state.setting("data_weights", weights_text());
    place_ = point.place = state.number("place");
    for (std::string& part : point.states) part = state.text("part");
    replay_.restore(state);
    StateReader::require(place_ <= replay_.place(0));
    start_parts(point.states);
  }

  std::uint64_t forget(std::uint64_t ordinal) override {
    while (points_.size() > 1 && points_[1].place <= replay_.place(ordinal)) points_.pop_front();
    return 0;
  }

 private:
  static constexpr std::uint64_t elements_between_points = 4096;

  std::string weights_text() const {
    std::string text;
    for (const double weight : weights_) {
      std::array<char, 32> digits{};
      text.append(text.empty() ? "" : ",")
          .append(digits.data(),
                  std::to_chars(digits.data(), digits.data() + digits.size(), weight).ptr);
    }
    return text;
  }

  Random random_for(std::uint64_t use, std::uint64_t index) const {
    return {settings_.seed, static_cast<std::uint64_t>(Purpose::blend), use, index};
  }

  void start_parts(const std::vector<std::string>& states) {
    for (std::size_t i = 0; i < flows_.size(); ++i) {
      streams_.push_back(std::move(flows_[i]).start(
          {.seed = random_for(0, i).next(),
           .state = states[i],
           .threads = settings_.threads,
           .executor = settings_.executor,
           .memory_budget = std::max<std::size_t>(held_bytes() / flows_.size(), 1)}));
    }
  }

  // Each flow draws a waiting time, and the shortest wins. So the choice among the others is the
  // same whether or not a flow is known to have ended, which a restored run has yet to learn.
  std::optional<std::size_t> choose() const {
    Random random = random_for(1, place_);
    std::optional<std::size_t> chosen;
    double shortest = 0;
    for (std::size_t i = 0; i < weights_.size(); ++i) {
      const double wait = -std::log1p(-random.uniform()) / weights_[i];
      if (ended_[i] || (chosen && wait >= shortest)) continue;
      chosen = i;
      shortest = wait;
    }
    return chosen;
  }

  // False at the end.
  bool draw(Work& work) {
    const std::optional<std::size_t> part = choose();
    if (!part || place_ >= length_) return false;
    std::optional<Carried<T>> next = streams_[*part].next();
    ended_[*part] = !next;
    if (!next) return true;
    if (place_++ == replay_.place(emitted_)) {
      next->element.identity.source = static_cast<std::uint32_t>(*part);
      next->element.identity.file += first_files_[*part];
      work.outputs.add(std::move(next->element));
      ++emitted_;
    }
    if (place_ % elements_between_points == 0) keep_point(work);
    return true;
  }

  void keep_point(Work& work) const {
    if (!settings_.replayable) return;
    Point point{place_};
    for (const Stream<Carried<T>>& stream : streams_) point.states.push_back(stream.save());
    work.points.push_back(std::move(point));
  }

  std::vector<Flow<Carried<T>>> flows_;
  std::vector<double> weights_;
  std::vector<std::uint32_t> first_files_;
  std::uint64_t length_;
  Settings settings_;
  Replay replay_;
  std::deque<Point> points_;

  // The job's.
  std::vector<Stream<Carried<T>>> streams_;
  std::vector<bool> ended_;
  std::uint64_t place_ = 0;
  std::uint64_t emitted_ = 0;
};

/// `never_ends` says whether `length` and one of the flows are endless.
template <class T>
Flow<T> blend(std::vector<MixPart<T>> parts, std::uint64_t length, bool never_ends) {
  Blueprint blueprint =
      Blueprint::for_source({.num_epochs = never_ends ? endless : 1}, /*indexed=*/false);
  for (MixPart<T>& part : parts) {
    Chain<T> chain = chain_of(std::move(part.flow));
    if (!chain.blueprint().can_save()) blueprint.give_up_saving();
    part.flow = flow_of(std::move(chain));
  }
  return Flow<T>(Chain<T>::from(std::move(blueprint),
                                std::make_unique<MixStage<T>>(std::move(parts), length)));
}

}  // namespace stoker::detail
