#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <exception>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "stoker/runtime/scheduler/chunk.h"

namespace stoker::detail {

/// How much a producer may add to a queue. One element always fits where any room is left.
struct Room {
  std::size_t elements = 0;
  std::size_t bytes = 0;

  template <class T>
  bool filled_by(const Chunk<T>& chunk) const noexcept {
    return chunk.size() >= elements || (chunk.bytes >= bytes && chunk.size() > 0);
  }
};

/// The queue between two stages, without its elements. The graph's lock guards it; nobody waits on
/// it. An empty queue has room whatever its byte limit, so the oldest element always moves on.
struct QueueState {
  std::size_t capacity() const noexcept { return fixed_capacity != 0 ? fixed_capacity : wanted; }
  bool has_room() const noexcept {
    return !closed && size < capacity() && (size == 0 || bytes < byte_limit);
  }
  /// Whether a serial stage should run. It lets a queue sink to half, so that each task moves many
  /// elements, unless that is a prefetch of a few.
  bool wants_refill() const noexcept {
    const bool few = fixed_capacity != 0 && fixed_capacity <= 64;
    return has_room() && (few || size == 0 || (2 * size <= capacity() && bytes <= byte_limit / 2));
  }
  Room room() const noexcept {
    constexpr std::size_t most_for_one_task = 8192;
    return {std::min(capacity() - size, most_for_one_task),
            byte_limit - std::min(bytes, byte_limit)};
  }
  bool exhausted() const noexcept { return closed && size == 0; }
  double fill() const noexcept {
    const auto ratio = [](std::size_t part, std::size_t whole) {
      return static_cast<double>(part) / static_cast<double>(std::max<std::size_t>(whole, 1));
    };
    return std::min(1.0, std::max(ratio(size, capacity()), ratio(bytes, byte_limit)));
  }

  /// No more elements will come. With a `cause`, the consumer gets it after the last of them.
  void close(std::exception_ptr cause = nullptr) noexcept {
    if (!std::exchange(closed, true)) error = std::move(cause);
  }

  std::size_t size = 0;
  std::size_t bytes = 0;
  std::uint64_t pushed = 0;
  std::size_t fixed_capacity = 0;  // The capacity that the user has set, or 0.
  std::size_t wanted = 1;          // Set by the stage that reads the queue.
  std::size_t byte_limit = 0;      // Set from the memory budget.
  bool on_demand = false;          // Its producer should not run ahead of the consumer.
  bool closed = false;
  std::exception_ptr error;
};

/// Part of a chunk. Tasks hold disjoint slices, so they move elements out without the lock.
template <class T>
struct Slice {
  std::shared_ptr<void> storage;
  std::span<Element<T>> elements;
  std::size_t bytes = 0;
};

template <class T>
struct Slices {
  /// Calls `visit` on each element in order until it returns false. It releases the elements that
  /// it has visited, and returns the rest.
  template <class Visit>
  Slices consume(Visit visit) {
    Slices rest;
    bool going = true;
    for (Slice<T>& slice : std::exchange(parts, {})) {
      std::size_t used = 0;
      while (going && used < slice.elements.size()) going = visit(slice.elements[used++]);
      if (used == slice.elements.size()) continue;
      slice.bytes -= slice.bytes / slice.elements.size() * used;
      slice.elements = slice.elements.subspan(used);
      rest.add(std::move(slice));
    }
    return rest;
  }

  /// Keeps the first `count` elements, and returns the others.
  Slices split_off(std::size_t count) {
    Slices rest;
    if (count >= size) return rest;
    Slices all = std::exchange(*this, {});
    for (Slice<T>& slice : all.parts) {
      const std::size_t kept = std::min(count - size, slice.elements.size());
      const std::size_t kept_bytes = slice.bytes / slice.elements.size() * kept;
      if (kept > 0) add({slice.storage, slice.elements.first(kept), kept_bytes});
      if (kept == slice.elements.size()) continue;
      rest.add({std::move(slice.storage), slice.elements.subspan(kept), slice.bytes - kept_bytes});
    }
    return rest;
  }

  void add(Slice<T> slice) {
    size += slice.elements.size();
    bytes += slice.bytes;
    parts.push_back(std::move(slice));
  }

  std::vector<Slice<T>> parts;
  std::size_t size = 0;
  std::size_t bytes = 0;
};

/// A queue between stages. Its operations cost by the chunk, not by the element.
template <class T>
class StageQueue : public QueueState {
 public:
  void push(Chunk<T> chunk) {
    if (chunk.elements.empty() || closed) return;
    auto storage = std::make_shared<std::vector<Element<T>>>(std::move(chunk.elements));
    slices_.push_back({storage, *storage, chunk.bytes});
    size += storage->size();
    pushed += storage->size();
    bytes += chunk.bytes;
  }

  Element<T>& front() { return slices_.front().elements.front(); }

  /// Removes at most `count` elements of one chunk. The queue must not be empty.
  Slice<T> take_slice(std::size_t count) {
    Slice<T>& first = slices_.front();
    Slice<T> taken;
    if (count >= first.elements.size()) {
      taken = std::move(first);
      slices_.pop_front();
    } else {
      taken = {first.storage, first.elements.first(count),
               first.bytes / first.elements.size() * count};
      first.elements = first.elements.subspan(count);
      first.bytes -= taken.bytes;
    }
    size -= taken.elements.size();
    bytes -= taken.bytes;
    return taken;
  }

  /// Removes `count` elements, or all if there are fewer.
  Slices<T> take(std::size_t count) {
    Slices<T> taken;
    while (taken.size < count && size > 0) taken.add(take_slice(count - taken.size));
    return taken;
  }

  /// Puts the elements that were taken last back at the front.
  void put_back(Slices<T> rest) {
    slices_.insert(slices_.begin(), rest.parts.begin(), rest.parts.end());
    size += rest.size;
    bytes += rest.bytes;
  }

 private:
  std::deque<Slice<T>> slices_;
};

}  // namespace stoker::detail
