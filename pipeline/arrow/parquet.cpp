#include <algorithm>
#include <utility>
#include <vector>

#include <arrow/record_batch.h>
#include <parquet/arrow/reader.h>
#include <parquet/column_reader.h>
#include <parquet/file_reader.h>
#include <parquet/metadata.h>
#include <parquet/properties.h>

#include "stoker/pipeline/arrow/columns.h"
#include "stoker/pipeline/arrow/number_lists.h"
#include "stoker/pipeline/arrow/parts.h"

namespace stoker::detail {
namespace {

// A group is read a page at a time, since it may be a whole file of gigabytes.
class ParquetTable final : public BatchedTable {
 public:
  ParquetTable(const DataFile& file, const std::stop_token& stop) : BatchedTable(file, stop) {
    parquet::ReaderProperties bytes(&pool());
    bytes.enable_buffered_stream();
    bytes.set_buffer_size(file.remote ? 1 << 20 : 1 << 14);
    bytes.set_page_checksum_verification(true);
    // Both of these would run on Arrow's own threads.
    parquet::ArrowReaderProperties arrays(/*use_threads=*/false);
    arrays.set_pre_buffer(false);
    input()->guarded([&] {
      parquet::arrow::FileReaderBuilder builder;
      check(builder.Open(input(), bytes));
      reader_ = checked(builder.memory_pool(&pool())->properties(arrays)->Build());
      footer_ = reader_->parquet_reader()->metadata();
      std::shared_ptr<arrow::Schema> stored;
      check(reader_->GetSchema(&stored));
      set_schema(std::move(stored));
    });
    if (std::cmp_not_equal(columns().size(), footer_->num_columns()))
      throw DataError("its schema has a column that Stoker cannot read");
  }
  ParquetTable(const ParquetTable&) = delete;
  ParquetTable& operator=(const ParquetTable&) = delete;
  ~ParquetTable() override { end(); }

  std::optional<std::uint64_t> rows_in(std::size_t group) override {
    if (std::cmp_greater_equal(group, footer_->num_row_groups())) return std::nullopt;
    const std::int64_t rows =
        input()->guarded([&] { return footer_->RowGroup(static_cast<int>(group))->num_rows(); });
    if (rows < 0 || rows > footer_->num_rows() || std::cmp_greater(rows, UINT32_MAX))
      throw DataError("the table is damaged: a row group claims an impossible number of rows");
    return rows;
  }

  // A page is held as it is stored, and again unpacked.
  std::uint64_t bytes_in(std::size_t group) const override {
    std::vector<int> leaves = chosen_leaves();
    for (const ListColumn& column : lists_) leaves.push_back(column.leaf);
    return 2 * unpacked_bytes(group, leaves);
  }

  void choose(std::vector<ChosenColumn> chosen) override {
    std::erase_if(chosen, [&](const ChosenColumn& one) {
      const auto leaf = static_cast<int>(one.own);
      if (!has_number_lists(field_of(one.own), *footer_->schema()->Column(leaf))) return false;
      lists_.push_back({leaf, one.column});
      return true;
    });
    BatchedTable::choose(std::move(chosen));
  }

  void begin(std::size_t group, std::uint64_t row) override {
    BatchedTable::begin(group, row);
    input()->guarded([&] {
      for (ListColumn& column : lists_) {
        auto pages = reader_->parquet_reader()->RowGroup(static_cast<int>(group));
        column.rows = number_lists(pages->GetColumnPageReader(column.leaf),
                                   *footer_->schema()->Column(column.leaf),
                                   columns()[column.leaf].dtype, pool());
        Cell passed;
        for (std::uint64_t i = 0; i < row; ++i) column.rows->next(passed);
      }
    });
  }

  void next(RowBuilder& row) override {
    BatchedTable::next(row);
    for (const ListColumn& column : lists_) {
      Cell cell{.column = column.column};
      if (input()->guarded([&] { return column.rows->next(cell); }))
        row.add(cell, /*numbers_stay=*/true);
    }
  }

  std::size_t size_bytes() const override {
    std::size_t bytes = BatchedTable::size_bytes();
    for (const ListColumn& column : lists_) bytes += column.rows ? column.rows->size_bytes() : 0;
    return bytes;
  }

 private:
  // A chosen column that is read apart from the record batches.
  struct ListColumn {
    int leaf = 0;
    std::uint32_t column = 0;
    std::unique_ptr<NumberLists> rows;
  };

  std::uint64_t unpacked_bytes(std::size_t group, const std::vector<int>& leaves) const {
    return input()->guarded([&] {
      const auto facts = footer_->RowGroup(static_cast<int>(group));
      std::uint64_t bytes = 0;
      for (const int leaf : leaves)
        bytes += static_cast<std::uint64_t>(facts->ColumnChunk(leaf)->total_uncompressed_size());
      return bytes;
    });
  }

  void open_group(std::size_t group) override {
    constexpr std::uint64_t batch_bytes = std::uint64_t{128} << 10U;
    constexpr std::uint64_t most_rows = 1024;
    const std::uint64_t each = unpacked_bytes(group, chosen_leaves()) /
                               std::max<std::uint64_t>(rows_in(group).value_or(0), 1);
    reader_->set_batch_size(static_cast<std::int64_t>(
        std::clamp<std::uint64_t>(batch_bytes / std::max<std::uint64_t>(each, 1), 1, most_rows)));
    batches_ = checked(reader_->GetRecordBatchReader({static_cast<int>(group)}, chosen_leaves()));
  }

  std::shared_ptr<arrow::RecordBatch> next_batch() override { return checked(batches_->Next()); }
  void close_group() override {
    batches_.reset();
    for (ListColumn& column : lists_) column.rows.reset();
  }

  std::unique_ptr<parquet::arrow::FileReader> reader_;
  std::shared_ptr<parquet::FileMetaData> footer_;
  std::unique_ptr<arrow::RecordBatchReader> batches_;
  std::vector<ListColumn> lists_;
};

}  // namespace

std::unique_ptr<TableFile> open_parquet_file(const DataFile& file, const std::stop_token& stop) {
  return std::make_unique<ParquetTable>(file, stop);
}

}  // namespace stoker::detail
