#include "stoker/runtime/scheduler/arena.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/task_arena.h>

#include "stoker/runtime/scheduler/fork.h"

// ThreadSanitizer cannot see into libtbb, so this file is not instrumented, and tells it of each
// task's hand-over instead. The two functions exist only in a sanitized program.
// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): its names.
extern "C" [[gnu::weak]] void __tsan_release(void* address);
extern "C" [[gnu::weak]] void __tsan_acquire(void* address);
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

namespace stoker::detail {
namespace {

class Arena {
 public:
  explicit Arena(std::size_t threads) {
    // TBB's limit counts a thread of the caller's, which never joins here. Of several limits the
    // lowest holds, so this one never lowers the host's, and yields to a host that set a lower one.
    constexpr auto parallelism = tbb::global_control::max_allowed_parallelism;
    if (tbb::global_control::active_value(parallelism) <= threads + 1) {
      limit_.emplace(parallelism, threads + 1);
    }
    // TBB prints a warning for an arena that wants more workers than it allows. One that wants none
    // is still lent a thread for what is enqueued.
    const std::size_t allowed = tbb::global_control::active_value(parallelism) - 1;
    const auto workers = static_cast<int>(std::min(threads, allowed));
    arena_.initialize(std::max(workers, 1), /*reserved_for_masters=*/workers == 0 ? 1 : 0);
  }

  void enqueue(std::function<void()> task) {
    auto* handed = new std::function<void()>(std::move(task));
    if (__tsan_release != nullptr) __tsan_release(handed);
    arena_.enqueue([handed] {
      if (__tsan_acquire != nullptr) __tsan_acquire(handed);
      const std::unique_ptr<std::function<void()>> owned(handed);
      (*owned)();
    });
  }

 private:
  std::optional<tbb::global_control> limit_;
  tbb::task_arena arena_;
};

}  // namespace

Executor make_arena(std::size_t threads) {
  if (forks() > 0) throw_forked();
  return {threads, [arena = std::make_shared<Arena>(threads)](std::function<void()> task) {
            arena->enqueue(std::move(task));
          }};
}

}  // namespace stoker::detail
