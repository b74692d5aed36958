#include "stoker/pipeline/formats/rows.h"

#include <algorithm>
#include <optional>
#include <utility>

#include <fmt/format.h>

#include "stoker/pipeline/core/located.h"
#include "stoker/pipeline/io/byte_reader.h"
#include "stoker/pipeline/io/content_sample.h"
#include "stoker/runtime/messages/units.h"
#include "stoker/runtime/sources.h"

namespace stoker::detail {
namespace {

constexpr std::size_t row_piece = std::size_t{1} << 20U;

bool is_stream(const RowFile& part) {
  return part.compression != Compression::none || !can_seek(part.file);
}

// A gzip trailer has the size, modulo 2^32, which saves a pass over a sound file.
bool gzip_has_size(const RowFile& part, std::uint64_t size) {
  constexpr std::uint64_t most_expansion = 1032;
  std::uint32_t stated = 0;
  if (part.compression != Compression::gzip || !can_seek(part.file) ||
      part.file.size < sizeof(stated) || size / most_expansion > part.file.size) {
    return false;
  }
  File(part.file).read(part.file.size - sizeof(stated),
                       std::as_writable_bytes(std::span(&stated, 1)));
  return stated == static_cast<std::uint32_t>(size);
}

// Counts no further than just beyond `most`.
std::uint64_t size_of_stream(RowFile& part, std::uint64_t most, const Limits& limits,
                             const std::stop_token& stop) {
  BufferPool pool;
  ByteReader in(File(part.file, stop), part.compression, pool);
  in.limit_expansion(limits.max_expansion);
  try {
    while (in.offset() <= most && in.fill(1, row_piece)) {
      if (stop.stop_requested()) throw Cancelled("opening the data was cancelled");
      in.consume(in.buffered().size());
    }
  } catch (const CutShort& error) {
    part.problem = error.what();
  }
  return in.offset();
}

std::uint64_t unpacked_size(RowFile& part, std::optional<std::uint64_t> expected,
                            const Limits& limits, const std::stop_token& stop) {
  const std::uint64_t most = limits.max_decompressed_size;
  const bool known = expected && (*expected > most || gzip_has_size(part, *expected));
  const std::uint64_t size =
      known ? *expected : size_of_stream(part, expected.value_or(most), limits, stop);
  if (size <= most) return size;
  throw DataError(fmt::format("it unpacks to {} or more, above --max_decompressed_size={}",
                              format_bytes(size), format_bytes(most)));
}

class RowSource final : public IndexedSource<Record> {
 public:
  /// The parts are the catalog's.
  RowSource(std::shared_ptr<const Catalog> data, std::span<const RowFile> parts)
      : catalog_(std::move(data)), parts_(parts), firsts_{0}, starts_{0} {
    for (const RowFile& part : parts) {
      firsts_.push_back(firsts_.back() + part.rows + (part.problem.empty() ? 0 : 1));
      starts_.push_back(starts_.back() + part.rows * part.row_size);
    }
  }

  std::string name() const override { return catalog_->name(); }

  // The same files give other batches as arrays, so a state suits only one of the two readings.
  std::string fingerprint() const override {
    return catalog_->fingerprint().append(is_interpreted() ? as_images : "");
  }

  bool is_same_data(std::string_view saved) const override {
    const bool was_interpreted = saved.ends_with(as_images);
    if (was_interpreted) saved.remove_suffix(as_images.size());
    if (!catalog_->is_same_data(saved)) return false;
    if (was_interpreted == is_interpreted()) return true;
    throw StateMismatch(fmt::format("the state was saved when {} was read as {}", name(),
                                    was_interpreted
                                        ? "labelled images. Leave out --format=arrays."
                                        : "plain arrays. --format=arrays reads it so again."));
  }

  std::vector<std::uint64_t> content_hashes() const override {
    return sample_content(catalog_->files());
  }

  // What does not fit in memory, and cannot seek, is unpacked into the temporary folder.
  std::size_t prepare(std::size_t budget) override {
    const std::uint64_t total = starts_.back();
    const bool scattered =
        std::ranges::any_of(parts_, [](const RowFile& part) { return !!part.gather; });
    if (total <= budget / 2 && (scattered || total <= std::size_t{1} << 30U)) {
      std::byte* end = memory_.emplace(total).data();
      for (const RowFile& part : parts_) {
        part.read([&](auto bytes) { end = std::ranges::copy(bytes, end).out; });
      }
      return total;
    }
    if (scattered) {
      throw ConfigError(fmt::format(
          "{} is in Fortran order, so its {} must fit in half of the memory budget. Raise "
          "--memory_budget, or save it again with numpy.ascontiguousarray.",
          name(), format_bytes(total)));
    }
    for (std::size_t i = 0; i < parts_.size(); ++i) {
      if (!is_stream(parts_[i])) continue;
      if (!unpacked_) unpacked_.emplace(File::temporary());
      starts_[i] = unpacked_->size();
      parts_[i].read([&](auto bytes) { unpacked_->append(bytes); });
    }
    return 0;
  }

