#pragma once

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <stop_token>

#include "stoker/runtime/error.h"
#include "stoker/runtime/scheduler/stage.h"

namespace stoker::detail {

/// One job's scratch memory would be more than the whole budget.
class ScratchRefused : public ConfigError {
 public:
  using ConfigError::ConfigError;
};

/// The scratch memory of all the jobs of one stage, as a part of the memory budget.
///
/// Only decoding a record shows what it needs, so jobs take memory as they go. One job at a time
/// may overdraw, and it gives all its memory back after that record. Others that would pass the
/// limit wait. The one never waits, so they all get their turn.
class ScratchBudget {
 public:
  explicit ScratchBudget(std::size_t memory_budget) noexcept : memory_budget_(memory_budget) {}

  /// Takes `bytes` for a job that has `own` already. Returns true if the job now has the overdraft,
  /// and must call `end_overdraft`. Throws Cancelled, or ScratchRefused.
  bool take(std::size_t bytes, std::size_t own, bool has_overdraft, const std::stop_token& stop);
  void give_back(std::size_t bytes) noexcept { used_ -= bytes; }
  void end_overdraft() noexcept;
  bool is_exceeded() const noexcept { return used_ > limit_; }
  /// A job tells what it has ended with.
  void note_job(std::size_t bytes) noexcept;

  /// These three serve the methods of Stage, under the graph's lock.
  void note_spare(const Spare& spare) noexcept;
  std::size_t held_bytes() const noexcept;
  std::size_t most_jobs() const noexcept { return 1 + (limit_ / usual_); }

 private:
  static constexpr std::size_t megabyte = std::size_t{1} << 20U;
  /// This much is part of what any process needs, and is not counted.
  static constexpr std::size_t free_bytes = 16 * megabyte;
  /// And one record may pass the budget by this much.
  static constexpr std::size_t tolerance = 32 * megabyte;

  std::size_t memory_budget_;
  std::atomic<std::size_t> used_ = 0;
  std::atomic<std::size_t> limit_ = free_bytes;
  std::atomic<std::size_t> largest_overdraft_ = 0;
  std::atomic<std::size_t> usual_ = 2 * megabyte;

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::size_t overdrafts_ = 0;
  std::uint64_t ended_overdrafts_ = 0;
};

}  // namespace stoker::detail
