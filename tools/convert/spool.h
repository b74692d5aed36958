#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "stoker/pipeline/io/atomic_file.h"
#include "stoker/pipeline/io/file.h"

namespace stoker::detail::conversion {

/// Sorts entries that need not fit in memory, by keeping them in files that have no name.
///
/// Each file has one range of the keys, and goes when its last entry is taken. With random keys,
/// the disk therefore gets its room back about as fast as the shards fill it.
class Spool {
 public:
  explicit Spool(const std::filesystem::path& folder) : path_(folder / "spool") {}

  /// From one thread. No two entries have one key.
  void add(std::uint64_t key, std::string_view entry);
  /// After the last `add`.
  void sort();
  /// The entry with the `rank`th lowest key, once. Any threads may call it at a time.
  std::string take(std::size_t rank);

  std::size_t size() const noexcept { return places_.size(); }
  std::uint64_t bytes() const noexcept { return bytes_; }

 private:
  struct Place {
    std::uint64_t key = 0;
    std::uint64_t offset = 0;
    std::uint64_t size = 0;
  };

  struct Range {
    std::optional<AtomicFile> writer;
    std::optional<File> reader;
    std::uint64_t bytes = 0;
    /// The thread that brings it to 0 is the last to have used the file.
    std::atomic<std::size_t> untaken = 0;
  };

  static constexpr unsigned range_bits = 4;

  Range& range_of(std::uint64_t key) { return ranges_[key >> (64 - range_bits)]; }

  std::filesystem::path path_;
  std::array<Range, 1U << range_bits> ranges_;
  std::deque<Place> places_;
  std::uint64_t bytes_ = 0;
};

}  // namespace stoker::detail::conversion
