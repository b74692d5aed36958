#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <exception>
#include <functional>
#include <iterator>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "stoker/runtime/scheduler/stage.h"
#include "stoker/runtime/stages/held_limit.h"

namespace stoker::detail {

struct BucketRules {
  /// Ascending. A length belongs to the first bucket whose boundary is above it, or to one more.
  std::vector<std::int64_t> boundaries;
  /// How many elements leave a bucket together.
  std::size_t group = 1;
  /// False where the epochs of several sources run side by side.
  bool drains_each_epoch = true;
};

/// Reorders elements so that each `group` of them, counted from the first, is of one bucket.
///
/// At an epoch's end the buckets are emptied in order, and the next epoch's first elements fill up
/// the last of those groups. A failure that will be skipped takes a place in the first bucket, and
/// any other leaves at once.
///
/// Between two groups, the buckets follow from the inputs that they hold. So it saves those as
/// pending, and a restored stage sorts them in again. The input's end counts as such a point too,
/// for a restored run that is given more epochs.
template <class T>
class BucketStage final : public Producer<T> {
  struct Held {
    std::uint64_t ordinal = 0;
    Element<T> element;
  };
  struct Point {
    std::uint64_t place = 0;
    Progress input;
    std::uint64_t drains_after = 0;  // So many inputs were the last that there were, or 0.
  };

 public:
  using Length = std::function<std::int64_t(const T&, const Identity&)>;

  struct Work {
    Slices<T> inputs;
    bool input_ended = false;
    bool drains = false;
    Chunk<T> outputs;
    std::vector<Point> points;
  };

  BucketStage(StageQueue<T>& input, BucketRules rules, Length length)
      : Producer<T>({.name = "bucket"}),
        input_(&input),
        rules_(std::move(rules)),
        length_(std::move(length)),
        points_(1),
        buckets_(rules_.boundaries.size() + 1) {}

  void start(const Settings& settings) override {
    replayable_ = settings.replayable;
    skips_ = settings.skips;
    held_limit_ = HeldLimit(settings);
  }

  bool update() override {
    input_->wanted = 2 * grain_.size();
    return false;
  }
  bool ready() const override {
    return (input_->size > 0 || input_->closed) && this->output_.has_room();
  }
  std::size_t held_bytes() const override { return committed_bytes_; }

  std::unique_ptr<Job> claim() override {
    Work work{input_->take(grain_.size())};
    work.input_ended = input_->exhausted();
    // What is drained before an error is nothing that a restored run repeats.
    work.drains = work.input_ended && !(input_->error && replayable_);
    return make_job(*this, std::move(work));
  }

  void run(Work& work, const std::stop_token& /*stop*/) {
    work.inputs.consume([&](Element<T>& element) {
      take(std::move(element), work);
      return true;
    });
    if (work.drains) finish(work);
  }

  void commit(Work& work, double seconds) {
    if (work.inputs.size > 0) grain_.observe(work.inputs.size, seconds);
    committed_bytes_ = bytes_;
    this->append_later(std::move(work.points), points_);
    this->output_.push(std::move(work.outputs));
    if (work.input_ended) this->output_.close(input_->error);
    if (held_limit_.is_passed_by(bytes_)) refuse();
  }

  Progress save(const Progress& output, StateWriter& state) const override {
    const Progress places = replay_.places(output);
    const Point& point =
        *std::prev(std::ranges::upper_bound(points_, places.oldest(), {}, &Point::place));
    state.section("bucket");
    state.setting("bucket_boundaries", boundaries_text());
    state.setting("global_batch", rules_.group);
    state.number("place", point.place);
    state.number("drains_after", point.drains_after);
    Replay::save(places, state);
    return point.input;
  }

  void restore(StateReader& state) override {
    state.section("bucket");
    state.setting("bucket_boundaries", boundaries_text());
    state.setting("global_batch", rules_.group);
    origin_ = place_ = points_.front().place = state.number("place");
    drains_after_ = points_.front().drains_after = state.number("drains_after");
    replay_.restore(state);
    StateReader::require(place_ <= replay_.place(0));
  }

