#include "stoker/pipeline/formats/tables/csv.h"

#include <algorithm>
#include <optional>
#include <utility>

#include <fmt/format.h>

#include "stoker/pipeline/formats/side_files.h"
#include "stoker/pipeline/formats/tables/csv_layout.h"
#include "stoker/pipeline/formats/tables/table_catalog.h"
#include "stoker/pipeline/io/byte_reader.h"
#include "stoker/pipeline/io/text.h"

namespace stoker::detail {
namespace {

constexpr std::size_t csv_block_bytes = std::size_t{128} << 10U;
// A file's layout follows from this many bytes, and the types from the second number.
constexpr std::size_t layout_sample_bytes = std::size_t{512} << 10U;
constexpr std::size_t type_sample_bytes = std::size_t{4} << 20U;
// A resume offset is where a block of rows starts, and then how many of them to pass over.
constexpr unsigned block_row_bits = 12;
constexpr std::size_t most_block_rows = (1U << block_row_bits) - 1;

// A file's text from front to back.
class CsvText {
 public:
  CsvText(const DataFile& file, const Limits& limits, BufferPool& pool, const std::stop_token& stop)
      : CsvText(File(file, stop), pool) {
    in_.limit_expansion(limits.max_expansion);
  }

  /// The next `count` bytes. If the file ends first, they are the rest and a line end. They are
  /// valid until the next call.
  std::string_view peek(std::size_t count) {
    is_last_ = !in_.fill(count);
    const std::string_view text(reinterpret_cast<const char*>(in_.buffered().data()),
                                in_.buffered().size());
    return is_last_ ? std::string_view(last_.assign(text).append("\n")) : text.substr(0, count);
  }
  bool is_last() const noexcept { return is_last_; }

  std::uint64_t offset() const noexcept { return in_.offset(); }
  void consume(std::size_t count) { in_.consume(std::min(count, in_.buffered().size())); }
  void move_to(std::uint64_t offset) {
    if (offset < in_.offset() || !in_.skip(offset - in_.offset()))
      throw DataError("the file ends before the saved position");
  }
  std::size_t size_bytes() const { return in_.size_bytes() + last_.capacity(); }

 private:
  CsvText(File file, BufferPool& pool)
      : compression_(compression_of(file)), in_(std::move(file), compression_, pool) {}

  Compression compression_;
  ByteReader in_;
  std::string last_;
  bool is_last_ = false;
};

CsvLayout layout_of(CsvText& text, const DataFile& file, const TableOptions& options) {
  return find_csv_layout(text.peek(layout_sample_bytes), extension_when_unpacked(file) == ".tsv",
                         options);
}

class CsvReader final : public Reader<Record> {
 public:
  /// All four must outlive it.
  CsvReader(const DataFile& file, const DataInfo& data, const OpenOptions& options,
            TableReading& reading)
      : file_(&file), data_(&data), options_(&options), reading_(&reading) {}

  bool seek(std::uint64_t offset) override {
    resumed_ = offset;
    return true;
  }

  bool read(RecordSink<Record>& out) override {
    try {
      if (!text_) open(out.stop_token());
      do {
        while (row_ >= block_.size()) {
          if (!next_block()) return false;
        }
        take_row(out);
      } while (!out.full());
      return true;
    } catch (const DataError& error) {
      throw DataError({file_->path, out.record()}, error.what());
    }
  }

  std::size_t size_bytes() const override {
    return (text_ ? text_->size_bytes() : 0) + block_.consumed +
           std::span(block_.cells).size_bytes();
  }

 private:
  void open(const std::stop_token& stop) {
    text_.emplace(*file_, options_->limits, reading_->pool, stop);
    layout_ = layout_of(*text_, *file_, options_->tables);
    Schema own;
    std::vector<std::size_t> places;
    for (std::size_t i = 0; i < layout_.names.size(); ++i) {
      std::string name = csv_column_name(layout_, i);
      if (layout_.names[i].empty() && find_field(data_->fields, name) == nullptr) continue;
      own.push_back({std::move(name)});
      places.push_back(i);
    }
    chosen_ = reading_->choose(*data_, own);
    for (ChosenColumn& one : chosen_) one.own = places[one.own];
    text_->consume(layout_.start);
    if (!resumed_) return;
    text_->move_to(*resumed_ >> block_row_bits);
    for (std::size_t passed = *resumed_ & most_block_rows; passed > 0; --passed) {
      while (row_ >= block_.size()) {
        if (!next_block()) throw DataError("the file ends before the saved position");
      }
      advance();
    }
  }

