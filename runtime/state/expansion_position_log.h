#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <span>
#include <vector>

#include "stoker/runtime/state/progress.h"

namespace stoker::detail {

/// Relates the outputs of a filter or a one-to-many stage to its inputs, so that restoring repeats
/// only the inputs that have an output still owed.
class ExpansionPositionLog {
 public:
  /// Notes how many outputs each of the next inputs had.
  void add(std::span<const std::uint64_t> counts) {
    counts_.insert(counts_.end(), counts.begin(), counts.end());
  }

  /// The parts of an input that were delivered before the restore, in ascending order. Fixed once
  /// the graph runs, so jobs may ask without the lock.
  std::span<const std::uint64_t> delivered_parts(std::uint64_t input) const;

  Progress save(const Progress& output, StateWriter& state) const;
  void restore(StateReader& state);
  std::uint64_t trim(std::uint64_t ordinal);

 private:
  std::deque<std::uint64_t> counts_;
  std::uint64_t first_input_ = 0;
  std::uint64_t first_output_ = 0;
  std::map<std::uint64_t, std::vector<std::uint64_t>> delivered_parts_;
};

}  // namespace stoker::detail
