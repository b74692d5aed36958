#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <string>
#include <utility>

#include "stoker/pipeline/dataset/cache.h"

namespace stoker::detail {

/// CacheStatistics, as many threads count them.
class CacheCounters {
 public:
  /// The first problem is the one that stays.
  void report(std::string problem) {
    const std::scoped_lock lock(mutex_);
    if (problem_.empty()) problem_ = std::move(problem);
  }

  CacheStatistics statistics() const {
    const std::scoped_lock lock(mutex_);
    return {hits, misses, stored, damaged, bytes, image_size, problem_};
  }

  std::atomic<std::uint64_t> hits = 0;
  std::atomic<std::uint64_t> misses = 0;
  std::atomic<std::uint64_t> stored = 0;
  std::atomic<std::uint64_t> damaged = 0;
  std::atomic<std::uint64_t> bytes = 0;
  std::atomic<int> image_size = 0;

 private:
  mutable std::mutex mutex_;
  std::string problem_;
};

}  // namespace stoker::detail
