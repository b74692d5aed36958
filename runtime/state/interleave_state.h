#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <vector>

#include "stoker/runtime/state/state.h"

namespace stoker::detail {

/// How far one open file has been taken.
struct FileCursor {
  /// As an offset, this means that the file ended in an error. As a position, it means that the
  /// slot holds no file.
  static constexpr std::uint64_t none = std::numeric_limits<std::uint64_t>::max();

  std::uint64_t position = none;  // In its epoch's order of the files.
  std::uint64_t record = 0;
  std::uint64_t offset = 0;
};

/// The whole state of the interleaving of files, between two records.
///
/// The slots take turns, one record each. When a slot's turn comes and it has no record, it takes
/// the epoch's next file, or is removed if there is none. The epoch ends with the last slot.
struct InterleaveState {
  void save(StateWriter& state) const;
  void restore(StateReader& state, std::size_t files, std::size_t interleave);

  std::uint64_t place = 0;  // Records so far, over all epochs.
  std::uint64_t epoch = 0;
  std::uint64_t next_position = 0;
  std::size_t turn = 0;
  bool epoch_has_records = false;
  std::vector<FileCursor> slots;
};

}  // namespace stoker::detail
