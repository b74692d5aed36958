#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <limits>
#include <vector>

#include "stoker/runtime/state/progress.h"
#include "stoker/runtime/state/shuffle_window.h"

namespace stoker::detail {

/// Knows what a shuffle's window held when the consumer's last element left it. The draws depend
/// only on where the epochs begin, so it makes them again over the inputs' ordinals, trailing the
/// real window.
class ShufflePositionLog {
 public:
  struct EpochStart {
    std::uint64_t input = 0;
    std::uint64_t epoch = 0;
  };

  ShufflePositionLog() = default;
  ShufflePositionLog(std::size_t window_size, std::uint64_t key) : window_(window_size, key) {}

  void add(const EpochStart& start) { starts_.push_back(start); }
  void end_input(std::uint64_t inputs) noexcept { input_end_ = inputs; }

  Progress save(const Progress& output, StateWriter& state) const;
  void restore(StateReader& state);
  std::uint64_t trim(std::uint64_t ordinal);

  /// The first inputs after `restore` are those that had been drawn and must go out again, and
  /// those that the window held. These two say which is which.
  const std::deque<std::uint64_t>& resent() const noexcept { return resent_; }
  const Window<std::uint64_t>& window() const noexcept { return window_; }

 private:
  /// The input that became the next output.
  std::uint64_t step();

  Window<std::uint64_t> window_;
  std::deque<std::uint64_t> resent_;
  std::deque<EpochStart> starts_;
  std::uint64_t input_end_ = std::numeric_limits<std::uint64_t>::max();
  std::uint64_t inputs_ = 0;
  std::uint64_t outputs_ = 0;
  std::uint64_t oldest_input_ = 0;  // A lower bound, which is renewed once in a window's length.
  std::uint64_t renew_at_ = 0;
};

}  // namespace stoker::detail
