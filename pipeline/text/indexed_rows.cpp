#include "stoker/pipeline/text/indexed_rows.h"

#include <algorithm>
#include <optional>
#include <ranges>
#include <utility>

#include <boost/container/small_vector.hpp>
#include <fmt/format.h>

#include "stoker/pipeline/core/catalog_access.h"
#include "stoker/pipeline/io/content_sample.h"
#include "stoker/pipeline/text/document_index.h"
#include "stoker/pipeline/text/packed_row.h"
#include "stoker/runtime/sources.h"

namespace stoker::text::detail {
namespace {

// In Debian 12's Boost, a small vector's iterators do not say that they are contiguous.
auto span_of(auto& items) {
  return std::span(items.data(), items.size());
}

// Positions count the tokens of all the files, with the end tokens that are added.
class RowCuts {
 public:
  RowCuts(std::shared_ptr<const TokenCatalog> data, const Options& options)
      : data_(std::move(data)),
        options_{.sequence_length = options.sequence_length,
                 .pad_token = options.pad_token,
                 .shift_labels = options.shift_labels},
        eos_(eos_of(options)),
        extra_(eos_ && data_->lacks_end_token(*eos_) ? 1 : 0),
        firsts_{0} {
    for (const TokenFile& file : data_->token_files())
      firsts_.push_back(firsts_.back() + file.tokens + extra_ * file.records);
  }

  const TokenCatalog& data() const noexcept { return *data_; }
  std::uint64_t rows() const noexcept { return (firsts_.back() + length() - 1) / length(); }

  // What decides the cuts, beside the files.
  std::string settings() const {
    return fmt::format(":sequence_length={},{}{}", length(), to_string(data_->dtype()),
                       eos_ ? fmt::format(",eos_token={}", *eos_) : "");
  }

  std::uint32_t file_of(std::uint64_t row) const {
    return static_cast<std::uint32_t>(std::ranges::upper_bound(firsts_, row * length()) -
                                      firsts_.begin() - 1);
  }

  Buffer read(std::uint64_t row, const DocumentIndex& index, const std::stop_token& stop) const {
    const std::uint64_t end = std::min((row + 1) * length(), firsts_.back());
    Draft draft;
    for (std::uint64_t at = row * length(), file = file_of(row); at < end; at = firsts_[++file]) {
      const Range range{file, at - firsts_[file], std::min(end, firsts_[file + 1]) - firsts_[file]};
      if (range.begin == range.end) continue;
      data_->has_documents() ? add_documents(range, index, draft, stop)
                             : add_stream(range, index, draft, stop);
    }
    const PackedRow packed(span_of(draft.segments), options_, pool_.get());
    std::span<Token> rest = packed.tokens();
    for (const Segment& segment : draft.segments) {
      widen(data_->dtype(), span_of(draft.stored).subspan(segment.offset, segment.stored * width_),
            rest.first(segment.stored));
      if (segment.stored < segment.tokens()) rest[segment.stored] = eos_.value_or(0);
      rest = rest.subspan(segment.tokens());
    }
    return packed.bytes();
  }

 private:
  // Positions within one file.
  struct Range {
    std::size_t file = 0;
    std::uint64_t begin = 0;
    std::uint64_t end = 0;
  };
  // A segment's offset is into the stored bytes. A usual row takes no memory of the heap.
  struct Draft {
    boost::container::small_vector<Segment, 16> segments;
    boost::container::small_vector<std::byte, std::size_t{17} << 10U> stored;
  };

  std::uint64_t length() const noexcept { return options_.sequence_length; }

  // Adds a file's tokens to the draft's stored bytes, and returns those.
  std::span<const std::byte> read_stored(const Range& range, const DocumentIndex& index,
                                         Draft& draft, const std::stop_token& stop) const {
    const std::size_t before = draft.stored.size();
    draft.stored.resize(before + (range.end - range.begin) * width_,
                        boost::container::default_init);
    const std::span<std::byte> added = span_of(draft.stored).subspan(before);
    index.read(range.file, data_->token_files()[range.file].byte_of(range.begin), added, stop);
    return added;
  }

  // The token before the range tells whether it begins a document, and the one after is a label.
  void add_stream(const Range& range, const DocumentIndex& index, Draft& draft,
                  const std::stop_token& stop) const {
    const std::uint64_t all = data_->token_files()[range.file].tokens;
    const std::size_t lead = range.begin > 0 ? 1 : 0;
    const std::size_t before = draft.stored.size();
    const Range wider{range.file, range.begin - lead, std::min(range.end + 1, all)};
    boost::container::small_vector<Token, 4100> around(wider.end - wider.begin,
                                                       boost::container::default_init);
    widen(data_->dtype(), read_stored(wider, index, draft, stop), span_of(around));
    const auto end = around.begin() + static_cast<std::ptrdiff_t>(lead + range.end - range.begin);
    for (auto at = around.begin() + static_cast<std::ptrdiff_t>(lead); at != end;) {
      const auto last = eos_ ? std::find(at, end - 1, *eos_) : end - 1;
      Segment& segment = draft.segments.emplace_back(
          Segment{.length = static_cast<std::uint32_t>(last + 1 - at),
                  .begins_document = at == around.begin() || at[-1] == eos_,
                  .is_cut = *last != eos_ && range.end < all});
      segment.stored = static_cast<std::uint32_t>(segment.tokens());
      segment.offset = before + (at - around.begin()) * width_;
      at = last + 1;
    }
  }

