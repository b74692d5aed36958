// Only Arrow's parser of blocks is used. Its readers run on threads of their own, cannot resume,
// and end at the first value that does not fit its column.

#include <arrow/csv/options.h>
#include <arrow/csv/parser.h>
#include <arrow/memory_pool.h>

#include "stoker/pipeline/arrow/parts.h"

namespace stoker::detail {

CsvRows split_csv_rows(std::string_view text, const CsvDialect& dialect, std::size_t columns,
                       std::size_t most_rows) {
  const auto misfits = std::make_shared<std::vector<CsvRows::Misfit>>();
  arrow::csv::ParseOptions options;
  options.delimiter = dialect.delimiter;
  options.quoting = dialect.has_quotes;
  options.newlines_in_values = true;
  options.invalid_row_handler = [misfits](const arrow::csv::InvalidRow& row) {
    misfits->push_back({static_cast<std::size_t>(row.number - 1),
                        static_cast<std::size_t>(row.actual_columns), std::string(row.text)});
    return arrow::csv::InvalidRowResult::Skip;
  };
  const auto parser = std::make_shared<arrow::csv::BlockParser>(
      arrow::system_memory_pool(), options, static_cast<std::int32_t>(columns), /*first_row=*/1,
      static_cast<std::int32_t>(most_rows));
  std::uint32_t consumed = 0;
  arrow::Status status = parser->Parse(text, &consumed);

  CsvRows rows{
      .consumed = consumed, .columns = columns, .misfits = std::move(*misfits), .storage = parser};
  rows.cells.resize(static_cast<std::size_t>(parser->num_rows()) * columns);
  for (std::size_t column = 0; status.ok() && !rows.cells.empty() && column < columns; ++column) {
    std::size_t at = column;
    status =
        parser->VisitColumn(static_cast<std::int32_t>(column),
                            [&](const std::uint8_t* data, std::uint32_t size, auto... /*flags*/) {
                              rows.cells[at] = {reinterpret_cast<const char*>(data), size};
                              at += columns;
                              return arrow::Status::OK();
                            });
  }
  if (!status.ok()) throw DataError(status.message());
  return rows;
}

}  // namespace stoker::detail
