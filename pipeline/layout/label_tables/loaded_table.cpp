#include "stoker/pipeline/layout/label_tables/loaded_table.h"

#include <chrono>
#include <utility>

#include <fmt/format.h>

#include "stoker/pipeline/core/located.h"
#include "stoker/pipeline/core/numbers.h"
#include "stoker/pipeline/formats/lines.h"
#include "stoker/pipeline/formats/read_plan.h"
#include "stoker/pipeline/formats/side_files.h"
#include "stoker/pipeline/formats/tables/row.h"
#include "stoker/pipeline/io/text.h"

namespace stoker::detail {
namespace {

std::string_view table_format_of(const DataFile& file) {
  const std::string ending = extension_when_unpacked(file);
  if (ending == ".parquet") return "parquet";
  return ending == ".json" || textual_format_of(file) == "text" ? "" : textual_format_of(file);
}

// A line of JSON as a row. Its lists of lists become plain lists.
class LineToRow {
 public:
  explicit LineToRow(const DataInfo& data) : values_(data.fields.size()) {
    for (const Field& field : data.fields)
      wanted_.push_back({.name = field.name, .dtype = field.dtype, .is_optional = true});
    reader_ = data.encoding->reader(data, wanted_);
  }

  Buffer convert(const Record& line) {
    reader_->read(line, values_);
    for (std::uint32_t i = 0; i < values_.size(); ++i) {
      const Value& value = values_[i];
      const auto length = static_cast<std::uint32_t>(value.size());
      if (!value.found) continue;
      row_.add({i,
                value.dtype,
                Cell::Form::typed,
                1,
                {&length, 1},
                value.nulls,
                value.bytes,
                value.strings});
    }
    return row_.finish();
  }

 private:
  Schema wanted_;
  std::unique_ptr<FieldReader> reader_;
  std::vector<Value> values_;
  RowBuilder row_;
};

}  // namespace

bool has_table_name(const DataFile& file) {
  return !table_format_of(file).empty() && !is_clutter(file_name(file));
}

void visit_records(const Catalog& data, const FieldNames& fields, const std::stop_token& stop,
                   const std::function<bool(const Record&, const Identity&)>& visit) {
  using Placed = std::pair<Record, Identity>;
  const auto place = [](Record record, Context& context) {
    return Placed(std::move(record), context.identity());
  };
  auto groups =
      data.read({.source = {.interleave = 1}, .fields = fields}).flow.map(place).batch(256).start();
  while (true) {
    check_not_stopped(stop);
    const auto next = groups.next_for(std::chrono::milliseconds(50));
    if (next.ended) return;
    for (const auto& [record, identity] : next.value.value_or(std::vector<Placed>())) {
      if (!visit(record, identity)) return;
    }
  }
}

LoadedTable::LoadedTable(const DataFile& file, const OpenOptions& options, std::size_t most_rows)
    : file_(file) {
  const std::shared_ptr<const Catalog> data =
      format_named(table_format_of(file))
          .open({file}, {.limits = options.limits, .stop = options.stop, .tables = options.tables});
  columns_ = data->info().fields;
  // A table that has the images in it labels no files, and may be huge.
  if (data->info().has(FieldRole::image)) return;
  std::optional<LineToRow> lines;
  if (data->info().encoding != Encoding::row) lines.emplace(data->info());
  visit_records(
      *data, std::nullopt, options.stop, [&](const Record& record, const Identity& identity) {
        rows_.push_back(at_record(*data, identity, record.offset,
                                  [&] { return lines ? lines->convert(record) : record.bytes; }));
        return rows_.size() < most_rows;
      });
}

std::vector<std::string> LoadedTable::texts(std::size_t row, std::size_t column) const {
  std::vector<std::string> all;
  for (RowCursor cells(rows_[row].span()); cells.next();) {
    if (cells.column() != column) continue;
    RowCursor::Memory memory;
    const Cell cell = cells.cell(memory);
    for (const std::string_view text : cell.strings) {
      if (!trim(text).empty()) all.emplace_back(trim(text));
    }
    for (std::size_t at = 0; at < cell.numbers.size(); at += size_of(cell.dtype)) {
      const long double number = load_number(cell.dtype, &cell.numbers[at]);
      all.push_back(kind_of(cell.dtype) == DTypeKind::floating
                        ? fmt::to_string(static_cast<double>(number))
                        : fmt::format("{:.0f}", number));
    }
  }
  return all;
}

std::string LoadedTable::text(std::size_t row, std::size_t column) const {
  std::vector<std::string> all = texts(row, column);
  return all.size() == 1 ? std::move(all[0]) : "";
}

}  // namespace stoker::detail
