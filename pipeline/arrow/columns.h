#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <arrow/memory_pool.h>
#include <arrow/type_fwd.h>

#include "stoker/pipeline/arrow/input_file.h"
#include "stoker/pipeline/arrow/table_memory.h"
#include "stoker/pipeline/formats/tables/table_file.h"

namespace stoker::detail {

/// What Parquet and IPC have in common: it turns record batches into rows.
class BatchedTable : public TableFile {
 public:
  const Schema& columns() const final { return columns_; }
  const std::vector<std::string>& time_types() const final { return time_types_; }
  std::string metadata(const std::string& key) const final;
  void choose(std::vector<ChosenColumn> chosen) override { chosen_ = std::move(chosen); }

  void begin(std::size_t group, std::uint64_t row) override;
  void next(RowBuilder& row) override;
  void end() final;
  std::size_t size_bytes() const override {
    return static_cast<std::size_t>(pool_.bytes_allocated());
  }

 protected:
  BatchedTable(const DataFile& file, const std::stop_token& stop);

  /// For the derived constructor. Throws DataError if two columns have one name.
  void set_schema(std::shared_ptr<arrow::Schema> schema);

  /// The chosen columns' places among the schema's leaves, and among its own fields.
  std::vector<int> chosen_leaves() const;
  std::vector<int> chosen_fields() const;
  /// The field that has a leaf.
  const arrow::Field& field_of(std::size_t leaf) const;

  arrow::MemoryPool& pool() noexcept { return pool_; }
  const std::shared_ptr<InputFile>& input() const noexcept { return input_; }
  const std::shared_ptr<arrow::Schema>& schema() const noexcept { return schema_; }

 private:
  /// Some neighbours in an array, or with no `begin` that many nulls.
  struct Run {
    static constexpr std::int64_t nowhere = -1;
    std::int64_t begin = 0;
    std::int64_t count = 0;
  };
  struct Leaf {
    int field = 0;
    /// The names of the field, and of the member in each struct on the way.
    std::vector<std::string> path;
  };
  /// The arrays from a batch's column down to one leaf.
  using Descent = std::vector<const arrow::ArrayData*>;

  /// These are called within `InputFile::guarded`. A batch needs only the chosen columns, and is
  /// null after the group's last.
  virtual void open_group(std::size_t group) = 0;
  virtual std::shared_ptr<arrow::RecordBatch> next_batch() = 0;
  virtual void close_group() = 0;

  void add_leaves(const arrow::DataType& declared, Leaf leaf, Field column);
  void take_batch();
  void descend_into_lists(const arrow::ArrayData& array, const Run& run);
  void add_cell(const Descent& arrays, std::uint32_t column, RowBuilder& row);
  void mark_nulls(const arrow::ArrayData& array);
  void descend(const arrow::ArrayData& array);
  void add_values(const arrow::ArrayData& array, Cell cell, RowBuilder& row);

  TableMemory pool_;
  std::shared_ptr<InputFile> input_;
  std::shared_ptr<arrow::Schema> schema_;
  Schema columns_;
  std::vector<std::string> time_types_;
  std::vector<Leaf> leaves_;
  std::vector<ChosenColumn> chosen_;

  std::shared_ptr<arrow::RecordBatch> batch_;
  std::vector<Descent> descents_;  // One for each chosen column.
  std::int64_t row_ = 0;           // From the start of the batch, which it may lie beyond.

  // What one cell is made of.
  std::vector<Run> runs_;
  std::vector<Run> next_runs_;
  std::vector<std::uint32_t> lengths_;
  std::vector<std::uint8_t> nulls_;
  std::vector<std::byte> numbers_;
  std::vector<std::string_view> strings_;
};

}  // namespace stoker::detail
