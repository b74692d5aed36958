#include "stoker/pipeline/formats/lines.h"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include <fmt/format.h>

#include "stoker/pipeline/formats/shards.h"
#include "stoker/pipeline/formats/side_files.h"
#include "stoker/pipeline/io/text.h"

namespace stoker::detail {
namespace {

// A file whose lines end in CR alone would be one long line. Among other lines, a stray CR is part
// of its line, as it is for other tools.
bool has_inner_cr(std::string_view line) {
  return line.substr(0, line.find_last_not_of('\r') + 1).find('\r') != std::string_view::npos;
}

[[noreturn]] void refuse_line_ends() {
  throw DataError(
      "the line ends are CR alone, and only LF and CRLF end a line. Convert them, as with "
      "tr '\\r' '\\n'.");
}

class LineReader final : public Reader<Record> {
 public:
  LineReader(const DataFile& file, const ReaderTuning& tuning, BufferPool& pool, bool skips_blanks)
      : file_(&file),
        tuning_(tuning),
        longest_(tuning.limits.max_record_size / 16),
        pool_(&pool),
        skips_blanks_(skips_blanks) {}

  bool seek(std::uint64_t offset) override {
    dropping_ = (offset & in_damage) != 0;
    start_ = offset & ~in_damage;
    return true;
  }

  bool read(RecordSink<Record>& out) override {
    try {
      if (!in_) open(out.stop_token());
      do {
        if (!in_->fill(1, out.wanted_bytes())) {
          if (out.record() == 0 && has_inner_cr(begun_)) refuse_line_ends();
          if (!begun_.empty()) give("", out);
          return false;
        }
        if (out.record() == 0) check_first_line();
        take_buffered(out);
      } while (!out.full() && !dropping_);
      return true;
    } catch (const DataError& error) {
      throw located(out, error.what());
    }
  }

  std::size_t size_bytes() const override { return begun_.size() + (in_ ? in_->size_bytes() : 0); }

 private:
  DataError located(const RecordSink<Record>& out, const std::string& problem) const {
    return {{file_->path, out.record(), in_ ? in_->offset() - begun_.size() : 0}, problem};
  }

  void open(const std::stop_token& stop) {
    File file(*file_, stop);
    const Compression compression = compression_of(file);
    in_.emplace(std::move(file), compression, *pool_, tuning_.whole_limit);
    in_->limit_expansion(tuning_.limits.max_expansion);
    skip_to(*in_, start_);
    if (start_ > 0) return;
    in_->fill(3);
    if (buffered().starts_with("\xef\xbb\xbf")) in_->consume(3);
  }

  std::string_view buffered() const {
    return {reinterpret_cast<const char*>(in_->buffered().data()), in_->buffered().size()};
  }

  // What is wrong here is wrong with the whole file, so none of it may be read as lines.
  void check_first_line() {
    const std::string_view part = buffered().substr(0, buffered().find('\n'));
    if (part.find('\0') != std::string_view::npos) {
      throw DataError("the file is not text in UTF-8: it has zero bytes. Save it as UTF-8.");
    }
    const bool too_long = begun_.size() + part.size() > longest_;
    if (!too_long && part.size() == buffered().size()) return;
    if (has_inner_cr(begun_ + std::string(part)) && (too_long || !in_->fill(part.size() + 2))) {
      refuse_line_ends();
    }
  }

  // Up to the end of a line, or of the buffer.
  void take_buffered(RecordSink<Record>& out) {
    const std::string_view part = buffered().substr(0, buffered().find('\n'));
    const bool ends = part.size() < buffered().size();
    if (!dropping_ && begun_.size() + part.size() > longest_) {
      out.add_bad(located(out, fmt::format("the line has more than {} bytes, a sixteenth of "
                                           "--max_record_size",
                                           longest_)),
                  in_->offset() | in_damage);
      begun_ = {};
      dropping_ = true;
    }
    if (!dropping_ && ends) give(part, out);
    if (!dropping_ && !ends) begun_ += part;
    in_->consume(part.size() + (ends ? 1 : 0));
    dropping_ &= !ends;
  }

