#include "stoker/runtime/state/batch_position_log.h"

#include <algorithm>
#include <vector>

namespace stoker::detail {

// The inputs that had joined the batch of entry `index` when that entry went out.
void BatchPositionLog::append_rows(std::size_t index, Progress& input) const {
  const Entry& entry = entries_[index];
  std::vector<std::uint64_t> failures;  // Descending.
  for (std::size_t i = whole_steps_ ? 0 : index + 1; i > 0; --i) {
    const Entry& earlier = entries_[i - 1];
    if (earlier.begin != entry.begin) break;
    if (earlier.failed) failures.push_back(earlier.end - 1);
  }
  for (std::uint64_t ordinal = entry.begin; ordinal < entry.end; ++ordinal) {
    if (!failures.empty() && failures.back() == ordinal) {
      failures.pop_back();
    } else {
      input.pending.push_back(ordinal);
    }
  }
}

Progress BatchPositionLog::save(const Progress& output) const {
  Progress input{.next = first_input_};
  if (output.next > first_output_) {
    const std::size_t last = output.next - first_output_ - 1;
    input.next = entries_[last].end;
    if (entries_[last].failed) append_rows(last, input);
  }
  for (const std::uint64_t ordinal : output.pending) {
    const std::size_t index = ordinal - first_output_;
    if (!entries_[index].failed) {
      append_rows(index, input);
    } else if (!whole_steps_) {
      input.pending.push_back(entries_[index].end - 1);
    }
  }
  std::ranges::sort(input.pending);
  return input;
}

std::uint64_t BatchPositionLog::trim(std::uint64_t ordinal) {
  for (std::size_t i = 0; first_output_ + i < ordinal;) {
    if (entries_[i++].failed) continue;
    first_input_ = entries_[i - 1].end;
    first_output_ += i;
    entries_.erase(entries_.begin(), entries_.begin() + static_cast<std::ptrdiff_t>(i));
    i = 0;
  }
  return first_input_;
}

}  // namespace stoker::detail
