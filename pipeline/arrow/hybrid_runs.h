#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

#include "stoker/runtime/error.h"

namespace stoker::detail {

/// Parquet's encoding of levels and of dictionary indices: runs of one number take turns with
/// groups of eight that are packed in `width` bits each. Bytes that end too early throw DataError.
class HybridRuns {
 public:
  struct Run {
    std::uint32_t value = 0;
    std::size_t count = 0;
  };

  HybridRuns() = default;
  HybridRuns(std::span<const std::uint8_t> bytes, unsigned width) : rest_(bytes), width_(width) {
    if (width > 32) throw DataError("the table is damaged: a page has numbers of over 32 bits");
  }

  /// The next number, and how often it is known to come in a row.
  Run peek() {
    if (left_ == 0) begin_run();
    return is_packed_ ? Run{packed_at(bit_), 1} : Run{value_, left_};
  }

  /// Moves past at most as many as `peek` has counted.
  void drop(std::size_t count) noexcept {
    left_ -= count;
    bit_ += count * width_;
  }

  /// Writes the dictionary's entries for the next numbers.
  template <class T>
  void look_up(std::span<const T> dictionary, std::span<T> out) {
    while (!out.empty()) {
      if (left_ == 0) begin_run();
      const std::span<T> some = out.first(std::min(left_, out.size()));
      if (is_packed_) {
        look_up_packed(dictionary, some);
      } else {
        std::ranges::fill(some, entry(dictionary, value_));
      }
      drop(some.size());
      out = out.subspan(some.size());
    }
  }

 private:
  [[noreturn]] static void fail() {
    throw DataError("the table is damaged: a page is cut short, or points past its dictionary");
  }

  template <class T>
  static T entry(std::span<const T> dictionary, std::uint64_t index) {
    if (index >= dictionary.size()) fail();
    return dictionary[index];
  }

  template <class T>
  void look_up_packed(std::span<const T> dictionary, std::span<T> out) const {
    // These copies stay in registers, where the members could alias the output.
    const std::uint8_t* const bytes = packed_.data();
    const std::size_t width = width_;
    const std::uint64_t mask = (std::uint64_t{1} << width) - 1;
    std::size_t bit = bit_;
    const auto load = [&] {
      std::uint64_t word = 0;
      std::memcpy(&word, bytes + bit / 8, sizeof(word));
      return word >> bit % 8;
    };
    std::size_t i = 0;
    // A load has at least 57 bits, so it serves three indices of any usual dictionary.
    if (3 * width <= 57 && (bit + out.size() * width) / 8 + 8 <= packed_.size()) {
      for (; i + 3 <= out.size(); i += 3, bit += 3 * width) {
        const std::uint64_t word = load();
        out[i] = entry(dictionary, word & mask);
        out[i + 1] = entry(dictionary, word >> width & mask);
        out[i + 2] = entry(dictionary, word >> 2 * width & mask);
      }
    }
    for (; i < out.size(); ++i, bit += width) out[i] = entry(dictionary, packed_at(bit));
  }

  std::uint32_t packed_at(std::size_t bit) const {
    if (bit + width_ > 8 * packed_.size()) fail();
    std::uint64_t word = 0;
    std::copy_n(packed_.begin() + static_cast<std::ptrdiff_t>(bit / 8), (bit % 8 + width_ + 7) / 8,
                reinterpret_cast<std::uint8_t*>(&word));
    return static_cast<std::uint32_t>(word >> bit % 8 & ((std::uint64_t{1} << width_) - 1));
  }

  std::uint8_t take_byte() {
    if (rest_.empty()) fail();
    const std::uint8_t byte = rest_.front();
    rest_ = rest_.subspan(1);
    return byte;
  }

  void begin_run() {
    std::uint64_t header = 0;
    for (unsigned shift = 0, byte = 0x80; byte >= 0x80; shift += 7) {
      if (shift > 28) fail();
      byte = take_byte();
      header |= std::uint64_t{byte & 0x7fU} << shift;
    }
    is_packed_ = header % 2 == 1;
    left_ = header / 2 * (is_packed_ ? 8 : 1);
    if (left_ == 0) fail();
    value_ = 0;
    bit_ = 0;
    if (is_packed_) {
      packed_ = rest_;  // Some writers leave out the end of the last group.
      rest_ = rest_.subspan(std::min<std::size_t>(header / 2 * width_, rest_.size()));
      return;
    }
    for (unsigned shift = 0; shift < width_; shift += 8)
      value_ |= std::uint32_t{take_byte()} << shift;
  }

  std::span<const std::uint8_t> rest_;
  unsigned width_ = 0;

  // The current run.
  std::size_t left_ = 0;
  bool is_packed_ = false;
  std::uint32_t value_ = 0;
  std::span<const std::uint8_t> packed_;  // It reaches to the end of all the bytes.
  std::size_t bit_ = 0;
};

}  // namespace stoker::detail
