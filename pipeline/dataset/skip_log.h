#pragma once

#include <mutex>
#include <string>
#include <vector>

#include "stoker/runtime/error.h"

namespace stoker::detail {

/// The messages of a run's first skipped records. Any thread may call it.
class SkipLog {
 public:
  void add(const DataError& error) {
    const std::scoped_lock lock(mutex_);
    if (messages_.size() < most) messages_.emplace_back(error.what());
  }

  std::vector<std::string> messages() const {
    const std::scoped_lock lock(mutex_);
    return messages_;
  }

 private:
  static constexpr std::size_t most = 100;

  mutable std::mutex mutex_;
  std::vector<std::string> messages_;
};

}  // namespace stoker::detail
