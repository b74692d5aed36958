#include "stoker/runtime/scheduler/thread_usage.h"

#include <array>
#include <cstdlib>
#include <cstring>
#include <ctime>

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

namespace stoker::detail {
namespace {

// The file's second number, in nanoseconds. Kept open, it would cost each thread a descriptor.
double seconds_on_run_queue() noexcept {
  const int descriptor = open("/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return 0;
  std::array<char, 96> text{};
  const bool has_text = read(descriptor, text.data(), text.size() - 1) > 0;
  close(descriptor);
  const char* second = has_text ? std::strchr(text.data(), ' ') : nullptr;
  return second == nullptr ? 0 : 1e-9 * static_cast<double>(std::strtoull(second, nullptr, 10));
}

}  // namespace

ThreadUsage ThreadUsage::now() noexcept {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  rusage usage{};
  getrusage(RUSAGE_THREAD, &usage);
  return {static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec),
          seconds_on_run_queue(), usage.ru_nvcsw, usage.ru_minflt};
}

}  // namespace stoker::detail
