#pragma once

#include <algorithm>
#include <cstddef>

#include "stoker/pipeline/core/workspace.h"

namespace stoker::image::detail {

/// Uninitialised memory, aligned to a cache line, that is kept from one image to the next. In a
/// pipeline it counts against the budget, so growing may wait, or throw ConfigError.
template <class T>
class Scratch {
 public:
  /// Room for `count` elements. What was there before may be lost.
  T* room_for(std::ptrdiff_t count) {
    const std::size_t bytes = static_cast<std::size_t>(count) * sizeof(T);
    const bool wasteful = memory_.size() > always_kept && bytes < memory_.size() / 8;
    // The margin keeps images that are each a little larger from each allocating.
    if (bytes > memory_.size() || wasteful) memory_.renew(bytes + std::min(bytes / 4, most_margin));
    return static_cast<T*>(memory_.data());
  }

 private:
  /// One giant among ordinary images must not cost its memory for the rest of the run.
  static constexpr std::size_t always_kept = std::size_t{32} << 20U;
  static constexpr std::size_t most_margin = std::size_t{2} << 20U;

  stoker::detail::ScratchMemory memory_;
};

}  // namespace stoker::image::detail
