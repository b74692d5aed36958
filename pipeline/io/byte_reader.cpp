#include "stoker/pipeline/io/byte_reader.h"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "stoker/pipeline/io/file_system.h"

namespace stoker::detail {
namespace {

// Fixed, so that the place where a damaged stream stops does not depend on any setting.
constexpr std::size_t piece_size = std::size_t{128} << 10U;
// A count may come from a damaged header, so it is trusted with this much at first.
constexpr std::size_t trusted_size = std::size_t{8} << 20U;
constexpr std::uint64_t free_expansion = std::uint64_t{64} << 20U;

// Throws DataError if the file only looks compressed.
std::string decompress_start(const File& file, Compression compression, std::size_t count) {
  std::string plain(count, '\0');
  plain.resize(
      make_decompressor(file, compression)->read(std::as_writable_bytes(std::span(plain))));
  return plain;
}

}  // namespace

ByteReader::ByteReader(File file, Compression compression, BufferPool& pool,
                       std::size_t whole_limit)
    : file_(std::move(file)), compression_(compression), pool_(&pool) {
  if (compression == Compression::gzip) {
    if (std::optional<Buffer> whole = inflate_whole(file_, whole_limit, pool)) {
      block_ = std::move(*whole);
      return;
    }
  }
  decompressor_ = make_decompressor(file_, compression);
}

bool ByteReader::read_more(std::size_t count, std::size_t ahead) {
  if (is_plain()) {
    read_plain(count, ahead);
  } else {
    read_compressed(count);
  }
  return buffered().size() >= count;
}

Buffer ByteReader::grown(std::span<const std::byte> kept, std::size_t wanted) {
  const bool is_there = is_plain() && !file_.is_remote();
  Buffer block =
      pool_->acquire(is_there ? wanted : std::min(wanted, std::max(2 * kept.size(), trusted_size)));
  std::ranges::copy(kept, block.data());
  return block;
}

void ByteReader::read_plain(std::size_t count, std::size_t ahead) {
  const std::size_t wanted =
      std::min<std::uint64_t>(count + std::min(ahead, SIZE_MAX - count), end_ - offset_);
  while (buffered().size() < count && offset_ + buffered().size() < end_) {
    const std::size_t kept = buffered().size();
    Buffer block = grown(buffered(), wanted);
    const std::size_t got = file_.read_some(offset_ + kept, block.span().subspan(kept));
    if (got == 0) {
      end_ = offset_ + kept;
    } else {
      block_ = std::move(block).slice(0, kept + got);
      used_ = 0;
    }
  }
}

// Only bytes that straddle two pieces are copied, into a block of their own.
void ByteReader::read_compressed(std::size_t count) {
  if (!next_piece()) return;
  if (const std::size_t kept = buffered().size();
      kept <= piece_used_ && piece_.size() - piece_used_ + kept >= count) {
    const std::size_t start = std::exchange(piece_used_, 0) - kept;
    const std::size_t size = piece_.size() - start;
    block_ = std::exchange(piece_, {}).slice(start, size);
    used_ = 0;
    return;
  }
  Buffer block = grown(buffered(), count);
  std::size_t filled = buffered().size();
  while (filled < count && next_piece()) {
    if (filled == block.size()) block = grown(block.span(), count);
    const std::size_t part = std::min(block.size() - filled, piece_.size() - piece_used_);
    std::ranges::copy(piece_.span().subspan(piece_used_, part), block.data() + filled);
    filled += part;
    piece_used_ += part;
    if (piece_used_ == piece_.size()) {
      piece_ = {};
      piece_used_ = 0;
    }
  }
  block_ = std::move(block).slice(0, filled);
  used_ = 0;
}

bool ByteReader::next_piece() {
  if (piece_.empty() && decompressor_) {
    check_expansion();
    Buffer piece = pool_->acquire(piece_size);
    const std::size_t size = decompressor_->read(piece.span());
    piece_ = std::move(piece).slice(0, size);
    decompressed_ += size;
  }
  return !piece_.empty();
}

void ByteReader::check_expansion() const {
  if (decompressed_ <= free_expansion) return;
  const std::uint64_t consumed = std::max<std::uint64_t>(decompressor_->consumed(), 1);
  if ((decompressed_ - 1) / consumed < max_expansion_) return;
  throw DataError(
      fmt::format("the {} stream gives {} bytes for its first {}, which is over {} times as many. "
                  "If the data is sound, raise --max_expansion.",
                  to_string(compression_), decompressed_, consumed, max_expansion_));
}

void ByteReader::release_block() {
  constexpr std::size_t large_block = std::size_t{1} << 20U;
  const bool is_whole_file = !is_plain() && !decompressor_;
  if (block_.size() < large_block || buffered().size() > block_.size() / 4 || is_whole_file) return;
  block_ = Buffer::copy_of(buffered());
  used_ = 0;
}

bool ByteReader::skip(std::uint64_t count) {
  while (count > buffered().size()) {
    count -= buffered().size();
    consume(buffered().size());
    if (can_seek()) {
      const std::uint64_t skipped = std::min(count, end_ - offset_);
      offset_ += skipped;
      return skipped == count;
    }
    file_.check_stop();
    if (!fill(1, piece_size - 1)) return false;
  }
  consume(count);
  return true;
}

std::size_t ByteReader::size_bytes() const {
  return buffered().size() + piece_.size() + file_.size_bytes() +
         (decompressor_ ? decompressor_->size_bytes() : 0);
}

std::string decompressed_head(const File& file, std::size_t count) {
  std::string head = file.head(std::max<std::size_t>(count, 4));
  const Compression compression = detect_compression(head);
  if (compression == Compression::none) return head;
  if (file.is_remote()) {
    // The bytes that are kept mostly give enough, which saves a request or a run of the command.
    try {
      std::string plain =
          decompress_start(File::in_memory(file.head(RemoteFile::head_size)), compression, count);
      if (plain.size() == count) return plain;
    } catch (const DataError&) {  // NOLINT(bugprone-empty-catch): the whole file will tell.
    }
  }
  try {
    return decompress_start(file, compression, count);
  } catch (const DataError&) {
    return head;
  }
}

}  // namespace stoker::detail
