#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "stoker/pipeline/core/catalog.h"

namespace stoker::detail {

/// Calls `visit` with each record of some data, in the stored order, until it returns false.
void visit_records(const Catalog& data, const FieldNames& fields, const std::stop_token& stop,
                   const std::function<bool(const Record&, const Identity&)>& visit);

/// A small table in memory: CSV, JSON Lines or Parquet.
class LoadedTable {
 public:
  /// Reads up to `most_rows`. Throws DataError for a file or a row that is bad.
  LoadedTable(const DataFile& file, const OpenOptions& options, std::size_t most_rows = SIZE_MAX);

  const DataFile& file() const noexcept { return file_; }
  const Schema& columns() const noexcept { return columns_; }
  std::size_t size() const noexcept { return rows_.size(); }

  /// A cell's values as text, without the spaces around them. A null has none.
  std::vector<std::string> texts(std::size_t row, std::size_t column) const;
  /// The same, for a cell of one value. A null is empty.
  std::string text(std::size_t row, std::size_t column) const;

  /// In `Encoding::row`.
  const Buffer& row(std::size_t index) const { return rows_[index]; }

 private:
  DataFile file_;
  Schema columns_;
  std::vector<Buffer> rows_;
};

/// Whether its name is that of such a table.
bool has_table_name(const DataFile& file);

}  // namespace stoker::detail
