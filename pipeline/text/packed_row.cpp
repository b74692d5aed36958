// A packed row, and the transform that writes it into a batch.

#include "stoker/pipeline/text/packed_row.h"

#include <algorithm>
#include <list>
#include <memory>
#include <mutex>
#include <string>

#include "stoker/pipeline/text/packing.h"
#include "stoker/pipeline/text/wide_registers.h"

namespace stoker::text {
namespace detail {
namespace {

constexpr std::string_view source_count_prefix = "tokens_of_source_";

struct RowFields {
  std::span<std::int64_t> ids;
  std::span<std::int64_t> labels;
  std::span<std::int64_t> positions;
  std::span<std::int32_t> segments;
};

STOKER_WIDE_REGISTERS void write_ids(std::span<const Token> tokens, std::int64_t* out) {
  for (std::size_t i = 0; i < tokens.size(); ++i) out[i] = tokens[i] & ~masked;
}

STOKER_WIDE_REGISTERS void write_labels(std::span<const Token> tokens, std::int64_t* out) {
  for (std::size_t i = 0; i < tokens.size(); ++i) {
    const auto token = static_cast<std::int32_t>(tokens[i]);
    out[i] = token < 0 ? static_cast<std::int32_t>(ignored_label) : token;
  }
}

STOKER_WIDE_REGISTERS void write_places(std::size_t count, std::int32_t segment,
                                        std::int64_t* positions, std::int32_t* segments) {
  for (std::size_t i = 0; i < count; ++i) positions[i] = static_cast<std::int64_t>(i);
  for (std::size_t i = 0; i < count; ++i) segments[i] = segment;
}

// Returns how many tokens the row has.
std::size_t write_row(const PackedRow& row, const RowFields& out) {
  std::size_t at = 0;
  std::int32_t number = 0;
  for (const Segment& segment : row.segments()) {
    const std::span<const Token> tokens = row.tokens().subspan(at, segment.tokens());
    write_ids(tokens.first(segment.length), &out.ids[at]);
    write_places(segment.length, ++number, &out.positions[at], &out.segments[at]);
    if (row.shifts_labels()) {
      out.labels[at + segment.length - 1] = ignored_label;
      write_labels(tokens.subspan(1), &out.labels[at]);
    } else {
      write_labels(tokens.first(segment.length), &out.labels[at]);
      out.labels[at] = ignored_label;
    }
    at += segment.length;
  }
  std::ranges::fill(out.ids.subspan(at), row.pad_token());
  std::ranges::fill(out.labels.subspan(at), ignored_label);
  std::ranges::fill(out.positions.subspan(at), 0);
  std::ranges::fill(out.segments.subspan(at), 0);
  return at;
}

class RowEncoding final : public RecordParser {
 public:
  std::unique_ptr<FieldReader> reader(const DataInfo& /*data*/,
                                      const Schema& /*wanted*/) const override {
    throw ConfigError("packed rows have no features to choose from: batch them as they are");
  }
  std::shared_ptr<const Transform> default_transform() const override { return rows(); }
};

constinit const RowEncoding packed_row_encoding{};

class RowTransform final : public Transform {
 public:
  Schema fields(const DataInfo& data) const override {
    if (data.encoding != &packed_row_encoding)
      throw ConfigError("these records are no rows of tokens: pack them first");
    return data.fields;
  }

  RowWriter writer(const DataInfo& /*data*/) const override {
    const std::scoped_lock lock(mutex_);
    return [&tally = tallies_.emplace_back()](const Record& record, Row& row, Context& context) {
      const PackedRow packed(record.bytes);
      const RowFields out{row.field<std::int64_t>(0), row.field<std::int64_t>(1),
                          row.field<std::int64_t>(2), row.field<std::int32_t>(3)};
      tally.add(packed, context.identity().source, out.ids.size() - write_row(packed, out));
    };
  }

  Counts counts() const override {
    Counts all;
    const std::scoped_lock lock(mutex_);
    for (Tally& tally : tallies_) tally.add_to(all);
    return all;
  }

 private:
  // Each writer has its own, so its lock is contended only by a look at the statistics.
  class alignas(64) Tally {
   public:
    void add(const PackedRow& row, std::uint32_t source, std::size_t padding) {
      const std::scoped_lock lock(mutex_);
      own_.padding += padding;
      for (const Segment& segment : row.segments()) {
        const std::uint32_t index = source + segment.source;
        if (index >= own_.tokens_of_sources.size()) own_.tokens_of_sources.resize(index + 1);
        own_.tokens_of_sources[index] += segment.length;
        own_.documents += segment.begins_document ? 1 : 0;
        own_.split_documents += segment.begins_document && segment.is_cut ? 1 : 0;
      }
    }

    void add_to(Counts& all) {
      const std::scoped_lock lock(mutex_);
      all["padding"] += own_.padding;
      all["documents"] += own_.documents;
      all["split_documents"] += own_.split_documents;
      for (std::size_t source = 0; const std::uint64_t tokens : own_.tokens_of_sources) {
        all["tokens"] += tokens;
        all[std::string(source_count_prefix) + std::to_string(source++)] += tokens;
      }
    }

   private:
    std::mutex mutex_;
    TokenStatistics own_;
  };

  mutable std::mutex mutex_;
  mutable std::list<Tally> tallies_;
};

}  // namespace

PackedRow::PackedRow(std::span<const Segment> segments, const Options& options, BufferPool* pool) {
  std::size_t size = sizeof(Header) + segments.size_bytes();
  for (const Segment& segment : segments)
    size += pool == nullptr ? 0 : segment.tokens() * sizeof(Token);
  bytes_ = pool == nullptr ? Buffer(size) : pool->acquire(size);
  new (bytes_.data())
      Header{options.pad_token, static_cast<std::uint32_t>(segments.size()), options.shift_labels};
  std::ranges::uninitialized_copy(
      segments,
      std::span(reinterpret_cast<Segment*>(bytes_.data() + sizeof(Header)), segments.size()));
}

std::shared_ptr<BufferPool> token_pool() {
  return std::make_shared<BufferPool>(PoolOptions{.max_idle_bytes = std::size_t{16} << 20U});
}

DataInfo rows_info(const Options& options) {
  const Shape shape{static_cast<std::int64_t>(options.sequence_length)};
  return {.format = "rows",
          .encoding = &packed_row_encoding,
          .fields = {{"input_ids", DType::int64, shape, FieldRole::tokens},
                     {"labels", DType::int64, shape},
                     {"position_ids", DType::int64, shape},
                     {"segment_ids", DType::int32, shape}}};
}

}  // namespace detail

std::shared_ptr<const Transform> rows() {
  return std::make_shared<detail::RowTransform>();
}

TokenStatistics token_statistics(const Statistics& statistics) {
  Counts counts = counts_of(statistics);
  TokenStatistics all{counts["tokens"], counts["padding"], counts["documents"],
                      counts["split_documents"]};
  while (true) {
    const auto next = counts.find(std::string(detail::source_count_prefix) +
                                  std::to_string(all.tokens_of_sources.size()));
    if (next == counts.end()) return all;
    all.tokens_of_sources.push_back(next->second);
  }
}

}  // namespace stoker::text
