#include "stoker/runtime/state/interleave_state.h"

#include <set>

namespace stoker::detail {

void InterleaveState::save(StateWriter& state) const {
  state.number("place", place);
  state.number("epoch", epoch);
  state.number("next_file", next_position);
  state.number("turn", turn);
  state.number("has_records", epoch_has_records ? 1 : 0);
  std::vector<std::uint64_t> flat;
  for (const FileCursor& slot : slots) {
    flat.insert(flat.end(), {slot.position, slot.record, slot.offset});
  }
  state.numbers("open_files", flat);
}

void InterleaveState::restore(StateReader& state, std::size_t files, std::size_t interleave) {
  place = state.number("place");
  epoch = state.number("epoch");
  next_position = state.number("next_file");
  turn = state.number("turn");
  epoch_has_records = state.number("has_records") != 0;
  const std::vector<std::uint64_t> flat = state.numbers("open_files");
  StateReader::require(next_position <= files && flat.size() % 3 == 0 &&
                       flat.size() / 3 <= interleave && turn < flat.size() / 3);
  slots.clear();
  std::set<std::uint64_t> open;
  for (std::size_t i = 0; i < flat.size(); i += 3) {
    StateReader::require(flat[i] == FileCursor::none ||
                         (flat[i] < next_position && open.insert(flat[i]).second));
    slots.push_back({flat[i], flat[i + 1], flat[i + 2]});
  }
}

}  // namespace stoker::detail