  bool next_block() {
    if (layout_.names.empty()) return false;
    text_->consume(block_.consumed);
    row_ = misfits_ = 0;
    const std::size_t longest = options_->limits.max_record_size / 16;
    for (std::size_t count = csv_block_bytes;; count *= 2) {
      const std::string_view text = text_->peek(count);
      block_ = arrow_module("CSV").split_csv(text, layout_.dialect, layout_.names.size(),
                                             most_block_rows);
      if (block_.size() > 0) return keep_before_stray_quote(text);
      if (text_->is_last() && text.find_first_not_of("\r\n") == std::string_view::npos)
        return false;
      if (text_->is_last()) throw DataError("a quote in this row is never closed");
      if (block_.consumed > 0) return true;
      if (count > longest) {
        throw DataError(fmt::format(
            "the row has more than {} bytes, a sixteenth of --max_record_size. A quote in it may "
            "have been left open.",
            longest));
      }
    }
  }

  bool keep_before_stray_quote(std::string_view text) {
    const std::size_t stray = find_stray_quote(text.substr(0, block_.consumed), layout_.dialect);
    if (stray == std::string_view::npos) return true;
    block_ = arrow_module("CSV").split_csv(text.substr(0, stray), layout_.dialect,
                                           layout_.names.size(), most_block_rows);
    if (block_.size() > 0) return true;
    throw DataError(
        "a quote in this row runs on into later rows. A cell with a quote in it must be quoted "
        "as a whole, with its own quotes doubled.");
  }

  // Moves past a row. Returns it if it has the wrong number of cells.
  const CsvRows::Misfit* advance() {
    const bool fits = misfits_ == block_.misfits.size() || block_.misfits[misfits_].index != row_;
    ++row_;
    return fits ? nullptr : &block_.misfits[misfits_++];
  }

  void take_row(RecordSink<Record>& out) {
    const CsvRows::Misfit* misfit = advance();
    const std::uint64_t next = text_->offset() << block_row_bits | row_;
    const auto refuse = [&](const std::string& problem) {
      out.add_bad(DataError({file_->path, out.record()}, problem), next);
    };
    if (misfit != nullptr) {
      if (is_blank_row(misfit->text, layout_.dialect)) return;
      refuse(
          fmt::format("the row '{:.60}' has {} cells, and the table has {} columns. A cell with "
                      "the delimiter in it needs quotes.",
                      is_utf8(misfit->text) ? misfit->text : "", misfit->cells, block_.columns));
      return;
    }
    const auto cells =
        std::span(block_.cells).subspan((row_ - 1 - misfits_) * block_.columns, block_.columns);
    // In a table of one column, pandas writes a null as two quotes.
    const bool is_null = cells.size() == 1 && cells[0].empty();
    if (!is_null &&
        std::ranges::all_of(cells, [](std::string_view cell) { return trim(cell).empty(); }))
      return;
    builder_.clear();
    for (const ChosenColumn& one : chosen_) {
      if (!is_utf8(cells[one.own])) {
        refuse("the row is not UTF-8. Save the file as UTF-8, or convert it with iconv.");
        return;
      }
      builder_.add_string(one.column, cells[one.own],
                          layout_.may_have_decimal_commas() ? Cell::Form::text_with_decimal_comma
                                                            : Cell::Form::text);
    }
    out.add({.bytes = builder_.finish(&reading_->pool)}, next);
  }

  const DataFile* file_;
  const DataInfo* data_;
  const OpenOptions* options_;
  TableReading* reading_;
  std::optional<std::uint64_t> resumed_;

  std::optional<CsvText> text_;  // It stands at the start of the block.
  CsvLayout layout_;
  std::vector<ChosenColumn> chosen_;
  CsvRows block_;
  std::size_t row_ = 0;
  std::size_t misfits_ = 0;  // Among the block's rows so far.
  RowBuilder builder_;
};

class CsvCatalog final : public TableCatalog {
 public:
  CsvCatalog(std::vector<DataFile> files, const OpenOptions& options)
      : TableCatalog(std::move(files), options.limits),
        options_{.limits = options.limits, .tables = options.tables} {
    Schema columns;
    for (auto file = files_.begin(); columns.empty() && file != files_.end(); ++file) {
      columns = in_file(*file, [&] {
        BufferPool pool;
        CsvText text(*file, options.limits, pool, options.stop);
        const CsvLayout layout = layout_of(text, *file, options.tables);
        return csv_columns(text.peek(type_sample_bytes), layout);
      });
    }
    std::erase_if(columns, [](const Field& column) { return column.name.empty(); });
    describe("csv", std::move(columns), options);
    take_samples(options.stop);
  }

  std::unique_ptr<Reader<Record>> reader(const DataFile& file,
                                         TableReading& reading) const override {
    return std::make_unique<CsvReader>(file, info_, options_, reading);
  }

 private:
  OpenOptions options_;
};

}  // namespace

std::shared_ptr<const Catalog> open_csv(std::vector<DataFile> files, const OpenOptions& options) {
  return std::make_shared<CsvCatalog>(std::move(files), options);
}

}  // namespace stoker::detail
