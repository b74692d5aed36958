#include "stoker/pipeline/formats/tfrecord_reader.h"

#include <algorithm>
#include <array>
#include <bit>
#include <chrono>
#include <cstring>
#include <optional>
#include <utility>

#include <fmt/format.h>
#include <isa-l/crc.h>

#include "stoker/pipeline/formats/shard_index.h"
#include "stoker/pipeline/formats/tfrecord.h"
#include "stoker/pipeline/io/byte_reader.h"
#include "stoker/pipeline/io/crc.h"

namespace stoker::detail {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::size_t header_size = 12;
constexpr std::size_t crc_size = 4;

// Where reaching the next header takes this long, the file is not in the page cache.
constexpr std::chrono::microseconds uncached_step(50);
constexpr int too_slow = 8;

constexpr const char* corrupt_payload = "the record is corrupt: its CRC does not match its bytes";

// Whether the CRC in the four bytes after `data` is that of `data`.
bool crc_follows(const std::byte* data, std::size_t size) {
  // ISA-L only reads the bytes, whatever its signature says. Small records save a call this way.
  auto* bytes = reinterpret_cast<unsigned char*>(const_cast<std::byte*>(data));
  const std::uint32_t crc =
      size < large_record ? ~crc32_iscsi(bytes, static_cast<int>(size), ~0U) : crc32c({data, size});
  std::uint32_t stored = 0;
  std::memcpy(&stored, data + size, crc_size);
  return stored == masked(crc);
}

std::optional<std::uint64_t> length_in(const std::byte* header) {
  std::uint64_t length = 0;
  std::memcpy(&length, header, sizeof(length));
  return crc_follows(header, sizeof(length)) ? std::optional(length) : std::nullopt;
}

class TfRecordReader final : public Reader<Record> {
 public:
  TfRecordReader(const DataFile& file, const ReaderTuning& tuning, BufferPool& pool)
      : file_(&file), tuning_(tuning), pool_(&pool) {}

  bool seek(std::uint64_t offset) override {
    searching_ = (offset & in_damage) != 0;
    refused_ = (offset & at_refused) != 0;
    start_ = offset & ~(in_damage | at_refused);
    return true;
  }

  bool read(RecordSink<Record>& out) override {
    try {
      if (!in_) open(out.stop_token());
      if (std::exchange(refused_, false) && !pass_refused()) return false;
      if (searching_ && !find_header(out.wanted_bytes())) return !in_->buffered().empty();
      stepped_over_ = 0;
      do {
        if (!read_record(out)) return false;
      } while (goes_on(out));
      in_->release_block();
      return true;
    } catch (const DataError& error) {
      throw located(out, error.what());
    }
  }

  std::size_t size_bytes() const override { return in_ ? in_->size_bytes() : 0; }

 private:
  DataError located(const RecordSink<Record>& out, const std::string& problem) const {
    return {{file_->path, out.record(), in_ ? in_->offset() : 0}, problem};
  }

  void open(const std::stop_token& stop) {
    File file(*file_, stop);
    const auto began = std::chrono::steady_clock::now();
    const std::string head = file.head(header_size);
    // A first read is often a little slow in the page cache too, so only a long one decides.
    if (std::chrono::steady_clock::now() - began > slow_step) slowness_ = too_slow;
    const Compression compression =
        is_tfrecord(head) ? Compression::none : detect_compression(head);
    in_.emplace(std::move(file), compression, *pool_, tuning_.whole_limit);
    in_->limit_expansion(tuning_.limits.max_expansion);
    skip_to(*in_, start_);
  }

  // A block that is read for small records has the next ones in it too. So where most records are
  // to be stepped over, it takes a run of very small ones to make that worth while.
  void note_length(std::uint64_t length) noexcept {
    constexpr std::size_t page = 4096;
    tiny_in_a_row_ = length < page ? std::min(tiny_in_a_row_ + 1, 8) : 0;
    small_ = tuning_.steps_over_small() && in_->can_seek() && !file_->remote && slowness_ < too_slow
                 ? tiny_in_a_row_ == 8
                 : length < large_record;
  }

