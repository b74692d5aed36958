#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "stoker/pipeline/text/tokens.h"

namespace stoker::text::detail {

/// The part of one document that lies in one row.
struct Segment {
  std::uint32_t length = 0;
  /// Its `Identity::source`, less that of its row.
  std::uint32_t source = 0;
  bool begins_document = true;
  /// Whether the document goes on in another row. Only a row's last segment can.
  bool is_cut = false;

  /// Where the tokens are, until they are fetched: how many of them are stored, in which file and
  /// at which byte. One more may be the end token.
  std::uint32_t stored = 0;
  std::uint32_t file = 0;
  std::uint64_t offset = 0;

  /// A segment that is cut has the document's next token too, which is its last label.
  std::size_t tokens() const noexcept { return length + (is_cut ? 1 : 0); }
};

/// The bytes of a row's record: a header, the segments, and their tokens one after another. The
/// form never leaves the process.
class PackedRow {
 public:
  /// A new row, whose tokens are yet to be written. Without a pool it has no room for them.
  PackedRow(std::span<const Segment> segments, const Options& options, BufferPool* pool);
  explicit PackedRow(Buffer bytes) noexcept : bytes_(std::move(bytes)) {}

  const Buffer& bytes() const noexcept { return bytes_; }
  std::int64_t pad_token() const noexcept { return header().pad_token; }
  bool shifts_labels() const noexcept { return header().shifts_labels; }

  std::span<const Segment> segments() const noexcept {
    return {reinterpret_cast<const Segment*>(bytes_.data() + sizeof(Header)), header().segments};
  }
  std::span<Token> tokens() const noexcept {
    return tokens_in(bytes_).subspan((sizeof(Header) + segments().size_bytes()) / sizeof(Token));
  }

 private:
  struct Header {
    std::int64_t pad_token = 0;
    std::uint32_t segments = 0;
    bool shifts_labels = false;
  };

  const Header& header() const noexcept { return *reinterpret_cast<const Header*>(bytes_.data()); }

  Buffer bytes_;
};

/// The heap would give the rows' memory back to the system after each job, and fault it in again.
std::shared_ptr<BufferPool> token_pool();

/// Describes records that are such rows.
DataInfo rows_info(const Options& options);

}  // namespace stoker::text::detail
