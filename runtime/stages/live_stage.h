#pragma once

#include <algorithm>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <utility>

#include "stoker/runtime/scheduler/stage.h"

namespace stoker::detail {

/// Where the host's threads leave elements for a LiveStage.
///
/// Invariant: the graph's lock is taken before this mutex, never after, so `wake` is called with
/// the mutex released. The stage empties the inbox whenever it has room, so only an element that
/// finds the inbox empty needs to wake it.
template <class T>
struct Inbox {
  bool has_room() const noexcept {
    return elements.empty() ||
           (elements.size() < capacity && bytes < std::min(capacity_bytes, granted_bytes));
  }

  void close(std::exception_ptr cause) {
    std::unique_lock lock(mutex);
    if (std::exchange(closed, true)) return;
    error = std::move(cause);
    room.notify_all();
    wake_graph(lock);
  }

  void wake_graph(std::unique_lock<std::mutex>& lock) {
    const std::function<void()> call = wake;
    lock.unlock();
    if (call) call();
  }

  std::mutex mutex;
  std::condition_variable room;
  std::deque<Element<T>> elements;
  std::size_t bytes = 0;
  std::uint64_t pushed = 0;
  std::size_t capacity = 1;
  std::size_t capacity_bytes = SIZE_MAX;
  std::size_t granted_bytes = SIZE_MAX;
  bool has_stage = false;
  bool closed = false;
  std::exception_ptr error;
  std::function<void()> wake;
};

/// Brings an inbox's elements into the graph. It needs no job.
template <class T>
class LiveStage final : public Producer<T> {
 public:
  explicit LiveStage(std::shared_ptr<Inbox<T>> inbox)
      : Producer<T>({.name = "live", .weight = 2}), inbox_(std::move(inbox)) {
    const std::scoped_lock lock(inbox_->mutex);
    if (std::exchange(inbox_->has_stage, true))
      throw ConfigError("a live queue feeds only one flow");
  }
  LiveStage(const LiveStage&) = delete;
  LiveStage& operator=(const LiveStage&) = delete;
  ~LiveStage() override { abandon(); }

  void start(const Settings& settings) override {
    const std::scoped_lock lock(inbox_->mutex);
    inbox_->wake = settings.wake;
  }

  bool update() override {
    StageQueue<T>& output = this->output_;
    const std::scoped_lock lock(inbox_->mutex);
    inbox_->granted_bytes = output.byte_limit;
    if (output.has_room() && !inbox_->elements.empty()) {
      Chunk<T> chunk;
      for (const Room room = output.room(); !inbox_->elements.empty() && !room.filled_by(chunk);) {
        chunk.add(std::move(inbox_->elements.front()));
        inbox_->elements.pop_front();
      }
      inbox_->bytes -= chunk.bytes;
      output.push(std::move(chunk));
      inbox_->room.notify_all();
    }
    if (inbox_->closed && inbox_->elements.empty()) output.close(inbox_->error);
    inbox_bytes_ = inbox_->bytes;
    return false;
  }

  bool awaits_host() const override { return !this->output_.closed; }
  void cancel() override { abandon(); }
  std::size_t reserved_bytes() const override { return inbox_bytes_; }
  void grant(std::size_t bytes) override { this->output_.byte_limit = bytes / 2; }

 private:
  void abandon() noexcept {
    const std::scoped_lock lock(inbox_->mutex);
    inbox_->closed = true;
    inbox_->room.notify_all();
  }

  std::shared_ptr<Inbox<T>> inbox_;
  std::size_t inbox_bytes_ = 0;
};

}  // namespace stoker::detail
