#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <stop_token>
#include <vector>

#include "stoker/pipeline/io/file.h"
#include "stoker/pipeline/text/token_file.h"

namespace stoker::text::detail {

/// One pipeline's access to some files of tokens. Any thread may use it. Failures of the data throw
/// DataError with the problem alone.
///
/// An index can have a billion documents, so it is read in blocks as they are needed, and those are
/// kept as far as the memory goes.
class DocumentIndex {
 public:
  /// Some neighbouring records of one file.
  struct Block {
    std::uint64_t first = 0;
    /// The token at which each starts, and then the one at which the last ends.
    std::span<const std::uint64_t> starts;
    std::vector<std::uint64_t> own;  // Holds those, unless the index does.
  };

  /// The files must outlive it.
  DocumentIndex(std::span<const TokenFile> files, std::size_t memory_budget);

  /// The most that it will hold.
  std::size_t size_bytes() const noexcept { return size_bytes_; }

  Block block_of(std::size_t file, std::uint64_t record, const std::stop_token& stop) const;
  /// The block whose records have that token, where each is counted as `extra` tokens longer.
  Block block_at(std::size_t file, std::uint64_t token, std::uint64_t extra,
                 const std::stop_token& stop) const;

  void read(std::size_t file, std::uint64_t offset, std::span<std::byte> bytes,
            const std::stop_token& stop) const;

 private:
  struct Slot {
    /// One more than the token at which the block starts, or 0 until that is read.
    std::atomic<std::uint64_t> start_mark = 0;
    std::atomic<const std::vector<std::uint64_t>*> starts = nullptr;
  };
  struct OpenFile {
    std::once_flag opened;
    std::optional<stoker::detail::File> local;
    std::vector<Slot> slots;
  };

  OpenFile& open(std::size_t file) const;
  std::uint64_t start_of_block(std::size_t file, std::uint64_t block,
                               const std::stop_token& stop) const;

  std::span<const TokenFile> files_;
  std::size_t size_bytes_ = 0;
  mutable std::vector<OpenFile> open_;

  mutable std::mutex mutex_;
  mutable std::size_t room_ = 0;
  mutable std::deque<std::vector<std::uint64_t>> kept_;
};

}  // namespace stoker::text::detail
