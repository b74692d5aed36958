#pragma once

#include <chrono>
#include <cstdint>

namespace stoker::detail {

/// Decides when a consumer that is faster than its graph runs jobs itself, on a core that the graph
/// sets aside for it.
///
/// With thousands of deliveries a second, waking the consumer for each costs a fifth of the work.
/// So a consumer that keeps coming straight back works in the place of one runner, and never
/// sleeps. The other runners go on without it, so no progress depends on its return.
///
/// That applies to a lone consumer of at most eight threads, with no firm time-out, that comes back
/// within 2 ms.
class CallerRunsPolicy {
 public:
  using Clock = std::chrono::steady_clock;

  /// A consumer begins to wait. Returns whether it is to run jobs. It must then call `leave`.
  bool arrive(Clock::time_point now) noexcept {
    if (state_ == State::taken || state_ == State::working) return false;
    const bool quick = now - left_ < longest_absence && now - arrived_ < longest_round;
    quick_rounds_ = quick ? quick_rounds_ + 1 : 0;
    arrived_ = now;
    state_ = quick_rounds_ >= rounds_needed ? State::taken : State::free;
    return state_ == State::taken;
  }

  void leave(bool caller_runs, Clock::time_point now) noexcept {
    left_ = now;
    if (caller_runs) state_ = State::kept;
  }

  /// While the consumer runs a job, its core is counted as any job's is.
  void set_working(bool working) noexcept { state_ = working ? State::working : State::taken; }

  void expire(Clock::time_point now) noexcept {
    if (state_ == State::kept && now - left_ > longest_absence) state_ = State::free;
  }

  /// Whether the runners must leave a core idle.
  bool holds_core() const noexcept { return state_ == State::taken || state_ == State::kept; }
  bool wants_job() const noexcept { return state_ == State::taken; }

 private:
  enum class State : std::uint8_t { free, taken, working, kept };

  static constexpr auto longest_absence = std::chrono::microseconds(50);
  static constexpr auto longest_round = std::chrono::milliseconds(2);
  static constexpr std::uint64_t rounds_needed = 8;

  State state_ = State::free;
  std::uint64_t quick_rounds_ = 0;
  Clock::time_point arrived_;
  Clock::time_point left_;
};

}  // namespace stoker::detail
