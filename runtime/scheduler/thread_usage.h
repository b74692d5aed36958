#pragma once

#include <cstdint>

namespace stoker::detail {

/// The calling thread's totals. Time that is neither `cpu_seconds` nor `queued_seconds` was slept.
struct ThreadUsage {
  static ThreadUsage now() noexcept;

  double cpu_seconds = 0;
  /// Ready to run, but with no core. 0 where the kernel does not tell.
  double queued_seconds = 0;
  /// How often it gave up its core of its own accord.
  std::int64_t sleeps = 0;
  std::int64_t page_faults = 0;
};

}  // namespace stoker::detail
