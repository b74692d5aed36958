#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <exception>
#include <memory>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include "stoker/runtime/error.h"
#include "stoker/runtime/queues/detail/core.h"
#include "stoker/runtime/queues/options.h"
#include "stoker/runtime/queues/results.h"

namespace stoker {

/// Says that a producer is still at work. When the last copy of a queue's token is gone, the queue
/// closes as by `close`, but without waiting. A copy may end on any thread, and after the queue.
class ProducerToken {
 public:
  /// A token of no queue.
  ProducerToken() = default;

  /// Gives up this copy early.
  void reset() noexcept { producers_.reset(); }

 private:
  template <class T>
  friend class Queue;
  explicit ProducerToken(std::shared_ptr<void> producers) : producers_(std::move(producers)) {}

  std::shared_ptr<void> producers_;
};

/// What FifoQueue, RandomShuffleQueue and PriorityQueue can do. They differ in which element
/// leaves.
///
/// Any number of threads may call any method at once. The queue must outlive their calls, and owns
/// the elements that it holds. Waiting enqueues form one line and waiting dequeues another; only
/// the head of a line advances, so a large batch holds up the calls behind it.
///
/// No element is ever lost: one that is refused stays with the caller, and a dequeue that does not
/// succeed returns what it had collected, even if the queue is then above its limits for a while.
///
/// A FIFO queue puts such elements back at its front, in order. A producer that fails should call
/// `close_with_error`, because a token alone would make the failure look like the end of the data.
/// examples/queues.cpp is a whole program.
///
/// The queues follow those of TensorFlow 1, with these differences:
///
/// - A cancelled batch does not lose what it had collected.
/// - The end of the data is a status and not an `OutOfRange` error, and consumers get a producer's
///   real error.
/// - Limits count bytes as well as elements.
/// - Equal priorities leave in their order of arrival, and a priority batch above the capacity is
///   refused, where TensorFlow's waits for ever.
/// - Padding takes any rank, and returns the true shapes.
/// - A seed of 0 is a seed like any other.
template <class T>
class Queue {
  static_assert(std::is_nothrow_move_constructible_v<T> && std::is_nothrow_move_assignable_v<T>,
                "a move that throws could lose an element: queue a std::unique_ptr to this type");

 public:
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;
  virtual ~Queue() = default;

  /// Waits for room. `element` is moved from only on success.
  Enqueued enqueue(T&& element, const QueueWait& wait = {}) {
    return enqueue_many({std::addressof(element), 1}, wait);
  }
  Enqueued enqueue(const T& element, const QueueWait& wait = {})
    requires std::copy_constructible<T>
  {
    return enqueue(T(element), wait);
  }

  /// Moves the elements in as room appears, with no other enqueue's between them. There may be more
  /// than the capacity. Those that were taken stay in the queue however the call ends. With none it
  /// succeeds at once, even on a closed queue.
  Enqueued enqueue_many(std::span<T> elements, const QueueWait& wait = {}) {
    return core_->enqueue(elements, wait);
  }

  /// Waits for one element. The status is `closed` when the queue is closed and empty.
  Dequeued<T> dequeue(const QueueWait& wait = {}) { return core_->dequeue(wait); }

  /// Waits for exactly `count` elements, and collects them as they arrive, so there may be more
  /// than the capacity. When a closed queue has fewer, the status is `closed` and they stay
  /// available. A count of 0 succeeds at once.
  Dequeued<std::vector<T>> dequeue_many(std::size_t count, const QueueWait& wait = {}) {
    return core_->dequeue_batch(count, count, wait);
  }

  /// Like `dequeue_many`, but a closed queue gives its last elements as a short batch. On an open
  /// queue it does not return early, nor does a time-out give a short batch.
  Dequeued<std::vector<T>> dequeue_up_to(std::size_t count, const QueueWait& wait = {}) {
    return core_->dequeue_batch(count, std::min<std::size_t>(count, 1), wait);
  }

  /// Refuses new enqueues, and waits for those already waiting; only then do consumers see a closed
  /// queue. Giving up that wait does not undo the close. Returns `closed` if it was closed before.
  QueueStatus close(const QueueWait& wait = {}) { return core_->close(wait); }

  /// Closes at once, and ends waiting enqueues with the status `closed`. Stored elements stay
  /// available. Repeating it is harmless.
  void close_and_cancel_enqueues() { core_->abort(nullptr); }

  /// Like `close_and_cancel_enqueues`, but every dequeue that would have ended with `closed` throws
  /// `error`, so consumers get the stored elements first. Of several errors the first is kept.
  void close_with_error(const std::exception_ptr& error) {
    if (!error) throw ConfigError("close_with_error needs an error, and was given a null one");
    core_->abort(error);
  }

  /// A copy of the queue's token. Keep one until every producer has been given its own.
  [[nodiscard]] ProducerToken producer() {
    return ProducerToken(detail::QueueCore<T>::producers(core_));
  }

  /// Whether consumers see a closed queue. It never reopens.
  bool is_closed() const { return core_->is_closed(); }
  /// The elements stored. Those that a waiting batch has collected no longer count.
  std::size_t size() const { return fill().size; }
  QueueFill fill() const { return core_->fill(); }

 protected:
  Queue(const detail::QueueRules& rules, std::unique_ptr<detail::QueueStore<T>> store)
      : core_(std::make_shared<detail::QueueCore<T>>(rules, std::move(store))) {}

 private:
  std::shared_ptr<detail::QueueCore<T>> core_;
};

}  // namespace stoker
