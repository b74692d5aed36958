#include "stoker/pipeline/lc0/chunk_reader.h"

#include <algorithm>
#include <filesystem>
#include <utility>

#include <fmt/format.h>

#include "stoker/pipeline/io/byte_reader.h"
#include "stoker/pipeline/lc0/packed_record.h"
#include "stoker/pipeline/lc0/run_inflater.h"

namespace stoker::lc0::detail {
namespace {

using stoker::detail::ByteReader;
using stoker::detail::Compression;
using stoker::detail::CutShort;
using stoker::detail::File;

constexpr std::size_t version_size = 4;
// Self-play ends a game after 450 plies.
constexpr std::size_t longest_game = std::size_t{4} << 20U;
constexpr std::uint64_t checked_bytes = 8 * longest_game;

// Records have no checksum of their own, so a corrupt stream would give wrong ones before it fails.
// What comes before a cut is sound.
void check_stream(const File& file, Compression compression, BufferPool& pool) {
  const auto stream = make_decompressor(file, compression);
  const Buffer piece = pool.acquire(std::size_t{128} << 10U);
  try {
    for (std::uint64_t done = 0; done <= checked_bytes; done += piece.size()) {
      if (stream->read(piece.span()) == 0) return;
    }
  } catch (const CutShort&) {  // NOLINT(bugprone-empty-catch): it is reported at its record.
  }
}

bool keeps(const StoredRecord& record, const DataOptions& options, Random draws) {
  if (draws.below(options.down_sample.value_or(1)) != 0) return false;
  const std::optional<StoredRecord::Surprise> surprise = record.surprise();
  if (!surprise) return true;
  const double weight = options.diff_focus_q_weight;
  const double mean =
      (weight * surprise->q + surprise->policy) / (weight + options.diff_focus_pol_scale);
  // An infinite surprise and no slope make a NaN, which must keep the record.
  const bool drops = draws.uniform() >= options.diff_focus_min + options.diff_focus_slope * mean;
  return !drops;
}

class ChunkReader final : public Reader<Record> {
 public:
  ChunkReader(ChunkFile chunk, const ChunkReading& reading, Random draws, BufferPool& pool)
      : chunk_(std::move(chunk)), reading_(&reading), draws_(draws), pool_(&pool) {}

  bool seek(std::uint64_t offset) override {
    start_ = offset;
    return true;
  }

  bool read(RecordSink<Record>& out) override {
    if (chunk_.damage) throw DataError(*chunk_.damage);
    try {
      if (!in_ && !open()) return false;
      if (in_->offset() < start_) return approach_start();
      constexpr int most_for_one_call = 2048;  // However few are kept.
      for (int i = 0; i < most_for_one_call && !out.full(); ++i) {
        if (!read_record(out)) return false;
      }
      return true;
    } catch (const DataError& error) {
      throw located(out, error.what());
    }
  }

  std::size_t size_bytes() const override {
    return in_ ? std::max(in_->size_bytes(), in_->block_size()) : 0;
  }

 private:
  DataError located(const RecordSink<Record>& out, const std::string& problem) const {
    return {{chunk_.file.path, out.record(), in_ ? in_->offset() : 0}, problem};
  }

  // False for a chunk with no record.
  bool open() {
    File file = chunk_.open();
    const Compression compression = chunk_compression(file);
    std::optional<Buffer> whole;
    if (const std::size_t limit = reading_->whole_limit; compression == Compression::gzip) {
      whole = inflate_runs(file, limit, std::min(limit, longest_game), *pool_);
    }
    if (whole) {
      in_.emplace(std::move(file), std::move(*whole));
    } else {
      if (compression != Compression::none) check_stream(file, compression, *pool_);
      in_.emplace(std::move(file), compression, *pool_);
      in_->limit_expansion(reading_->limits.max_expansion);
    }
    if (!in_->fill(version_size)) {
      if (in_->buffered().empty()) return false;
      throw DataError(fmt::format("the record is cut short ({} bytes)", in_->buffered().size()));
    }
    size_ = record_size_at(in_->buffered().data());
    return true;
  }

  bool approach_start() {
    if (in_->skip(std::min(checked_bytes, start_ - in_->offset()))) return true;
    throw DataError("the chunk ends before the saved position");
  }

  // False at the end of the chunk.
  bool read_record(RecordSink<Record>& out) {
    if (!in_->fill(size_, out.wanted_bytes() / size_ * size_)) {
      if (in_->buffered().empty()) return false;
      throw DataError(
          fmt::format("the record is cut short ({} of {} bytes)", in_->buffered().size(), size_));
    }
    const std::uint64_t offset = in_->offset();
    const std::span<const std::byte> bytes = in_->buffered().first(size_);
    const StoredRecord record(bytes);
    Random draws = draws_;
    draws.discard(2 * out.record());
    if (const auto problem = record.problem(reading_->options.input_format)) {
      out.add_bad(located(out, *problem), offset + size_);
    } else if (keeps(record, reading_->options, draws)) {
      out.add({reading_->packed ? PackedRecord::pack(record) : Buffer::copy_of(bytes), offset},
              offset + size_);
    } else {
      out.pass_over();
    }
    in_->consume(size_);
    return true;
  }

  ChunkFile chunk_;
  const ChunkReading* reading_;
  Random draws_;
  BufferPool* pool_;
  std::optional<ByteReader> in_;
  std::uint64_t start_ = 0;
  std::size_t size_ = 0;  // The size of each record.
};

// Any other four bytes pass for such a size a few times in a million.
bool states_whole_records(const File& gzip) {
  constexpr std::uint64_t best_ratio = 1032;
  std::uint32_t size = 0;
  gzip.read(gzip.size() - sizeof(size), std::as_writable_bytes(std::span(&size, 1)));
  return size > 0 && size / best_ratio <= gzip.size() &&
         std::ranges::any_of(record_sizes, [&](std::size_t each) { return size % each == 0; });
}

}  // namespace

std::unique_ptr<Reader<Record>> make_chunk_reader(ChunkFile chunk, const ChunkReading& reading,
                                                  Random draws, BufferPool& pool) {
  return std::make_unique<ChunkReader>(std::move(chunk), reading, draws, pool);
}

Compression chunk_compression(const File& chunk) {
  const std::string head = chunk.head(version_size);
  // A version's number can look like the header of a zlib stream.
  return head.ends_with(std::string_view("\0\0\0", 3)) ? Compression::none
                                                       : stoker::detail::detect_compression(head);
}

bool is_complete(const ChunkFile& chunk) {
  if (chunk.damage || chunk.archive_length != 0) return !chunk.is_cut_short;
  if (chunk.file.size < version_size) return false;
  try {
    const File file = chunk.open();
    const Compression compression = chunk_compression(file);
    if (compression == Compression::none) {
      const std::string head = file.head(version_size);
      return file.size() % record_size_at(reinterpret_cast<const std::byte*>(head.data())) == 0;
    }
    if (compression == Compression::gzip && states_whole_records(file)) return true;
    const auto stream = make_decompressor(file, compression);
    const Buffer piece(std::size_t{128} << 10U);
    while (stream->read(piece.span()) > 0) {
    }
    return true;
  } catch (const CutShort&) {
    return false;
  } catch (const DataError&) {
    return std::filesystem::exists(
        chunk.file.path);  // It may have been renamed since it was listed.
  }
}

}  // namespace stoker::lc0::detail