  // `last` is buffered, and completes what has `begun_`.
  void give(std::string_view last, RecordSink<Record>& out) {
    const std::uint64_t offset = in_->offset() - begun_.size();
    const std::uint64_t next = in_->offset() + std::min(last.size() + 1, buffered().size());
    const bool shares = begun_.empty() && last.size() <= tuning_.share_limit;
    std::string_view line = begun_.empty() ? last : std::string_view(begun_ += last);
    if (line.ends_with('\r')) line.remove_suffix(1);
    if (skips_blanks_ && line.find_first_not_of(" \t\r") == std::string_view::npos) {
      begun_.clear();
      return;
    }
    if (is_utf8(line)) {
      out.add(
          {.bytes = shares ? in_->share(0, line.size()) : Buffer::copy_of(line), .offset = offset},
          next);
    } else {
      out.add_bad(
          DataError({file_->path, out.record(), offset},
                    "the line is not UTF-8. Save the file as UTF-8, or convert it with iconv."),
          next);
    }
    begun_.clear();
  }

  const DataFile* file_;
  ReaderTuning tuning_;
  std::uint64_t longest_;
  BufferPool* pool_;
  bool skips_blanks_;
  std::optional<ByteReader> in_;
  std::uint64_t start_ = 0;
  std::string begun_;      // Of a line that began in an earlier block.
  bool dropping_ = false;  // The rest of a line that is too long.
};

class LinesCatalog final : public ShardCatalog {
 public:
  LinesCatalog(std::vector<DataFile> files, DataInfo info, std::size_t samples,
               const OpenOptions& options)
      : ShardCatalog(std::move(files), std::move(info), options.limits) {
    if (samples > 0) take_samples(options.stop, samples);
  }

  std::unique_ptr<Reader<Record>> reader(const DataFile& file, const ReaderTuning& tuning,
                                         BufferPool& pool) const override {
    return std::make_unique<LineReader>(file, tuning, pool, info_.encoding != Encoding::text);
  }

  void fetch(const DataFile& file, Record& record, BufferPool& /*pool*/,
             const std::stop_token& stop) const override {
    record.bytes = Buffer(std::exchange(record.unfetched, 0));
    File(file, stop).read(record.offset, record.bytes.span());
  }
};

}  // namespace

std::string_view textual_format_of(const DataFile& file) {
  constexpr std::uint64_t largest_description = std::uint64_t{1} << 20U;
  const std::string ending = extension_when_unpacked(file);
  if (ending == ".txt" || ending == ".text") return "text";
  if (ending == ".csv" || ending == ".tsv") return "csv";
  if (ending == ".jsonl" || ending == ".ndjson") return "jsonl";
  if (ending != ".json") return "";
  // Most such files describe the data beside them.
  const std::string name = lower_case(file_name(file));
  constexpr std::array splits{"train", "test", "val", "dev"};
  const bool is_data =
      !name.ends_with(ending) || file.size > largest_description ||
      std::ranges::any_of(splits, [&](auto word) { return name.starts_with(word); });
  return is_data ? "jsonl" : "";
}

bool suits_lines(const DataFile& file, std::string_view /*head*/) {
  return !textual_format_of(file).empty();
}

std::shared_ptr<const Catalog> open_lines(std::vector<DataFile> files, const OpenOptions& options) {
  return open_lines_as(std::move(files), {.format = "text", .encoding = Encoding::text}, 0,
                       options);
}

std::shared_ptr<const Catalog> open_lines_as(std::vector<DataFile> files, DataInfo info,
                                             std::size_t samples, const OpenOptions& options) {
  return std::make_shared<LinesCatalog>(std::move(files), std::move(info), samples, options);
}

}  // namespace stoker::detail