  // Stepping over a record costs one more read, so slow storage is read straight through, if the
  // window has room for the bytes.
  bool steps_over(std::size_t length) const noexcept {
    if (!in_->can_seek() || tuning_.stepping == Stepping::never) return false;
    if (small_)
      return tuning_.steps_over_small() && !file_->remote && length > tuning_.length_that_fits;
    if (length > tuning_.length_that_fits) return true;
    if (!file_->remote) return slowness_ < too_slow;
    return tuning_.stepping == Stepping::to_save_reading && length >= worth_a_request;
  }

  // Large records are read one by one, unless each read has a high price.
  bool in_blocks(const RecordSink<Record>& out) const noexcept {
    return small_ || (!stepping_ && out.wanted_bytes() > usual_block_bytes);
  }

  // A call ends with its block, so that it makes one system call and its records stay together.
  bool goes_on(const RecordSink<Record>& out) const {
    if (searching_ || refused_ || stepped_over_ >= 64) return false;
    if (!in_->is_plain() || !in_blocks(out)) return !out.full();
    return has_whole_record() && (!out.full() || in_->buffered().size() < out.wanted_bytes() / 4);
  }

  bool fill_header(const RecordSink<Record>& out) {
    if (in_blocks(out)) return in_->fill(header_size, out.wanted_bytes());
    if (!stepping_) return in_->fill(header_size);
    const auto limit = tuning_.stepping == Stepping::to_save_reading ? slow_step : uncached_step;
    const auto began = std::chrono::steady_clock::now();
    const bool filled = in_->fill(header_size);
    const bool slow = std::chrono::steady_clock::now() - began > limit;
    slowness_ = slow ? slowness_ + 3 : std::max(slowness_ - 1, 0);
    return filled;
  }

  // Records of one size have one header, which needs checking only once.
  std::optional<std::uint64_t> length_at(const std::byte* header) {
    if (!last_length_ || std::memcmp(header, last_header_.data(), header_size) != 0) {
      std::memcpy(last_header_.data(), header, header_size);
      last_length_ = length_in(header);
    }
    return last_length_;
  }

  bool has_whole_record() const {
    const std::span<const std::byte> bytes = in_->buffered();
    std::uint64_t length = 0;
    if (bytes.size() < header_size + crc_size) return false;
    std::memcpy(&length, bytes.data(), sizeof(length));
    return length <= bytes.size() - header_size - crc_size;
  }

  // False at the end of the file.
  bool read_record(RecordSink<Record>& out) {
    if (!fill_header(out)) {
      if (in_->buffered().empty()) return false;
      throw cut_short("the record's header", in_->buffered().size(), header_size);
    }
    const std::optional<std::uint64_t> length = length_at(in_->buffered().data());
    if (!length) {
      const char* problem = in_->offset() == 0
                                ? "this is no TFRecord file, or its first bytes are damaged"
                                : "the record's header is corrupt: its CRC does not match";
      out.add_bad(located(out, problem), in_->offset() | in_damage);
      searching_ = true;
      return true;
    }
    refused_ = *length > std::min(tuning_.limits.max_record_size, at_refused);
    if (refused_) {
      const std::string problem = fmt::format(
          "the record claims {} bytes, and the limit is {}. If it is sound, raise "
          "--max_record_size.",
          *length, tuning_.limits.max_record_size);
      out.add_bad(located(out, problem), in_->offset() | at_refused);
      return true;
    }
    note_length(*length);
    read_payload(*length, out);
    return true;
  }

  // It has a call of its own, so that the refusal need not wait for gigabytes to go by. False if
  // the file ends within the record, which has had its one error.
  bool pass_refused() {
    const auto length = in_->fill(header_size) ? length_in(in_->buffered().data()) : std::nullopt;
    if (!length) throw DataError("there is no record at the saved position");
    return in_->skip(header_size + crc_size) && in_->skip(*length);
  }

