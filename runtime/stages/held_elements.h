#pragma once

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

#include "stoker/runtime/scheduler/stage_queue.h"

namespace stoker::detail {

/// One input of a junction: its queue, and the elements that have been taken from that for the
/// junction's jobs.
template <class T>
class HeldElements {
 public:
  explicit HeldElements(StageQueue<T>& queue) noexcept : queue_(&queue) { queue.wanted = 2; }

  StageQueue<T>& queue() const noexcept { return *queue_; }

  /// Takes up to `count` elements, and returns their bytes. Nothing may be held, and it needs the
  /// graph's lock. The queue is asked to keep `wanted` elements ready, or more if they are small.
  std::size_t refill(std::size_t count, std::size_t wanted) {
    constexpr std::size_t small_bytes = std::size_t{64} << 10U;
    Slices<T> taken = queue_->take(count);
    const std::size_t small = small_bytes * taken.size / (taken.bytes + 1);
    queue_->wanted = std::clamp<std::size_t>(std::max(wanted, small), 2, 2048);
    slices_ = std::move(taken.parts);
    std::ranges::reverse(slices_);
    return taken.bytes;
  }

  bool empty() const noexcept { return slices_.empty(); }
  Element<T>& front() noexcept { return slices_.back().elements.front(); }

  Element<T> pop() {
    Element<T> element = std::move(front());
    Slice<T>& slice = slices_.back();
    slice.elements = slice.elements.subspan(1);
    if (slice.elements.empty()) slices_.pop_back();
    return element;
  }

 private:
  StageQueue<T>* queue_;
  std::vector<Slice<T>> slices_;  // The next element is in the last of them.
};

}  // namespace stoker::detail
