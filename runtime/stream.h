#pragma once

#include <chrono>
#include <cstddef>
#include <iterator>
#include <optional>
#include <string>
#include <utility>

#include "stoker/runtime/stages/next_iterator.h"
#include "stoker/runtime/stages/stream_handle.h"
#include "stoker/runtime/statistics.h"

namespace stoker {

/// The answer to a wait with a time-out. With neither a value nor the end, it means "not yet".
template <class T>
struct Next {
  std::optional<T> value;
  bool ended = false;
};

/// The consuming end of a running pipeline. Any thread may call its methods.
///
/// Destroying it, at any moment, cancels the pipeline and waits for the calls that its stages are
/// in. What it delivered stays valid. In a forked child its methods throw Error.
///
/// Threads do not survive a fork, so once a pipeline has run, a forked child cannot start one
/// either.
template <class T>
class Stream {
 public:
  explicit Stream(detail::StreamHandle handle) noexcept : handle_(std::move(handle)) {}

  /// Waits for the next element, and returns nothing at the end of the data.
  ///
  /// An error is thrown at its place in the order, as the exception that the stage threw, and again
  /// by every later call. After `cancel` this throws Cancelled.
  ///
  /// A caller that keeps coming straight back may run the `compute` stages' functions as it waits.
  std::optional<T> next() { return next_until({}).value; }

  /// Like `next`, but gives up after `timeout`, and then loses nothing.
  Next<T> next_for(std::chrono::nanoseconds timeout) {
    return next_until({.time = detail::deadline_after(timeout), .firm = true});
  }

  /// For a caller that only has to look up now and then, as for a signal. It is as fast as `next`,
  /// since it too may run the stages' functions, and so can be late by a call of one.
  Next<T> next_for_about(std::chrono::nanoseconds timeout) {
    return next_until({.time = detail::deadline_after(timeout)});
  }

  /// The position just after the last element that was delivered, whatever has been prefetched, as
  /// ASCII text for `RunOptions::state`. The pipeline keeps running. It still works after an error
  /// or `cancel`, and throws ConfigError for a live source or an operator that cannot save.
  ///
  /// A consumer that reads ahead can count its last `unread` elements, up to 16, as not delivered.
  /// After a fan-out, any one stream saves the position of all.
  std::string save(std::size_t unread = 0) const { return handle_.save(unread); }

  Statistics statistics() const { return handle_.statistics(); }

  /// Stops the whole pipeline without waiting for it, and wakes the threads that are in `next`.
  void cancel() { handle_.cancel(); }

  using Iterator = detail::NextIterator<Stream, T>;

  /// Takes the next element, so a second loop goes on where the first one stopped.
  Iterator begin() { return {*this}; }
  std::default_sentinel_t end() const noexcept { return {}; }

 private:
  Next<T> next_until(detail::Deadline deadline) {
    const detail::Delivery delivery = handle_.next(deadline);
    Next<T> next{.ended = delivery.ended};
    if (delivery.element.value != nullptr) {
      next.value.emplace(std::move(*static_cast<T*>(delivery.element.value)));
    }
    return next;
  }

  detail::StreamHandle handle_;
};

}  // namespace stoker
