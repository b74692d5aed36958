#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <exception>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "stoker/runtime/scheduler/graph.h"
#include "stoker/runtime/scheduler/stage.h"
#include "stoker/runtime/stages/prefetch_depth.h"
#include "stoker/runtime/stages/stream_handle.h"

namespace stoker::detail {

/// The last stage. It deals elements to the consumers in turn, but only while one of them asks, and
/// it is the one place that decides what a failure means.
class SinkStage final : public Stage {
 public:
  SinkStage(QueueState& input, std::function<AnyElement()> take, const FanOutOptions& fan_out,
            const RunOptions& options);

  QueueState& queue() override { return queue_; }
  void note_spare(const Spare& spare) override;
  bool update() override;
  bool awaits_host() const override;
  void restore(StateReader& state) override;

  // These take the graph's lock themselves.
  void attach(Graph& graph);
  Delivery next(std::size_t consumer, Deadline deadline);
  void detach(std::size_t consumer);
  std::string save_position(std::size_t unread);
  Statistics statistics();

 private:
  /// This limit ends an endless run whose records are all bad, and too few to pass `max_errors`.
  static constexpr std::uint64_t most_repeats = 4096;

  /// The progress of the input, and the count of skipped records, just after a value.
  struct Position {
    std::uint64_t next = 0;
    std::uint64_t skipped = 0;
  };
  struct Dealt {
    AnyElement element;
    std::uint64_t ordinal = 0;
    Position before;
  };
  struct Consumer {
    std::deque<Dealt> queue;
    std::size_t waiting = 0;
    bool gone = false;
  };

  std::size_t whose_turn() const { return owed_to_.empty() ? turn_ : owed_to_.front(); }
  bool someone_is_asking() const;
  bool held_up() const;
  bool deal();
  void judge(const AnyElement& failure);
  void skip(const AnyElement& failure, const DataError& error);
  void end(std::exception_ptr error);
  bool await(Consumer& consumer, Graph::Lock& lock, Deadline deadline);
  std::optional<Delivery> try_next(Consumer& consumer, Deadline deadline);
  AnyElement hand_over(Consumer& consumer);
  std::uint64_t oldest_needed() const;
  Progress begin_state(std::size_t unread, StateWriter& state) const;
  void report(const std::vector<std::exception_ptr>& skipped) const;

  QueueState* input_;
  std::function<AnyElement()> take_;
  FanOutOptions fan_out_;
  OnError on_error_;
  std::uint64_t max_errors_;
  std::function<void(const DataError&)> on_skip_;
  Graph* graph_ = nullptr;
  QueueState queue_;
  PrefetchDepth depth_;
  std::size_t prefetch_capacity_;
  std::size_t largest_prefetched_ = SIZE_MAX;
  bool is_oversized_ = false;

  std::vector<Consumer> consumers_;
  std::size_t turn_ = 0;
  std::deque<std::uint64_t> owed_to_;  // A restored run deals its first values to these consumers.
  Position dealt_;
  Position settled_;
  std::deque<Position> history_;  // The position before each of the last deliveries.
  std::uint64_t delivered_ = 0;
  std::set<Identity> bad_records_;
  std::uint64_t repeats_in_a_row_ = 0;
  std::vector<std::exception_ptr> unreported_;
  bool ended_ = false;
  std::exception_ptr error_;
};

}  // namespace stoker::detail
