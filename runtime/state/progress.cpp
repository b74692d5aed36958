#include "stoker/runtime/state/progress.h"

#include <algorithm>
#include <functional>

namespace stoker::detail {

std::uint64_t Progress::renumbered(std::uint64_t ordinal) const {
  if (ordinal >= next) return pending.size() + (ordinal - next);
  return static_cast<std::uint64_t>(std::ranges::lower_bound(pending, ordinal) - pending.begin());
}

std::uint64_t Replay::place(std::uint64_t ordinal) const noexcept {
  const std::vector<std::uint64_t>& resent = restored_.pending;
  return ordinal < resent.size() ? resent[ordinal] : restored_.next + (ordinal - resent.size());
}

Progress Replay::places(const Progress& progress) const {
  const std::uint64_t resent = restored_.pending.size();
  Progress result{.next = place(std::max(progress.next, resent))};
  for (const std::uint64_t ordinal : progress.pending) result.pending.push_back(place(ordinal));
  for (std::uint64_t i = progress.next; i < resent; ++i) result.pending.push_back(place(i));
  return result;
}

void Replay::save(const Progress& places, StateWriter& state) {
  state.number("next", places.next);
  state.numbers("pending", places.pending);
}

void Replay::restore(StateReader& state) {
  restored_.next = state.number("next");
  restored_.pending = state.numbers("pending");
  const std::vector<std::uint64_t>& pending = restored_.pending;
  StateReader::require(std::ranges::adjacent_find(pending, std::greater_equal()) == pending.end() &&
                       (pending.empty() || pending.back() < restored_.next));
}

}  // namespace stoker::detail
