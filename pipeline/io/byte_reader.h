#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <utility>

#include "stoker/pipeline/io/compression.h"
#include "stoker/pipeline/io/file.h"
#include "stoker/runtime/buffer.h"

namespace stoker::detail {

/// A file's bytes from front to back, decompressed, in pooled blocks that records can keep a share
/// of. Failures throw as `File`'s do, and the reader is then spent.
class ByteReader {
 public:
  /// A gzip file that inflates to at most `whole_limit` bytes is inflated at once. The pool must
  /// outlive the reader.
  ByteReader(File file, Compression compression, BufferPool& pool, std::size_t whole_limit = 0);
  /// For a gzip file that the caller has inflated.
  ByteReader(File file, Buffer whole) noexcept
      : file_(std::move(file)), compression_(Compression::gzip), block_(std::move(whole)) {}
  ByteReader(const ByteReader&) = delete;
  ByteReader& operator=(const ByteReader&) = delete;

  /// The offset of the first byte of `buffered`.
  std::uint64_t offset() const noexcept { return offset_; }
  std::span<const std::byte> buffered() const noexcept { return block_.span().subspan(used_); }

  /// Makes `buffered` at least `count` bytes long. False if the data ends first: it then holds the
  /// rest. A plain file is read `ahead` bytes further in the same call. Memory grows with the bytes
  /// that come, and not with `count`.
  bool fill(std::size_t count, std::size_t ahead = 0) {
    return block_.size() - used_ >= count || read_more(count, ahead);
  }

  /// A share of some buffered bytes. It keeps `block_size` bytes alive.
  Buffer share(std::size_t start, std::size_t count) const noexcept {
    return block_.slice(used_ + start, count);
  }
  std::size_t block_size() const noexcept { return block_.size(); }

  /// Moves past bytes that are buffered.
  void consume(std::size_t count) noexcept {
    used_ += count;
    offset_ += count;
  }
  /// Lets go of a large block that is mostly consumed. A reader calls it before it pauses.
  void release_block();
  /// Moves past any bytes. False if the data ends first.
  bool skip(std::uint64_t count);
  /// For a format that knows its own end. Only after the last byte does a compressed stream show
  /// its checksum, and a command its status.
  void skip_to_end() { skip(UINT64_MAX); }

  bool is_plain() const noexcept { return compression_ == Compression::none; }
  /// Whether it is plain, `file_size` is known, and `skip` reads nothing.
  bool can_seek() const noexcept { return is_plain() && file_.can_seek(); }
  /// See `Limits::max_expansion`. Until this is called there is no limit.
  void limit_expansion(std::uint64_t times) noexcept { max_expansion_ = times; }
  /// As stored, and 0 if it is not known.
  std::uint64_t file_size() const noexcept { return file_.size(); }
  /// The memory that it holds.
  std::size_t size_bytes() const;

 private:
  bool read_more(std::size_t count, std::size_t ahead);
  void read_plain(std::size_t count, std::size_t ahead);
  void read_compressed(std::size_t count);
  Buffer grown(std::span<const std::byte> kept, std::size_t wanted);
  bool next_piece();
  void check_expansion() const;

  File file_;
  Compression compression_;
  BufferPool* pool_ = nullptr;
  std::unique_ptr<Decompressor> decompressor_;
  Buffer block_;
  std::size_t used_ = 0;
  std::uint64_t offset_ = 0;
  Buffer piece_;  // Decompressed bytes, of which the block ends with the first `piece_used_`.
  std::size_t piece_used_ = 0;
  std::uint64_t decompressed_ = 0;
  std::uint64_t max_expansion_ = UINT64_MAX;
  std::uint64_t end_ = file_.has_size() ? file_.size() : UINT64_MAX;  // Where a plain file ends.
};

/// Up to `count` bytes from the start of a file, decompressed if it looks compressed and can be.
std::string decompressed_head(const File& file, std::size_t count);
inline std::string decompressed_head(const DataFile& file, std::size_t count) {
  return decompressed_head(File(file), count);
}

}  // namespace stoker::detail
