#pragma once

#include <algorithm>
#include <cstddef>

#include "stoker/runtime/scheduler/stage_queue.h"

namespace stoker::detail {

/// How many elements to keep ready for a consumer, where the user has not said.
///
/// A queue that was full and then ran dry was too short for the bursts on one of its sides, so it
/// doubles. One that never fills has a slow producer, which no depth would help.
class PrefetchDepth {
 public:
  std::size_t size() const noexcept { return size_; }

  void observe(const QueueState& queue, bool asking) noexcept {
    if (queue.size >= queue.capacity()) was_full_ = true;
    if (was_full_ && asking && queue.size == 0) {
      size_ = std::min(2 * size_, most);
      was_full_ = false;
    }
  }

 private:
  static constexpr std::size_t most = 16;

  std::size_t size_ = 2;
  bool was_full_ = false;
};

}  // namespace stoker::detail