  void add_documents(const Range& range, const DocumentIndex& index, Draft& draft,
                     const std::stop_token& stop) const {
    DocumentIndex::Block block = index.block_at(range.file, range.begin, extra_, stop);
    const auto start_of = [&](std::uint64_t document) {
      return block.starts[document - block.first] + extra_ * document;
    };
    const auto later = std::views::iota(block.first + 1, block.first + block.starts.size() - 1);
    std::uint64_t document =
        block.first + (std::ranges::upper_bound(later, range.begin, {}, start_of) - later.begin());
    const std::uint64_t first_stored = range.begin - extra_ * document;
    std::uint64_t all_stored = 0;
    for (std::uint64_t at = range.begin; at < range.end; ++document) {
      if (document + 1 == block.first + block.starts.size())
        block = index.block_of(range.file, document, stop);
      const std::uint64_t next = start_of(document + 1);
      if (start_of(document) > at || next < at) throw DataError("its index is damaged");
      if (next == at) continue;
      Segment& segment = draft.segments.emplace_back(
          Segment{.length = static_cast<std::uint32_t>(std::min(next, range.end) - at),
                  .begins_document = at == start_of(document),
                  .is_cut = next > range.end});
      segment.offset = draft.stored.size() + all_stored * width_;
      all_stored += segment.stored =
          static_cast<std::uint32_t>(std::min<std::uint64_t>(segment.tokens(), next - extra_ - at));
      at += segment.length;
    }
    read_stored({range.file, first_stored, first_stored + all_stored}, index, draft, stop);
  }

  std::shared_ptr<const TokenCatalog> data_;
  Options options_;
  std::optional<Token> eos_;
  std::uint64_t extra_;
  std::size_t width_ = size_of(data_->dtype());
  std::shared_ptr<BufferPool> pool_ = token_pool();
  std::vector<std::uint64_t> firsts_;  // The position of each file's first token.
};

class RowsByIndex final : public IndexedSource<Record> {
 public:
  explicit RowsByIndex(std::shared_ptr<const RowCuts> cuts) : cuts_(std::move(cuts)) {}

  std::string name() const override { return cuts_->data().name(); }
  std::string fingerprint() const override {
    return cuts_->data().fingerprint() + cuts_->settings();
  }
  bool is_same_data(std::string_view saved) const override {
    const std::string files = cuts_->data().fingerprint();
    if (saved == fingerprint() || !saved.starts_with(files + ":")) return saved == fingerprint();
    throw StateMismatch(
        fmt::format("the state was saved with {}, and the rows are now cut with {}. Restore it "
                    "with what it was "
                    "saved with.",
                    saved.substr(files.size() + 1), cuts_->settings().substr(1)));
  }
  std::vector<std::uint64_t> content_hashes() const override {
    return stoker::detail::sample_content(cuts_->data().files());
  }
  std::size_t prepare(std::size_t budget) override {
    return index_.emplace(cuts_->data().token_files(), budget).size_bytes();
  }

  std::uint64_t size() const override { return cuts_->rows(); }
  Identity identify(std::uint64_t row) const override {
    return {.file = cuts_->file_of(row), .record = row};
  }
  Record get(std::uint64_t /*row*/, const std::stop_token& /*stop*/) const override {
    return {.unfetched = 1};
  }

  void fetch(Record& record, const Identity& identity, const std::stop_token& stop) const {
    record = {.bytes = cuts_->read(identity.record, *index_, stop)};
  }

 private:
  std::shared_ptr<const RowCuts> cuts_;
  std::optional<DocumentIndex> index_;
};

class RowCatalog final : public Catalog {
 public:
  RowCatalog(std::shared_ptr<const TokenCatalog> tokens, const Options& options)
      : cuts_(std::make_shared<RowCuts>(std::move(tokens), options)) {
    info_ = rows_info(options);
    info_.records = cuts_->rows();
    files_.assign(cuts_->data().files().begin(), cuts_->data().files().end());
    stoker::detail::CatalogAccess::inherit(*this, cuts_->data());
  }

  bool can_permute() const override { return true; }
  Location locate(const Identity& identity, std::uint64_t /*offset*/) const override {
    return {files_.at(identity.file).path, identity.record};
  }

  stoker::detail::Records read(const stoker::detail::ReadPlan& plan) const override {
    const auto source = std::make_shared<RowsByIndex>(cuts_);
    SourceOptions options = plan.source;
    options.execution = Execution::compute;  // Only fetching touches the files.
    return {from_index(source, options), std::bind_front(&RowsByIndex::fetch, source)};
  }

 private:
  std::shared_ptr<const RowCuts> cuts_;
};

}  // namespace

std::shared_ptr<const Catalog> indexed_rows(std::shared_ptr<const TokenCatalog> tokens,
                                            const Options& options) {
  return std::make_shared<RowCatalog>(std::move(tokens), options);
}

}  // namespace stoker::text::detail
