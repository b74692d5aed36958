#include "stoker/runtime/state/shuffle_position_log.h"

#include <algorithm>
#include <utility>

namespace stoker::detail {

std::uint64_t ShufflePositionLog::step() {
  ++outputs_;
  std::uint64_t input = 0;
  if (!resent_.empty()) {
    input = resent_.front();
    resent_.pop_front();
    return input;
  }
  while (inputs_ < input_end_) {
    const bool starts = !starts_.empty() && starts_.front().input == inputs_;
    const std::uint64_t epoch = starts ? starts_.front().epoch : window_.epoch();
    if (!window_.admits(epoch)) break;
    if (starts) starts_.pop_front();
    window_.add(inputs_++, epoch);
  }
  window_.draw([&](std::uint64_t drawn) { input = drawn; });
  return input;
}

Progress ShufflePositionLog::save(const Progress& output, StateWriter& state) const {
  ShufflePositionLog then = *this;
  std::vector<std::uint64_t> resent;
  for (auto pending = output.pending.begin(); then.outputs_ < output.next;) {
    const bool owed = pending != output.pending.end() && *pending == then.outputs_;
    const std::uint64_t input = then.step();
    if (!owed) continue;
    resent.push_back(input);
    ++pending;
  }
  resent.insert(resent.end(), then.resent_.begin(), then.resent_.end());
  std::vector<std::uint64_t> window = then.window_.items();

  Progress input{.next = then.inputs_, .pending = resent};
  input.pending.insert(input.pending.end(), window.begin(), window.end());
  std::ranges::sort(input.pending);
  for (std::uint64_t& ordinal : resent) ordinal = input.renumbered(ordinal);
  for (std::uint64_t& ordinal : window) ordinal = input.renumbered(ordinal);

  state.number("epoch", then.window_.epoch());
  state.number("draws", then.window_.draws());
  state.numbers("resent", resent);
  state.numbers("window", window);
  return input;
}

void ShufflePositionLog::restore(StateReader& state) {
  const std::uint64_t epoch = state.number("epoch");
  const std::uint64_t draws = state.number("draws");
  std::vector<std::uint64_t> all = state.numbers("resent");
  std::vector<std::uint64_t> window = state.numbers("window");
  resent_.assign(all.begin(), all.end());
  all.insert(all.end(), window.begin(), window.end());
  std::ranges::sort(all);
  for (inputs_ = 0; inputs_ < all.size(); ++inputs_) StateReader::require(all[inputs_] == inputs_);
  StateReader::require(window.size() < window_.size_when_full());
  window_.resume(std::move(window), epoch, draws);
}

std::uint64_t ShufflePositionLog::trim(std::uint64_t ordinal) {
  while (outputs_ < ordinal) step();
  if (outputs_ >= renew_at_) {
    oldest_input_ = inputs_;
    for (const std::uint64_t input : resent_) oldest_input_ = std::min(oldest_input_, input);
    for (const std::uint64_t input : window_.items())
      oldest_input_ = std::min(oldest_input_, input);
    renew_at_ = outputs_ + resent_.size() + window_.items().size();
  }
  return oldest_input_;
}

}  // namespace stoker::detail
