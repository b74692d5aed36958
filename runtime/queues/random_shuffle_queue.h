#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <random>

#include "stoker/runtime/queues/queue.h"

namespace stoker {

struct RandomShuffleQueueOptions {
  /// As in QueueLimits.
  std::size_t capacity = QueueLimits::unbounded;
  /// An open queue keeps this many elements back, for later ones to mix with. A closed one drains.
  std::size_t min_after_dequeue = 0;
  /// Random if not given. Each draw also depends on how many elements are stored, so the order
  /// repeats only when the calls come in the same order.
  std::optional<std::uint64_t> seed;
  /// As in QueueLimits.
  std::size_t max_bytes = QueueLimits::unbounded;
};

/// Each element that leaves is drawn evenly from all that are stored. See Queue for the operations.
///
/// If `max_bytes` is reached before the queue is above its minimum, nothing could ever leave. The
/// enqueue that finds this throws ConfigError, and the queue is closed with that error.
///
/// The minimum holds for each element of a batch. The order depends on the threads' timing. For one
/// that depends on the seed alone, use `Flow::shuffle`.
template <class T>
class RandomShuffleQueue final : public Queue<T> {
 public:
  /// Throws ConfigError unless `min_after_dequeue` is below the capacity.
  explicit RandomShuffleQueue(const RandomShuffleQueueOptions& options = {})
      : Queue<T>({.limits = {.capacity = options.capacity, .max_bytes = options.max_bytes},
                  .min_after_dequeue = options.min_after_dequeue},
                 std::make_unique<detail::ShuffleStore<T>>(options.seed ? *options.seed
                                                                        : std::random_device()())) {
  }
};

}  // namespace stoker
