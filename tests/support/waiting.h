#pragma once

// Waits that end in a failed assertion, and not in a hang. Their limit is far above what a loaded
// machine needs, so it never decides a test that works.

#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <mutex>
#include <stop_token>
#include <thread>

namespace stoker::testing {

inline constexpr std::chrono::seconds patience(30);

/// Whether `condition` comes true.
template <class Condition>
bool eventually(const Condition& condition) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::microseconds(100));
  }
  return true;
}

/// Whether a stop is requested.
inline bool is_stopped_eventually(const std::stop_token& stop) {
  return eventually([&] { return stop.stop_requested(); });
}

/// Holds threads back until `count` of them are there at once.
class Rendezvous {
 public:
  explicit Rendezvous(std::size_t count) : missing_(count) {}

  void arrive() {
    std::unique_lock lock(mutex_);
    if (missing_ > 0) --missing_;
    all_here_.notify_all();
    gave_up_ |= !all_here_.wait_for(lock, patience, [this] { return missing_ == 0 || gave_up_; });
  }

  bool all_met() {
    const std::scoped_lock lock(mutex_);
    return missing_ == 0 && !gave_up_;
  }

 private:
  std::mutex mutex_;
  std::condition_variable all_here_;
  std::size_t missing_;
  bool gave_up_ = false;
};

}  // namespace stoker::testing
