#include "stoker/runtime/stages/sink_stage.h"

#include <algorithm>
#include <map>
#include <utility>

#include "stoker/runtime/state/consumer_state.h"

namespace stoker::detail {

SinkStage::SinkStage(QueueState& input, std::function<AnyElement()> take,
                     const FanOutOptions& fan_out, const RunOptions& options)
    : Stage({.name = "consumer", .weight = 0}),
      input_(&input),
      take_(std::move(take)),
      fan_out_(fan_out),
      on_error_(options.on_error),
      max_errors_(options.max_errors),
      on_skip_(options.on_skip),
      prefetch_capacity_(input.fixed_capacity),
      consumers_(fan_out.consumers) {
  input.wanted = input.on_demand ? 0 : 2;
}

// An element that is far beyond what the budget has left, once the windows are full, is made only
// once the consumer asks for it, and has perhaps let go of the last.
void SinkStage::note_spare(const Spare& spare) {
  constexpr std::size_t tolerance = std::size_t{16} << 20U;
  largest_prefetched_ = std::min(largest_prefetched_, spare.for_queues + tolerance);
}

void SinkStage::attach(Graph& graph) {
  const Graph::Lock lock = graph.lock();
  graph_ = &graph;
}

bool SinkStage::someone_is_asking() const {
  return std::ranges::any_of(consumers_, [](const Consumer& consumer) {
    return consumer.waiting > consumer.queue.size();
  });
}

bool SinkStage::held_up() const {
  const Consumer& consumer = consumers_[whose_turn()];
  return consumer.queue.size() >= std::max(fan_out_.capacity, consumer.waiting);
}

bool SinkStage::awaits_host() const {
  return held_up();
}

bool SinkStage::update() {
  if (input_->size > 0 && !input_->on_demand) {
    is_oversized_ = input_->bytes / input_->size > largest_prefetched_;
    input_->fixed_capacity = is_oversized_ ? 0 : prefetch_capacity_;
  }
  bool changed = false;
  while (!ended_ && someone_is_asking() && deal()) changed = true;
  if (is_oversized_) {
    // The wish outlasts the call, for a consumer that only polls.
    if (changed) input_->wanted = 0;
    if (someone_is_asking()) changed |= std::exchange(input_->wanted, 1) == 0;
  } else if (input_->on_demand) {
    const std::size_t wanted = !ended_ && someone_is_asking() ? 1 : 0;
    changed |= std::exchange(input_->wanted, wanted) < wanted;
  } else if (input_->size > 0) {
    // With no prefetch set, a few large elements are kept ready, or many small ones.
    constexpr std::size_t ready_bytes = std::size_t{64} << 10U;
    input_->wanted = std::clamp<std::size_t>(ready_bytes * input_->size / (input_->bytes + 1),
                                             depth_.size(), 1024);
  }
  depth_.observe(*input_, /*asking=*/someone_is_asking());
  return changed;
}

bool SinkStage::deal() {
  if (input_->size == 0) {
    if (input_->closed) end(input_->error);
    return false;
  }
  Consumer& consumer = consumers_[whose_turn()];
  if (held_up()) {
    if (consumer.gone) {
      end(std::make_exception_ptr(Error("consumer " + std::to_string(whose_turn()) +
                                        " was destroyed before the end, and its queue is full")));
    }
    return false;
  }
  AnyElement element = take_();
  const std::uint64_t ordinal = dealt_.next++;
  if (element.value == nullptr) {
    judge(element);
    return true;
  }
  repeats_in_a_row_ = 0;
  consumer.queue.push_back({std::move(element), ordinal, std::exchange(settled_, dealt_)});
  if (owed_to_.empty()) {
    turn_ = (turn_ + 1) % consumers_.size();
  } else {
    owed_to_.pop_front();
  }
  graph_->wake_consumers();
  return true;
}

void SinkStage::judge(const AnyElement& failure) {
  try {
    std::rethrow_exception(failure.error);
  } catch (const DataError& error) {
    if (on_error_ == OnError::skip) {
      skip(failure, error);
    } else {
      end(failure.error);
    }
  } catch (...) {
    end(failure.error);
  }
}

// The limit is on records, so that a long run is not ended by meeting one of them every epoch.
void SinkStage::skip(const AnyElement& failure, const DataError& error) {
  Identity record = failure.identity;
  record.epoch = 0;
  if (record.part >= Identity::drawn) record.part = 0;
  const bool is_new = bad_records_.insert(record).second;
  repeats_in_a_row_ = is_new ? 0 : repeats_in_a_row_ + 1;
  std::string problem;
  if (bad_records_.size() > max_errors_) {
    problem = "more records are bad than max_errors=" + std::to_string(max_errors_) + " allows";
  } else if (repeats_in_a_row_ > std::max<std::uint64_t>(most_repeats, 2 * bad_records_.size())) {
    problem = "the same bad records keep coming, with nothing to deliver between them";
  } else {
    ++dealt_.skipped;
    if (is_new && on_skip_) unreported_.push_back(failure.error);
    return;
  }
  end(std::make_exception_ptr(Error(problem + ". The last is " + error.what())));
}

void SinkStage::end(std::exception_ptr error) {
  ended_ = true;
  error_ = std::move(error);
  if (!error_) settled_ = dealt_;
  graph_->wake_consumers();
}

// Returns false if the deadline came first.
bool SinkStage::await(Consumer& consumer, Graph::Lock& lock, Deadline deadline) {
  const auto served = [&] { return ended_ || !consumer.queue.empty(); };
  // A job would make it miss its deadline, or hold up the next step of the replicas.
  const bool may_work = !deadline.firm && consumers_.size() == 1 && !input_->on_demand;
  while (true) {
    const std::uint64_t dealt_before = dealt_.next;
    const bool was_held_up = held_up();
    const auto until = std::min(deadline.time, deadline_after(fan_out_.patience));
    if (graph_->wait(lock, until, may_work, served)) return true;
    if (until == deadline.time) return false;
    if (was_held_up && held_up() && dealt_.next == dealt_before) {
      throw Error("the queue of consumer " + std::to_string(whose_turn()) +
                  " is full and holds up the others: it has stopped taking its elements");
    }
  }
}

AnyElement SinkStage::hand_over(Consumer& consumer) {
  Dealt dealt = std::move(consumer.queue.front());
  consumer.queue.pop_front();
  ++delivered_;
  history_.push_back(dealt.before);
  if (history_.size() > most_unread) history_.pop_front();
  return std::move(dealt.element);
}

// The oldest element that a saved position may need, once one has been handed over.
std::uint64_t SinkStage::oldest_needed() const {
  std::uint64_t oldest = consumers_.size() == 1 ? history_.front().next : settled_.next;
  for (const Consumer& other : consumers_) {
    if (!other.queue.empty()) oldest = std::min(oldest, other.queue.front().ordinal);
  }
  return oldest;
}

Delivery SinkStage::next(std::size_t consumer, Deadline deadline) {
  while (true) {
    if (std::optional<Delivery> delivery = try_next(consumers_[consumer], deadline))
      return std::move(*delivery);
  }
}

// Gives nothing if it had skips to report first: the report may throw, and must lose no element.
std::optional<Delivery> SinkStage::try_next(Consumer& consumer, Deadline deadline) {
  std::optional<Delivery> delivery(std::in_place);
  std::exception_ptr error;
  Graph::Lock lock = graph_->lock();
  ++consumer.waiting;
  try {
    const bool served = ended_ || await(consumer, lock, deadline);
    if (served && !unreported_.empty()) {
      delivery.reset();
    } else if (served && consumer.queue.empty()) {
      delivery->ended = true;
      error = error_;
    } else if (served) {
      delivery->element = hand_over(consumer);
    }
  } catch (...) {
    error = std::current_exception();
    if (!ended_) end(error);
  }
  --consumer.waiting;
  const std::vector<std::exception_ptr> skipped = std::exchange(unreported_, {});
  if (delivery && delivery->element.value != nullptr) {
    graph_->advance_and_trim(std::move(lock), oldest_needed());
  } else {
    graph_->advance(std::move(lock));
  }
  // Nothing follows an error, so the stages stop, and a live source's threads are let go.
  if (error) graph_->cancel();
  report(skipped);
  if (error) std::rethrow_exception(error);
  return delivery;
}

void SinkStage::report(const std::vector<std::exception_ptr>& skipped) const {
  for (const std::exception_ptr& failure : skipped) {
    try {
      std::rethrow_exception(failure);
    } catch (const DataError& error) {
      on_skip_(error);
    }
  }
}

void SinkStage::detach(std::size_t consumer) {
  Graph::Lock lock = graph_->lock();
  consumers_[consumer].gone = true;
  graph_->advance(std::move(lock));
}

std::string SinkStage::save_position(std::size_t unread) {
  return graph_->save([&](StateWriter& state) { return begin_state(unread, state); });
}

Progress SinkStage::begin_state(std::size_t unread, StateWriter& state) const {
  if (unread > (consumers_.size() == 1 ? history_.size() : 0)) {
    throw ConfigError("cannot save the position of " + std::to_string(unread) +
                      " elements ago. A single consumer can go back over the last " +
                      std::to_string(most_unread) + " that it was given.");
  }
  Position position = settled_;
  std::map<std::uint64_t, std::uint64_t> owed;  // Consumers by ordinal.
  if (unread > 0) {
    position = history_[history_.size() - unread];
  } else if (consumers_.size() == 1 && !consumers_[0].queue.empty()) {
    position = consumers_[0].queue.front().before;
  } else {
    for (std::size_t i = 0; i < consumers_.size(); ++i) {
      for (const Dealt& dealt : consumers_[i].queue) owed[dealt.ordinal] = i;
    }
  }
  Progress progress{.next = position.next};
  std::vector<std::uint64_t> owed_to;
  for (const auto& [ordinal, consumer] : owed) {
    progress.pending.push_back(ordinal);
    owed_to.push_back(consumer);
  }
  owed_to.insert(owed_to.end(), owed_to_.begin(), owed_to_.end());

  ConsumerState{position.skipped, consumers_.size(), turn_, std::move(owed_to)}.save(state);
  return progress;
}

void SinkStage::restore(StateReader& state) {
  ConsumerState saved;
  saved.restore(state);
  settled_.skipped = dealt_.skipped = saved.skipped;
  if (saved.count != consumers_.size()) return;  // What is owed is dealt afresh.
  turn_ = saved.turn;
  owed_to_.assign(saved.owed_to.begin(), saved.owed_to.end());
}

Statistics SinkStage::statistics() {
  const Graph::Lock lock = graph_->lock();
  Statistics result = graph_->statistics();
  result.stages.pop_back();  // This stage has neither work nor a queue to show.
  result.delivered = delivered_;
  result.skipped = dealt_.skipped;
  return result;
}

}  // namespace stoker::detail
