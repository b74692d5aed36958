#pragma once

#include <cstddef>
#include <memory>

#include <arrow/type_fwd.h>

#include "stoker/pipeline/formats/tables/row.h"

namespace parquet {
class ColumnDescriptor;
class PageReader;
}  // namespace parquet

namespace stoker::detail {

/// One row group of a Parquet column that has a list of integers in each row, such as a document's
/// tokens. Arrow reads, checks and decompresses its pages. But Arrow would then expand two levels
/// for every number, where this follows them a run at a time.
///
/// It is used within `InputFile::guarded`.
class NumberLists {
 public:
  virtual ~NumberLists() = default;

  /// Gives the next row's list, which is valid until the next call. Returns false if it is null.
  virtual bool next(Cell& cell) = 0;
  /// What it holds beside the memory of Arrow's pool.
  virtual std::size_t size_bytes() const = 0;
};

/// Whether `field`, a column of the table itself whose one leaf is `leaf`, is such a column.
bool has_number_lists(const arrow::Field& field, const parquet::ColumnDescriptor& leaf);

/// `leaf` and `pool` must outlive the result.
std::unique_ptr<NumberLists> number_lists(std::unique_ptr<parquet::PageReader> pages,
                                          const parquet::ColumnDescriptor& leaf, DType dtype,
                                          arrow::MemoryPool& pool);

}  // namespace stoker::detail
