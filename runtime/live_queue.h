#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <mutex>
#include <utility>

#include "stoker/runtime/flow.h"
#include "stoker/runtime/stages/live_stage.h"

namespace stoker {

struct LiveQueueOptions {
  std::size_t capacity = 1024;
  /// The pipeline's memory budget limits the queue too.
  std::size_t capacity_bytes = SIZE_MAX;
};

enum class Pushed : std::uint8_t { yes, timed_out, closed };

/// A source that the host's own threads fill: self-play, a simulator, a socket.
///
/// This is a handle, and any thread may use a copy. The data ends at `close`, or when the last copy
/// is destroyed; if an exception destroys it, the end is an error. Every element that was pushed is
/// delivered once, unless the pipeline stops first. Its pipeline has no epochs, and cannot save its
/// position.
///
///     LiveQueue<Game> games({.capacity = 256});
///     auto stream = games.flow().shuffle({.min_after_dequeue = 100}).batch(32).start();
///     std::jthread player([games]() mutable { while (games.push(play())) {} });
///
/// `push` waits for room, so cancel the stream before you join such a thread.
template <class T>
class LiveQueue {
 public:
  explicit LiveQueue(const LiveQueueOptions& options = {}) {
    if (options.capacity == 0) throw ConfigError("a live queue's capacity must be at least 1");
    auto inbox = std::make_shared<detail::Inbox<T>>();
    inbox->capacity = options.capacity;
    inbox->capacity_bytes = options.capacity_bytes;
    inbox_ = inbox;
    closer_ = {inbox.get(), [inbox](void* /*same*/) {
                 inbox->close(std::uncaught_exceptions() == 0
                                  ? nullptr
                                  : std::make_exception_ptr(
                                        Error("the live queue's last handle was destroyed by an "
                                              "exception, before it was closed")));
               }};
  }

  /// The flow of what is pushed. There can be only one, and it is not a handle.
  Flow<T> flow() {
    return Flow<T>(detail::Chain<T>::from(detail::Blueprint::for_live_source(),
                                          std::make_unique<detail::LiveStage<T>>(inbox_)));
  }

  /// Waits for room. Returns false, and leaves `value` as it was, once the queue is closed or its
  /// pipeline has stopped.
  bool push(T&& value) {
    std::unique_lock lock(inbox_->mutex);
    inbox_->room.wait(lock, [this] { return can_go_on(); });
    return add(std::move(value), lock);
  }
  bool push(const T& value) { return push(T(value)); }

  /// Like `push`, but gives up after `timeout`.
  Pushed push_for(T&& value, std::chrono::nanoseconds timeout) {
    std::unique_lock lock(inbox_->mutex);
    const auto deadline = detail::deadline_after(timeout);
    if (!inbox_->room.wait_until(lock, deadline, [this] { return can_go_on(); })) {
      return Pushed::timed_out;
    }
    return add(std::move(value), lock) ? Pushed::yes : Pushed::closed;
  }

  /// Ends the data after what has been pushed.
  void close() { inbox_->close(nullptr); }
  /// Ends it with an error, which the consumer gets after what has been pushed.
  void fail(std::exception_ptr error) {
    inbox_->close(error ? std::move(error)
                        : std::make_exception_ptr(Error("the live queue failed")));
  }

 private:
  bool can_go_on() const noexcept { return inbox_->closed || inbox_->has_room(); }

  bool add(T&& value, std::unique_lock<std::mutex>& lock) {
    if (inbox_->closed) return false;
    const Identity identity{.record = inbox_->pushed++};
    inbox_->bytes += inbox_->elements.emplace_back(identity, std::move(value)).bytes();
    if (inbox_->elements.size() == 1) inbox_->wake_graph(lock);
    return true;
  }

  std::shared_ptr<detail::Inbox<T>> inbox_;
  std::shared_ptr<void> closer_;
};

}  // namespace stoker