  std::uint64_t size() const override { return firsts_.back(); }

  Identity identify(std::uint64_t index) const override {
    const auto first = std::ranges::upper_bound(firsts_, index) - 1;
    return {.file = static_cast<std::uint32_t>(first - firsts_.begin()), .record = index - *first};
  }

  Record get(std::uint64_t index, const std::stop_token& /*stop*/) const override {
    const Identity identity = identify(index);
    const RowFile& part = parts_[identity.file];
    const std::uint64_t row = identity.record;
    Record record{.offset = part.header_size + row * part.row_size};
    return at_record(*catalog_, identity, record.offset, [&] {
      if (row == part.rows) throw DataError(part.problem);
      if (!part.labels.empty()) record.label = part.labels[row];
      record.unfetched = memory_ ? 0 : part.row_size;
      if (!memory_) return std::move(record);
      const std::uint64_t start = starts_[identity.file];
      record.bytes = part.gather ? part.gather(memory_->span().subspan(start), row)
                                 : memory_->slice(start + row * part.row_size, part.row_size);
      if (part.convert) record.bytes = part.convert(record.bytes, row);
      return std::move(record);
    });
  }

  void fetch(Record& record, const Identity& identity, const std::stop_token& stop) const {
    const RowFile& part = parts_[identity.file];
    record.bytes = Buffer(std::exchange(record.unfetched, 0));
    if (is_stream(part)) {
      unpacked_->read(starts_[identity.file] + record.offset - part.header_size,
                      record.bytes.span());
    } else {
      File(part.file, stop).read(record.offset, record.bytes.span());
    }
    if (part.convert) record.bytes = part.convert(record.bytes, identity.record);
  }

 private:
  static constexpr std::string_view as_images = ":as-images";

  bool is_interpreted() const { return std::ranges::any_of(parts_, &RowFile::is_interpreted); }

  std::shared_ptr<const Catalog> catalog_;
  std::span<const RowFile> parts_;
  std::vector<std::uint64_t> firsts_;  // The index of each part's first record.
  std::vector<std::uint64_t> starts_;  // Where each part's rows start, in one of the next two.
  std::optional<Buffer> memory_;
  std::optional<File> unpacked_;
};

}  // namespace

void RowFile::measure(std::optional<std::uint64_t> claimed, const Limits& limits,
                      const std::stop_token& stop) {
  in_file(file, [&] {
    if (row_size > limits.max_record_size) {
      throw DataError(fmt::format("each record has {} bytes, above --max_record_size={}", row_size,
                                  limits.max_record_size));
    }
    const std::uint64_t expected = header_size + claimed.value_or(0) * row_size;
    const std::uint64_t size =
        is_stream(*this)
            ? unpacked_size(*this, claimed ? std::optional(expected) : std::nullopt, limits, stop)
            : file.size;
    rows = std::min(claimed.value_or(UINT64_MAX), (size - std::min(size, header_size)) / row_size);
    if (claimed ? size < expected : size != header_size + rows * row_size) {
      problem = fmt::format("the file is cut short at byte {}, in record {}{}", size, rows,
                            claimed ? fmt::format(" of {}", *claimed) : "");
    } else if (claimed && size > expected) {
      problem = "the file is longer than its header says";
    }
    if (!problem.empty() && (rows == 0 || (gather && size < expected))) throw DataError(problem);
  });
}

void RowFile::read(const std::function<void(std::span<const std::byte>)>& take) const {
  in_file(file, [&] {
    BufferPool pool;
    ByteReader in(File(file), compression, pool);
    in.skip(header_size);
    for (std::uint64_t left = rows * row_size; left > 0;) {
      if (!in.fill(1, row_piece)) throw DataError("the file ends before its last record");
      const std::size_t count = std::min<std::uint64_t>(left, in.buffered().size());
      take(in.buffered().first(count));
      in.consume(count);
      left -= count;
    }
    // A stream's checksum comes at its end.
    if (problem.empty() && in.fill(1)) throw DataError("the file is longer than its header says");
  });
}

RowCatalog::RowCatalog(std::vector<RowFile> parts, std::span<const DataFile> partners,
                       DataInfo info)
    : parts_(std::move(parts)) {
  info_ = std::move(info);
  info_.records = 0;
  for (const RowFile& part : parts_) {
    files_.push_back(part.file);
    *info_.records += part.rows;
    if (part.labels.empty()) continue;
    const std::int64_t largest = std::min(std::ranges::max(part.labels), INT64_MAX - 1);
    info_.classes = std::max(info_.classes.value_or(0), largest + 1);
  }
  files_.insert(files_.end(), partners.begin(), partners.end());
  if (!info_.class_names.empty()) info_.classes = std::ssize(info_.class_names);
}

Records RowCatalog::read(const ReadPlan& plan) const {
  const auto source = std::make_shared<RowSource>(shared_from_this(), parts_);
  SourceOptions options = plan.source;
  options.execution = Execution::compute;  // Only fetching touches the files.
  return {from_index(source, options), std::bind_front(&RowSource::fetch, source)};
}

}  // namespace stoker::detail
