#pragma once

#include <chrono>
#include <future>
#include <stop_token>
#include <thread>
#include <type_traits>

#include "stoker/python/binding/object.h"

namespace stoker::python {

/// Runs `work` on a thread of its own, so that this one can raise what a signal's handler does.
/// That stops the work, and waits for it to end.
template <class Work>
auto interruptible(const Work& work) {
  const Unlocked unlocked;
  std::packaged_task<std::invoke_result_t<Work, std::stop_token>(std::stop_token)> task(work);
  auto result = task.get_future();
  std::stop_source source;
  const std::jthread thread([&] { task(source.get_token()); });
  try {
    while (result.wait_for(std::chrono::milliseconds(20)) != std::future_status::ready) {
      const Relocked locked;
      check_signals();
    }
  } catch (...) {
    source.request_stop();
    throw;
  }
  return result.get();
}

}  // namespace stoker::python
