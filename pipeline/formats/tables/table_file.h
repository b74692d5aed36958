#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "stoker/pipeline/core/schema.h"
#include "stoker/pipeline/formats/tables/row.h"

namespace stoker::detail {

struct ChosenColumn {
  /// Its place among the file's own columns, and among the data set's.
  std::size_t own = 0;
  std::uint32_t column = 0;
};

/// An open file of Parquet or Arrow IPC. One thread at a time may use it, and it starts no other.
/// A record batch counts as a row group. Failures of the data throw DataError with the problem
/// alone, and any others are those of `File`.
class TableFile {
 public:
  virtual ~TableFile() = default;

  /// One for each leaf. A struct's members are named `struct.member`, and each list adds an axis.
  /// Where a struct is a file, as `bytes` and `path`, the bytes have the struct's own name. Strings
  /// have the role of text, and bytes have none.
  virtual const Schema& columns() const = 0;
  /// For each column of dates or times, its type with its unit. It is empty for the others.
  virtual const std::vector<std::string>& time_types() const = 0;
  /// Empty if the schema has no such key.
  virtual std::string metadata(const std::string& key) const = 0;

  /// Called at most once, before `begin`. No other column is read.
  virtual void choose(std::vector<ChosenColumn> chosen) = 0;

  /// Nothing beyond the last group.
  virtual std::optional<std::uint64_t> rows_in(std::size_t group) = 0;
  /// About how many bytes it takes to hold the chosen columns of a group that `rows_in` has found.
  virtual std::uint64_t bytes_in(std::size_t group) const = 0;

  /// Moves to a row of such a group.
  virtual void begin(std::size_t group, std::uint64_t row) = 0;
  /// Adds the cells of the group's next row. They view memory that the next call may free.
  virtual void next(RowBuilder& row) = 0;
  /// Frees what it holds of the group.
  virtual void end() = 0;

  virtual std::size_t size_bytes() const = 0;
};

}  // namespace stoker::detail
