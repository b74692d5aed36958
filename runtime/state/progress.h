#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "stoker/runtime/state/state.h"

namespace stoker::detail {

/// Which elements of one queue the consumer has had, directly or as part of something else: all
/// whose ordinal is below `next`, but for `pending`.
///
/// Saving walks from the consumer to the source, and each stage turns the progress of its output
/// into that of its input. A restored queue carries the pending elements and then the rest, with
/// its ordinals counted from 0 again.
struct Progress {
  std::uint64_t next = 0;
  std::vector<std::uint64_t> pending;  // Ascending.

  std::uint64_t oldest() const noexcept { return pending.empty() ? next : pending.front(); }
  /// Describes the same set with the lowest `next`, so that it names only elements that exist. A
  /// window that was just restored counts some as pending that have yet to be made again.
  void normalize() noexcept {
    for (; !pending.empty() && pending.back() + 1 == next; pending.pop_back()) --next;
  }
  /// The ordinal that an element which is still to come will have after restoring.
  std::uint64_t renumbered(std::uint64_t ordinal) const;
};

/// Serves a stage that restores by making its outputs again from an earlier point. It relates their
/// ordinals in this run to their places in the unbroken sequence.
class Replay {
 public:
  /// The place of this run's output `ordinal`.
  std::uint64_t place(std::uint64_t ordinal) const noexcept;
  /// Turns this run's ordinals into places.
  Progress places(const Progress& progress) const;

  static void save(const Progress& places, StateWriter& state);
  void restore(StateReader& state);
  void begin_at(std::uint64_t place) { restored_ = {.next = place}; }

 private:
  Progress restored_;
};

}  // namespace stoker::detail
