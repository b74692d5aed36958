#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "stoker/pipeline/io/arrow_module.h"

// What the start of a CSV file shows: its delimiter, its header and its columns' types.

namespace stoker::detail {

struct CsvLayout {
  CsvDialect dialect;
  /// The bytes before the first record: a byte order mark, titles and the header.
  std::size_t start = 0;
  /// A column with no name in the header has an empty one here.
  std::vector<std::string> names;

  /// Where semicolons separate the cells, commas are usual in numbers.
  bool may_have_decimal_commas() const noexcept { return dialect.delimiter == ';'; }
};

/// `sample` is the start of the file, and ends with a line if it is all of it. Throws DataError
/// with the cause where it is no table, or can be read in two ways.
CsvLayout find_csv_layout(std::string_view sample, bool is_tsv, const TableOptions& options);

/// One for each column of the layout, with the narrowest type that all the sample's values fit. A
/// column that has neither a name nor a value has an empty name.
Schema csv_columns(std::string_view sample, const CsvLayout& layout);

/// The names that `csv_columns` gives, where no value is looked at.
std::string csv_column_name(const CsvLayout& layout, std::size_t column);

/// Where a quote opens that runs over a line end and closes in the middle of a cell, and so has
/// swallowed other rows. It is `npos` if none does.
std::size_t find_stray_quote(std::string_view rows, const CsvDialect& dialect);

/// Whether a row has nothing but delimiters and spaces, as spreadsheets leave them.
bool is_blank_row(std::string_view text, const CsvDialect& dialect);

}  // namespace stoker::detail