  std::uint64_t trim(std::uint64_t ordinal) override {
    while (points_.size() > 1 && points_[1].place <= replay_.place(ordinal)) points_.pop_front();
    return points_.front().input.oldest();
  }

 private:
  std::string boundaries_text() const {
    std::string text;
    for (const std::int64_t boundary : rules_.boundaries) {
      text += (text.empty() ? "" : ",") + std::to_string(boundary);
    }
    return text;
  }

  void refuse() {
    std::size_t elements = 0;
    for (const std::vector<Held>& bucket : buckets_) elements += bucket.size();
    this->output_.close(
        held_limit_.error({"the buckets", elements, bytes_, buckets_.size() * rules_.group,
                           "use fewer bucket_boundaries or a smaller batch"}));
  }

  void take(Element<T> element, Work& work) {
    const std::uint64_t before = place_;
    if (std::exchange(epoch_, element.identity.epoch) != epoch_ && rules_.drains_each_epoch)
      drain(work);
    const std::uint64_t ordinal = inputs_++;
    const bool fills_group = !between_groups();
    std::vector<Held>& bucket = buckets_[bucket_of(element)];
    if (fills_group || ends_run(element)) {
      emit(std::move(element), work);
    } else {
      bytes_ += element.bytes();
      bucket.push_back({ordinal, std::move(element)});
      if (bucket.size() == rules_.group) empty(bucket, work);
    }
    if (inputs_ == drains_after_) drain(work);
    if (place_ != before && between_groups()) work.points.push_back(now());
  }

  void finish(Work& work) {
    if (Point last = now(); between_groups() && !last.input.pending.empty()) {
      last.drains_after = last.input.pending.size();
      work.points.push_back(std::move(last));
    }
    drain(work);
    work.points.push_back(now());
  }

  bool between_groups() const noexcept { return (place_ - origin_) % rules_.group == 0; }

  bool ends_run(Element<T>& element) const {
    if (element.value() != nullptr) return false;
    try {
      std::rethrow_exception(element.error());
    } catch (const DataError&) {
      return !skips_;
    } catch (...) {
      return true;
    }
  }

  std::size_t bucket_of(Element<T>& element) const {
    if (element.value() == nullptr) return 0;
    try {
      const std::int64_t length = length_(*element.value(), element.identity);
      return std::ranges::upper_bound(rules_.boundaries, length) - rules_.boundaries.begin();
    } catch (...) {
      element = {element.identity, Failure{std::current_exception()}};
      return 0;
    }
  }

  void drain(Work& work) {
    for (std::vector<Held>& bucket : buckets_) empty(bucket, work);
  }

  void empty(std::vector<Held>& bucket, Work& work) {
    for (Held& held : bucket) {
      bytes_ -= held.element.bytes();
      emit(std::move(held.element), work);
    }
    bucket.clear();
  }

  void emit(Element<T> element, Work& work) {
    if (place_++ != replay_.place(emitted_)) return;
    work.outputs.add(std::move(element));
    ++emitted_;
  }

  Point now() const {
    Point point{place_, {.next = inputs_}};
    for (const std::vector<Held>& bucket : buckets_) {
      for (const Held& held : bucket) point.input.pending.push_back(held.ordinal);
    }
    std::ranges::sort(point.input.pending);
    return point;
  }

  StageQueue<T>* input_;
  BucketRules rules_;
  Length length_;
  bool replayable_ = true;
  bool skips_ = false;
  std::uint64_t origin_ = 0;  // A place at which a group begins.
  std::uint64_t drains_after_ = 0;
  Replay replay_;
  std::deque<Point> points_;
  std::size_t committed_bytes_ = 0;
  HeldLimit held_limit_;
  Grain grain_;

  // The job's.
  std::vector<std::vector<Held>> buckets_;
  std::size_t bytes_ = 0;
  std::uint64_t inputs_ = 0;
  std::uint64_t place_ = 0;
  std::uint64_t emitted_ = 0;
  std::uint64_t epoch_ = 0;
};

}  // namespace stoker::detail
