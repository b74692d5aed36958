#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>

#include "stoker/pipeline/core/open_options.h"
#include "stoker/pipeline/io/byte_reader.h"

namespace stoker::detail {

/// From here on, a record gets a read and a buffer to itself.
inline constexpr std::size_t large_record = std::size_t{32} << 10U;

/// From here on, a request of its own to slow storage takes less time than the bytes.
inline constexpr std::size_t worth_a_request = std::size_t{1} << 20U;
/// Where reaching the next header takes this long, reading the whole file is quicker.
inline constexpr std::chrono::microseconds slow_step(5000);

/// Set in a resume offset that lies in damage, from where the next record must be searched for.
inline constexpr std::uint64_t in_damage = std::uint64_t{1} << 62U;
/// Set in one that is the start of a record over the limit, which has been reported.
inline constexpr std::uint64_t at_refused = std::uint64_t{1} << 61U;

/// Why a reader may step over a large record of a file that can seek, and leave it `unfetched`.
enum class Stepping : std::uint8_t {
  never,
  /// Most records are another worker's, or in a cache.
  to_save_reading,
  /// A file has one reader, while any number can fetch. It pays for files in the page cache.
  to_read_in_parallel,
  /// Only the records' places are wanted. A reader must step over each whose bytes in the file are
  /// not the record's own, however small.
  to_index,
};

/// How to read a file of records. Apart from the limits, none of it changes which records come.
///
/// Small records share the block that they were read in, unless the blocks that a window keeps
/// alive would pass a sixteenth of the budget. A reader steps over a large record of a plain file
/// that is in the page cache, so that the window holds none of its bytes. With several workers or a
/// cache, it also does so on storage that answers within 5 ms, and it always does where the bytes
/// would not fit the window. libdeflate inflates a gzip file whole if that takes at most 32M and a
/// small part of the budget. Otherwise ISA-L streams it.
struct ReaderTuning {
  /// Whether records below `large_record` are worth stepping over too. Fetching one by itself takes
  /// about as long as reading 16K of its neighbours.
  bool steps_over_small() const noexcept {
    return stepping == Stepping::to_index || unwanted_bytes > (std::size_t{16} << 10U);
  }

  Stepping stepping = Stepping::never;
  /// About how many bytes of other workers' records lie between two of this one's.
  std::size_t unwanted_bytes = 0;
  /// The later stages have the memory to hold records of this length whole.
  std::size_t length_that_fits = 0;
  /// See ByteReader.
  std::size_t whole_limit = 0;
  /// A record up to this size keeps a share of its block. A larger one is copied out of it.
  std::size_t share_limit = 0;
  Limits limits;
  /// See ReadPlan.
  std::atomic<std::uint64_t>* passed_over = nullptr;
};

/// Takes a new reader to a saved position.
inline void skip_to(ByteReader& in, std::uint64_t offset) {
  if (!in.skip(offset)) throw DataError("the file ends before the saved position");
}

}  // namespace stoker::detail
