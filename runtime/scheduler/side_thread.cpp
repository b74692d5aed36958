#include "stoker/runtime/scheduler/side_thread.h"

#include <utility>

#include <pthread.h>

namespace stoker::detail {

SideThread::SideThread(std::string name) : name_(std::move(name)) {
  sem_init(&posted_, 0, 0);
}

SideThread::~SideThread() {
  sem_post(&posted_);  // A post with no task ends the thread.
  if (thread_.joinable()) thread_.join();
  sem_destroy(&posted_);
}

void SideThread::post(const std::function<void()>& task) {
  if (!thread_.joinable()) {
    thread_ = std::thread([this] { serve(); });
    constexpr std::size_t longest_name = 15;
    pthread_setname_np(thread_.native_handle(), name_.substr(0, longest_name).c_str());
  }
  mailbox_.push(task);
  sem_post(&posted_);
}

void SideThread::serve() {
  while (true) {
    if (sem_wait(&posted_) != 0) continue;  // A signal came.
    std::function<void()> task;
    if (!mailbox_.pop(task)) return;
    task();
  }
}

}  // namespace stoker::detail
