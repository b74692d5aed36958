#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "stoker/runtime/state/state.h"

namespace stoker::detail {

/// The last section of every state, which says where the consumers were. The defaults describe the
/// one consumer that a part of a mix, a concat or a zip has.
struct ConsumerState {
  void save(StateWriter& state) const {
    state.section("consumers");
    state.number("skipped", skipped);
    state.number("count", count);
    state.number("turn", turn);
    state.numbers("owed_to", owed_to);
  }

  void restore(StateReader& state) {
    state.section("consumers");
    skipped = state.number("skipped");
    count = state.number("count");
    turn = state.number("turn");
    owed_to = state.numbers("owed_to");
    StateReader::require(turn < count && (owed_to.empty() || std::ranges::max(owed_to) < count));
  }

  std::uint64_t skipped = 0;
  std::uint64_t count = 1;
  std::uint64_t turn = 0;
  /// For each element that was dealt but not taken, the consumer that it was dealt to.
  std::vector<std::uint64_t> owed_to;
};

}  // namespace stoker::detail
