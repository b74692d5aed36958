#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <utility>

#include "stoker/runtime/random.h"

namespace stoker::detail {

/// A random order of [0, size) that takes no memory and can be entered anywhere: a Feistel network
/// over the next power of four, applied until the result is in range.
class Permutation {
 public:
  Permutation(std::uint64_t size, Random random) noexcept
      : size_(size),
        // Halves of fewer bits would allow too few orders.
        half_bits_(std::max(4U, (static_cast<unsigned>(std::bit_width(size - 1)) + 1) / 2)) {
    for (std::uint64_t& key : keys_) key = random.next();
  }

  std::uint64_t operator()(std::uint64_t index) const noexcept {
    const std::uint64_t mask = (std::uint64_t{1} << half_bits_) - 1;
    do {
      std::uint64_t left = index >> half_bits_;
      std::uint64_t right = index & mask;
      for (const std::uint64_t key : keys_) {
        left = std::exchange(right, left ^ (scatter(right + key) & mask));
      }
      index = (left << half_bits_) | right;
    } while (index >= size_);
    return index;
  }

 private:
  std::uint64_t size_;
  unsigned half_bits_;
  std::array<std::uint64_t, 6> keys_{};
};

}  // namespace stoker::detail
