// Files of records in a user's framing. The declarations are in format.h.

#include <utility>

#include <fmt/format.h>

#include "stoker/pipeline/formats/format.h"
#include "stoker/pipeline/formats/shards.h"

namespace stoker {
namespace detail {
namespace {

class FileStream final : public ByteStream {
 public:
  /// It reads `ahead` bytes more than it is asked for. The pool must outlive it.
  FileStream(File file, const ReaderTuning& tuning, BufferPool& pool, std::size_t ahead)
      : compression_(compression_of(file)),
        in_(std::move(file), compression_, pool, tuning.whole_limit),
        tuning_(tuning),
        ahead_(ahead) {
    in_.limit_expansion(tuning.limits.max_expansion);
  }

  std::uint64_t offset() const override { return in_.offset(); }
  bool at_end() override { return !in_.fill(1, ahead_); }

  Buffer read(std::size_t count) override {
    if (count > tuning_.limits.max_record_size) {
      throw DataError(fmt::format("it claims {} bytes, above --max_record_size={}", count,
                                  tuning_.limits.max_record_size));
    }
    if (!in_.fill(count, ahead_)) {
      throw DataError(fmt::format("it is cut short ({} of {} bytes). Fetch the file again.",
                                  in_.buffered().size(), count));
    }
    Buffer bytes = in_.share(0, count);
    in_.consume(count);
    if (count > tuning_.share_limit) return Buffer::copy_of(bytes.text());
    return bytes;
  }

  ByteReader& reader() noexcept { return in_; }
  std::size_t size_bytes() const { return in_.size_bytes(); }

 private:
  Compression compression_;
  ByteReader in_;
  ReaderTuning tuning_;
  std::size_t ahead_;
};

class FramedReader final : public Reader<Record> {
 public:
  FramedReader(const DataFile& file, const Framing& framing, const ReaderTuning& tuning,
               BufferPool& pool)
      : file_(&file), framing_(&framing), tuning_(tuning), pool_(&pool) {}

  bool seek(std::uint64_t offset) override {
    offset_ = offset;
    return true;
  }

  bool read(RecordSink<Record>& out) override {
    try {
      if (!in_) {
        in_.emplace(File(*file_, out.stop_token()), tuning_, *pool_, out.wanted_bytes());
        skip_to(in_->reader(), offset_);
      }
      do {
        std::optional<Buffer> bytes = (*framing_)(*in_);
        if (!bytes) return false;
        if (in_->offset() == offset_)
          throw ConfigError("the framing gave a record, but read no byte");
        add(std::move(*bytes), out);
      } while (!out.full());
      return true;
    } catch (const DataError& error) {
      throw DataError({file_->path, out.record(), offset_}, error.what());
    }
  }

  std::size_t size_bytes() const override { return in_ ? in_->size_bytes() : 0; }

 private:
  // An index keeps the length of the whole frame, which `fetch` then reads at once.
  void add(Buffer bytes, RecordSink<Record>& out) {
    Record record{.offset = std::exchange(offset_, in_->offset())};
    if (tuning_.stepping == Stepping::to_index) {
      record.unfetched = offset_ - record.offset;
    } else {
      record.bytes = std::move(bytes);
    }
    out.add(std::move(record), offset_);
  }

  const DataFile* file_;
  const Framing* framing_;
  ReaderTuning tuning_;
  BufferPool* pool_;
  std::optional<FileStream> in_;
  std::uint64_t offset_ = 0;  // Where the next record starts.
};

class FramedCatalog final : public ShardCatalog {
 public:
  FramedCatalog(std::vector<DataFile> files, DataInfo info, Framing framing,
                const OpenOptions& options)
      : ShardCatalog(std::move(files), std::move(info), options.limits),
        framing_(std::move(framing)) {
    take_samples(options.stop);
  }

  std::unique_ptr<Reader<Record>> reader(const DataFile& file, const ReaderTuning& tuning,
                                         BufferPool& pool) const override {
    return std::make_unique<FramedReader>(file, framing_, tuning, pool);
  }

  void fetch(const DataFile& file, Record& record, BufferPool& pool,
             const std::stop_token& stop) const override {
    const std::uint64_t length = std::exchange(record.unfetched, 0);
    FileStream in(File(file, stop), {.share_limit = SIZE_MAX, .limits = limits()}, pool, 0);
    skip_to(in.reader(), record.offset);
    in.reader().fill(length);
    std::optional<Buffer> bytes = framing_(in);
    if (!bytes) throw DataError("the file has shrunk since it was indexed");
    record.bytes = std::move(*bytes);
  }

 private:
  Framing framing_;
};

}  // namespace
}  // namespace detail

std::shared_ptr<const Catalog> open_framed(std::vector<DataFile> files, DataInfo info,
                                           Framing next_record, const OpenOptions& options) {
  if (!next_record) throw ConfigError("the framing is null");
  return std::make_shared<detail::FramedCatalog>(std::move(files), std::move(info),
                                                 std::move(next_record), options);
}

}  // namespace stoker
