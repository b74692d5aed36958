#include "stoker/runtime/state/expansion_position_log.h"

#include <algorithm>
#include <utility>

namespace stoker::detail {

std::span<const std::uint64_t> ExpansionPositionLog::delivered_parts(std::uint64_t input) const {
  const auto found = delivered_parts_.find(input);
  if (found == delivered_parts_.end()) return {};
  return found->second;
}

Progress ExpansionPositionLog::save(const Progress& output, StateWriter& state) const {
  Progress input{.next = first_input_};
  std::map<std::uint64_t, std::vector<std::uint64_t>> partly_delivered;
  std::uint64_t ordinal = first_output_;
  for (auto count = counts_.begin(); ordinal < output.next; ++count, ++input.next) {
    const std::span<const std::uint64_t> earlier = delivered_parts(input.next);
    std::vector<std::uint64_t> parts(earlier.begin(), earlier.end());
    bool owed = false;
    for (std::uint64_t part = 0, end = ordinal + *count; ordinal < end; ++ordinal, ++part) {
      while (std::ranges::binary_search(earlier, part)) ++part;
      if (ordinal >= output.next || std::ranges::binary_search(output.pending, ordinal)) {
        owed = true;
      } else {
        parts.push_back(part);
      }
    }
    if (!owed) continue;
    input.pending.push_back(input.next);
    std::ranges::sort(parts);
    if (!parts.empty()) partly_delivered[input.next] = std::move(parts);
  }
  partly_delivered.insert(delivered_parts_.lower_bound(input.next), delivered_parts_.end());

  state.section("expand");
  state.number("partly_delivered", partly_delivered.size());
  for (const auto& [index, parts] : partly_delivered) {
    state.number("input", input.renumbered(index));
    state.numbers("parts", parts);
  }
  return input;
}

void ExpansionPositionLog::restore(StateReader& state) {
  state.section("expand");
  for (std::uint64_t left = state.number("partly_delivered"); left > 0; --left) {
    std::vector<std::uint64_t>& parts = delivered_parts_[state.number("input")];
    parts = state.numbers("parts");
    StateReader::require(std::ranges::is_sorted(parts));
  }
}

std::uint64_t ExpansionPositionLog::trim(std::uint64_t ordinal) {
  while (first_output_ < ordinal && first_output_ + counts_.front() <= ordinal) {
    first_output_ += counts_.front();
    counts_.pop_front();
    ++first_input_;
  }
  return first_input_;
}

}  // namespace stoker::detail
