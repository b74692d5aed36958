#include "stoker/pipeline/core/scratch_budget.h"

#include <algorithm>
#include <chrono>

#include <fmt/format.h>

#include "stoker/runtime/messages/units.h"

namespace stoker::detail {

bool ScratchBudget::take(std::size_t bytes, std::size_t own, bool has_overdraft,
                         const std::stop_token& stop) {
  // A user's transform may hold a lock of its own here, which the overdrawing job waits for.
  constexpr std::chrono::seconds patience(20);
  // This must not depend on what the other stages hold at the moment.
  if (own + bytes > free_bytes + (memory_budget_ / 8 * 7) + tolerance) {
    // The later steps of a picture take at most twice as much again.
    throw ScratchRefused(fmt::format(
        "decoding one record takes {} or more, which does not fit in memory_budget={}. Raise "
        "memory_budget to {}, or shrink the pictures with stoker convert --image_size.",
        format_bytes(own + bytes), format_bytes(memory_budget_),
        format_bytes(memory_budget_ + (3 * (own + bytes)))));
  }
  std::unique_lock lock(mutex_);
  while (!has_overdraft && used_ + bytes > limit_) {
    const std::uint64_t before = ended_overdrafts_;
    has_overdraft = overdrafts_ == 0 ||
                    !changed_.wait_until(lock, stop, std::chrono::system_clock::now() + patience,
                                         [&] { return ended_overdrafts_ != before; });
    if (stop.stop_requested()) throw Cancelled("the pipeline was cancelled");
    if (has_overdraft) ++overdrafts_;
  }
  used_ += bytes;
  if (has_overdraft) largest_overdraft_ = std::max(largest_overdraft_.load(), own + bytes);
  return has_overdraft;
}

void ScratchBudget::end_overdraft() noexcept {
  const std::scoped_lock lock(mutex_);
  --overdrafts_;
  ++ended_overdrafts_;
  changed_.notify_all();
}

void ScratchBudget::note_job(std::size_t bytes) noexcept {
  const std::size_t usual = usual_.load(std::memory_order_relaxed);
  usual_.store(std::max<std::size_t>(((7 * usual) + bytes) / 8, 1), std::memory_order_relaxed);
}

// It takes up to half of what the windows leave, as far as the queues are not using it.
void ScratchBudget::note_spare(const Spare& spare) noexcept {
  const std::size_t available = spare.for_queues + held_bytes();
  const std::size_t counted = std::max<std::size_t>(used_, free_bytes) - free_bytes;
  limit_.store(free_bytes + std::min(counted + spare.unused, available / 2),
               std::memory_order_relaxed);
}

// Room is kept for the largest record that has overdrawn to come again.
std::size_t ScratchBudget::held_bytes() const noexcept {
  const std::size_t bytes = std::max<std::size_t>(used_, largest_overdraft_);
  return std::min(bytes - std::min(bytes, free_bytes), memory_budget_ / 4 * 3);
}

}  // namespace stoker::detail
