#pragma once

#include <functional>
#include <string>
#include <thread>

#include <boost/lockfree/spsc_queue.hpp>
#include <semaphore.h>

namespace stoker::detail {

/// A thread for work that may block, which oneTBB's workers must not do. It sleeps between tasks.
///
/// Invariant: one caller at a time posts, and only once the task before has begun.
class SideThread {
 public:
  explicit SideThread(std::string name);
  SideThread(const SideThread&) = delete;
  SideThread& operator=(const SideThread&) = delete;
  /// Waits for the posted task to end.
  ~SideThread();

  /// The first call makes the thread, and throws if it cannot.
  void post(const std::function<void()>& task);

 private:
  void serve();

  boost::lockfree::spsc_queue<std::function<void()>, boost::lockfree::capacity<2>> mailbox_;
  std::string name_;
  sem_t posted_{};
  std::thread thread_;
};

}  // namespace stoker::detail
