#include "stoker/runtime/stages/merge_order.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <utility>

#include "stoker/runtime/random.h"

namespace stoker::detail {

MergeOrder::MergeOrder(MergeRules rules, std::size_t parts)
    : rules_(std::move(rules)), log_(parts), ended_(parts) {}

// In a mix each part draws an exponential waiting time, and the shortest wins. So the choice among
// the others is the same whether or not a part is known to have ended, which a restored run has yet
// to learn.
std::optional<std::size_t> MergeOrder::choose() const {
  if (place_ >= rules_.length || first_part_ == ended_.size()) return std::nullopt;
  if (!mixes()) return first_part_;
  Random random{seed_, static_cast<std::uint64_t>(Purpose::mix), 1, place_};
  random.discard(first_part_);
  std::size_t chosen = first_part_;
  double shortest = -std::log1p(-random.uniform()) / rules_.weights[chosen];
  for (std::size_t i = first_part_ + 1; i < ended_.size(); ++i) {
    // The logarithm is never below its argument, so most parts lose without one.
    const double draw = random.uniform();
    if (draw > 2 * shortest * rules_.weights[i] || ended_[i] != 0) continue;
    const double wait = -std::log1p(-draw) / rules_.weights[i];
    if (wait >= shortest) continue;
    chosen = i;
    shortest = wait;
  }
  return chosen;
}

void MergeOrder::end(std::size_t part) {
  ended_[part] = 1;
  while (first_part_ < ended_.size() && ended_[first_part_] != 0) ++first_part_;
}

bool MergeOrder::fill() noexcept {
  if (place_++ != replay_.place(emitted_)) return false;
  ++emitted_;
  return true;
}

// A concat runs only its current part and the next.
void MergeOrder::wake_next_parts() {
  const std::size_t end = mixes() ? parts_.size() : std::min(first_part_ + 2, parts_.size());
  for (woken_ = std::max(woken_, first_part_); woken_ < end; ++woken_) parts_[woken_]->wake();
}

// Saved states call a mix "blend".
const char* MergeOrder::section() const noexcept {
  return mixes() ? "blend" : "concat";
}

const char* MergeOrder::setting_name() const noexcept {
  return mixes() ? "data_weights" : "parts";
}

std::string MergeOrder::setting() const {
  if (!mixes()) return std::to_string(parts_.size());
  std::string text;
  for (const double weight : rules_.weights) {
    std::array<char, 32> digits{};
    text.append(text.empty() ? "" : ",")
        .append(digits.data(),
                std::to_chars(digits.data(), digits.data() + digits.size(), weight).ptr);
  }
  return text;
}

void MergeOrder::save(const Progress& output, StateWriter& state) const {
  const Progress places = replay_.places(output);
  const MergePositionLog::Point point = log_.point_before(places.oldest());
  state.section(section());
  state.setting(setting_name(), setting());
  state.number("place", point.place);
  if (!mixes()) state.number("last_part", point.last_part);
  for (std::size_t i = 0; i < parts_.size(); ++i)
    state.text("part", parts_[i]->save({.next = point.taken[i]}));
  Replay::save(places, state);
}

// Reads what follows the setting.
MergeOrder::Saved MergeOrder::read(StateReader& state) const {
  Saved saved{state.number("place")};
  if (!mixes()) saved.last_part = state.number("last_part", parts_.size() - 1);
  while (saved.parts.size() < parts_.size()) saved.parts.push_back(state.text("part"));
  return saved;
}

// Returns nothing for the state of another kind of stage, or of another number of parts.
std::optional<MergeOrder::Saved> MergeOrder::read_if_alike(StateReader state) const {
  if (state.text("section") != section()) return std::nullopt;
  const std::string saved = state.text(setting_name());
  const bool alike =
      mixes() ? std::ranges::count(saved, ',') + 1 == std::ssize(parts_) : saved == setting();
  return alike ? std::optional(read(state)) : std::nullopt;
}

void MergeOrder::begin_at(const Saved& saved) {
  place_ = saved.place;
  first_part_ = saved.last_part;
  log_.begin_at(saved.place, saved.last_part);
}

void MergeOrder::restore(StateReader& state) {
  state.section(section());
  state.setting(setting_name(), setting());
  const Saved saved = read(state);
  replay_.restore(state);
  StateReader::require(saved.place <= replay_.place(0));
  begin_at(saved);
  for (std::size_t i = 0; i < parts_.size(); ++i) parts_[i]->restore(saved.parts[i]);
}

std::optional<std::uint64_t> MergeOrder::epoch_of_other(StateReader state) const {
  const std::optional<Saved> saved = read_if_alike(state);
  if (!saved) return 0;
  for (std::size_t i = 0; i < parts_.size(); ++i) {
    if (const auto epoch = parts_[i]->epoch_of_other(saved->parts[i])) return epoch;
  }
  return std::nullopt;
}

// Each part has epochs of its own, so only those whose data has changed begin a new one.
void MergeOrder::restart(std::uint64_t epoch, const StateReader* state) {
  const std::optional<Saved> saved = state != nullptr ? read_if_alike(*state) : std::nullopt;
  if (!saved) {
    for (Upstream* part : parts_) part->restart(epoch, "");
    return;
  }
  begin_at(*saved);
  replay_.begin_at(saved->place);
  for (std::size_t i = 0; i < parts_.size(); ++i) {
    if (const auto own_epoch = parts_[i]->epoch_of_other(saved->parts[i])) {
      parts_[i]->restart(*own_epoch, saved->parts[i]);
    } else {
      parts_[i]->restore(saved->parts[i]);
    }
  }
}

// Trimming a part visits all its stages, so that waits until it is worth the visit.
void MergeOrder::trim(std::uint64_t ordinal) {
  constexpr std::uint64_t elements_between_trims = 64;
  log_.trim(replay_.place(ordinal), [this](std::size_t part, std::uint64_t taken) {
    if (taken % elements_between_trims == 0) parts_[part]->trim(taken);
  });
}

std::uint64_t delivered_by_mix(std::string_view saved) {
  StateReader state(saved);
  state.section("pipeline");
  state.text("seed");
  state.section("blend");
  const std::string weights = state.text("data_weights");
  state.number("place");
  for (auto parts = std::ranges::count(weights, ',') + 1; parts > 0; --parts) state.text("part");
  const std::uint64_t next = state.number("next");
  return next - std::min<std::uint64_t>(state.numbers("pending").size(), next);
}

}  // namespace stoker::detail