  void read_payload(std::size_t length, RecordSink<Record>& out) {
    const std::uint64_t offset = in_->offset();
    const std::size_t size = header_size + length + crc_size;
    if (in_->can_seek() && size > in_->file_size() - offset) {
      throw cut_short("the record", in_->file_size() - offset, size);
    }
    stepping_ = steps_over(length);
    if (stepping_) {
      ++stepped_over_;
      in_->skip(size);
      out.add({.offset = offset, .unfetched = length}, offset + size);
      return;
    }
    if (!in_->fill(size, in_blocks(out) ? out.wanted_bytes() : header_size)) {
      throw cut_short("the record", in_->buffered().size(), size);
    }
    const std::span<const std::byte> payload = in_->buffered().subspan(header_size, length);
    if (!crc_follows(payload.data(), length)) {
      out.add_bad(located(out, corrupt_payload), offset + size);
    } else if (length <= tuning_.share_limit || 2 * length >= in_->block_size()) {
      out.add({.bytes = in_->share(header_size, length), .offset = offset}, offset + size);
    } else {
      Buffer copy = small_ ? Buffer(length) : pool_->acquire(length);
      std::ranges::copy(payload, copy.data());
      out.add({.bytes = std::move(copy), .offset = offset}, offset + size);
    }
    in_->consume(size);
  }

  // Looks through about `limit` bytes for a sound header. A wrong one passes once in 2^32 tries.
  bool find_header(std::size_t limit) {
    for (std::size_t tried = 0; tried < limit; ++tried) {
      if (!in_->fill(header_size, limit)) {
        in_->consume(in_->buffered().size());
        return false;
      }
      // A crash leaves long runs of zeros, and no header is all zeros.
      const std::span<const std::byte> bytes = in_->buffered();
      const auto zeros = static_cast<std::size_t>(
          std::ranges::find_if(bytes, [](std::byte one) { return one != std::byte{0}; }) -
          bytes.begin());
      if (zeros >= header_size) {
        in_->consume(zeros - header_size + 1);
        tried += zeros - header_size;
        continue;
      }
      const std::byte* header = bytes.data();
      searching_ = header[7] != std::byte{0} || !length_in(header);
      if (!searching_) return true;
      in_->consume(1);
    }
    in_->fill(header_size, limit);
    return false;
  }

  static DataError cut_short(const char* what, std::size_t found, std::size_t expected) {
    return DataError(fmt::format("{} is cut short ({} of {} bytes)", what, found, expected));
  }

  const DataFile* file_;
  ReaderTuning tuning_;
  BufferPool* pool_;
  std::optional<ByteReader> in_;
  std::uint64_t start_ = 0;
  bool small_ = false;  // Whether the last record was, and so the next one probably is.
  bool searching_ = false;
  bool refused_ = false;
  std::array<std::byte, header_size> last_header_{};
  std::optional<std::uint64_t> last_length_;
  int tiny_in_a_row_ = 0;
  int stepped_over_ = 0;  // In this call.
  int slowness_ = 0;      // Rises with each slow step, and sinks with the others.
  bool stepping_ = false;
};

}  // namespace

bool is_tfrecord(std::string_view head) {
  return head.size() >= header_size && length_in(reinterpret_cast<const std::byte*>(head.data()));
}

std::unique_ptr<Reader<Record>> make_tfrecord_reader(const DataFile& file,
                                                     const ReaderTuning& tuning, BufferPool& pool) {
  return std::make_unique<TfRecordReader>(file, tuning, pool);
}

void fetch_tfrecord(const DataFile& file, Record& record, BufferPool& pool,
                    const std::stop_token& stop) {
  const std::size_t length = std::exchange(record.unfetched, 0);
  Buffer bytes = pool.acquire(header_size + length + crc_size);
  File(file, stop).read(record.offset, bytes.span());
  if (length_in(bytes.data()) != length) throw_moved_record(file, record.offset);
  constexpr std::size_t payload_start = header_size;
  if (!crc_follows(bytes.data() + payload_start, length)) throw DataError(corrupt_payload);
  record.bytes = std::move(bytes).slice(payload_start, length);
}

}  // namespace stoker::detail
