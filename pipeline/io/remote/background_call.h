#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <thread>
#include <utility>

#include <fmt/format.h>

#include "stoker/pipeline/io/arrow_module.h"

namespace stoker::detail {

/// A call to an `ObjectStore`, which cannot be interrupted. So it has a thread of its own, and a
/// caller that is told to stop leaves it behind. It must therefore own all that it touches.
template <class Result>
class BackgroundCall {
 public:
  /// After a PassingFailure it is made again, up to `retries` times.
  BackgroundCall(std::function<Result()> call, std::uint64_t retries) {
    std::thread([shared = shared_, call = std::move(call), retries]() mutable {
      shared->run(std::exchange(call, nullptr), retries);
    }).detach();
  }
  BackgroundCall(const BackgroundCall&) = delete;
  BackgroundCall& operator=(const BackgroundCall&) = delete;
  ~BackgroundCall() {
    const std::scoped_lock lock(shared_->mutex);
    shared_->is_abandoned = true;
    shared_->changed.notify_all();
  }

  /// Waits for the result. Throws what the call did, or Cancelled.
  Result get(const std::stop_token& stop) {
    std::unique_lock lock(shared_->mutex);
    if (!shared_->changed.wait(lock, stop, [&] { return shared_->result || shared_->error; }))
      throw Cancelled("the wait for the storage was cancelled");
    if (shared_->error) std::rethrow_exception(shared_->error);
    return std::move(*shared_->result);
  }

 private:
  struct Shared {
    void run(std::function<Result()> call, std::uint64_t retries) {
      std::optional<Result> value;
      std::exception_ptr failure;
      try {
        value = with_retries(call, retries);
      } catch (...) {
        failure = std::current_exception();
      }
      call = nullptr;
      const std::scoped_lock lock(mutex);
      result = std::move(value);
      error = std::move(failure);
      changed.notify_all();
    }

    Result with_retries(const std::function<Result()>& call, std::uint64_t retries) {
      std::chrono::milliseconds pause(100);
      for (std::uint64_t tries = 1;; ++tries) {
        try {
          return call();
        } catch (const PassingFailure& failure) {
          std::unique_lock lock(mutex);
          if (tries > retries || changed.wait_for(lock, pause, [&] { return is_abandoned; }))
            throw Error(
                fmt::format("{} (tried {} times: see --http_retries)", failure.what(), tries));
        }
        pause = std::min<std::chrono::milliseconds>(2 * pause, std::chrono::seconds(10));
      }
    }

    std::mutex mutex;
    std::condition_variable_any changed;
    std::optional<Result> result;
    std::exception_ptr error;
    bool is_abandoned = false;
  };

  std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
};

}  // namespace stoker::detail
