#include "stoker/runtime/scheduler/fork.h"

#include <atomic>

#include <pthread.h>

#include "stoker/runtime/error.h"

namespace stoker::detail {

std::uint32_t forks() noexcept {
  static std::atomic<std::uint32_t> count = 0;
  [[maybe_unused]] static const int watching = pthread_atfork(nullptr, nullptr, [] { ++count; });
  return count.load(std::memory_order_relaxed);
}

void throw_forked() {
  throw Error(
      "this process was forked from one that had run a pipeline, and a pipeline's threads do not "
      "survive a fork. Fork before the first pipeline starts, or start the process afresh (in "
      "Python, with multiprocessing's 'spawn'). One pipeline already uses all the cores.");
}

}  // namespace stoker::detail
