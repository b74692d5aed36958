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
///
/// - Maps, clones and each part of a zip translate one to one. Filters and one-to-many stages go by
///   the number of outputs that each input had.
/// - A shuffle makes its draws again over the inputs' ordinals, trailing the real window.
/// - Batches and shares go by ranges of inputs, and store nothing.
/// - A user's operator goes from the last point at which it gave its state.
/// - Buckets still owe the elements that they held after the last whole batch.
/// - Packing goes from a point that is noted every 16 rows, and owes the documents in its open
///   rows.
/// - A mix or a concat goes by a log of which part filled each place.
/// - Files go from a copy of the slots that is made every 1,024 records. A restored reader seeks in
///   a plain file, and inflates a compressed one from its start.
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
