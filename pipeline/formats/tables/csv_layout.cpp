#include "stoker/pipeline/formats/tables/csv_layout.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "stoker/pipeline/formats/tables/cell_value.h"
#include "stoker/pipeline/io/text.h"

namespace stoker::detail {
namespace {

// Enough to tell the delimiter and the header by.
constexpr std::size_t rows_looked_at = 200;

CsvRows split_rows(std::string_view text, const CsvDialect& dialect, std::size_t columns,
                   std::size_t most_rows) {
  return arrow_module("CSV").split_csv(text, dialect, columns, most_rows);
}

struct SampleRow {
  std::vector<std::string> cells;
  std::size_t end = 0;
};

// The first rows that are not blank, whatever their numbers of cells.
std::vector<SampleRow> first_rows(std::string_view text, std::size_t start,
                                  const CsvDialect& dialect) {
  std::vector<SampleRow> rows;
  std::size_t columns = 1;
  // Arrow takes memory for all that it is given, so it is given little more than a row.
  for (std::size_t reach = 1024; rows.size() < rows_looked_at;) {
    const CsvRows one = split_rows(text.substr(start, reach), dialect, columns, 1);
    if (!one.misfits.empty()) {
      columns = one.misfits[0].cells;
      continue;
    }
    if (one.size() == 0 && start + reach >= text.size()) break;
    if (one.size() == 0) {
      reach *= 2;
      continue;
    }
    SampleRow row{.end = start += one.consumed};
    for (const std::string_view cell : one.cells) row.cells.emplace_back(trim(cell));
    if (!std::ranges::all_of(row.cells, &std::string::empty)) rows.push_back(std::move(row));
  }
  return rows;
}

// Many files with tabs have no quoting, and their text begins with a quote now and then. So quotes
// count only where each cell that begins with one ends with one.
bool quotes_whole_cells(std::string_view text) {
  bool has_any = false;
  for (std::size_t at = 0; (at = text.find('"', at)) != std::string_view::npos; ++at) {
    if (at > 0 && text[at - 1] != '\t' && text[at - 1] != '\n') continue;
    do {
      at = text.find('"', at + 1);
      if (at >= text.size() - 1) return has_any;
      ++at;
    } while (text[at] == '"');
    if (text[at] != '\t' && text[at] != '\n' && text[at] != '\r') return false;
    has_any = true;
  }
  return has_any;
}

struct Candidate {
  CsvDialect dialect;
  std::vector<SampleRow> rows;
  /// The number of cells that most rows have, and the share of the rows that do.
  std::size_t columns = 1;
  double share = 0;
};

Candidate candidate_for(std::string_view sample, std::size_t start, char delimiter) {
  Candidate one{{delimiter, delimiter != '\t' || quotes_whole_cells(sample.substr(start))}};
  one.rows = first_rows(sample, start, one.dialect);
  std::map<std::size_t, double> counts;
  for (const SampleRow& row : one.rows) ++counts[row.cells.size()];
  for (const auto& [columns, count] : counts) {
    if (count / static_cast<double>(one.rows.size()) < one.share) continue;
    one.columns = columns;
    one.share = count / static_cast<double>(one.rows.size());
  }
  return one;
}

// The delimiter is the one that cuts the most rows alike.
Candidate best_candidate(std::string_view sample, std::size_t start, bool is_tsv) {
  std::optional<Candidate> best;
  for (const char delimiter : std::string_view(is_tsv ? "\t" : "\t;,|")) {
    if (sample.find(delimiter, start) == std::string_view::npos) continue;
    Candidate one = candidate_for(sample, start, delimiter);
    if (one.columns > 1 && (!best || one.share > best->share)) best = std::move(one);
  }
  return best ? std::move(*best) : candidate_for(sample, start, is_tsv ? '\t' : ',');
}

char delimiter_named(const std::string& name) {
  if (name == "tab" || name == "\\t") return '\t';
  if (name.size() == 1 && name.find_first_of("\"\r\n") == std::string::npos) return name[0];
  throw ConfigError(fmt::format("csv_delimiter is '{}', but must be one character, or tab.", name));
}

bool is_number_text(std::string_view text) {
  return !is_null_text(text) && float_in_text(text, /*has_decimal_comma=*/true).has_value();
}

// How a row compares with the columns that have only numbers below it.
struct Likeness {
  std::size_t numbers = 0;
  std::size_t words = 0;
};

Likeness likeness_of(std::span<const SampleRow> rows) {
  Likeness found;
  for (std::size_t i = 0; i < rows[0].cells.size(); ++i) {
    std::size_t numbers = 0;
    bool has_words = false;
    for (const SampleRow& row : rows.subspan(1)) {
      if (row.cells.size() != rows[0].cells.size() || is_null_text(row.cells[i])) continue;
      has_words |= !is_number_text(row.cells[i]);
      ++numbers;
    }
    if (has_words || numbers == 0 || is_null_text(rows[0].cells[i])) continue;
    ++(is_number_text(rows[0].cells[i]) ? found.numbers : found.words);
  }
  return found;
}

// Whether one of the first row's cells is a usual value of its column.
bool recurs(std::span<const SampleRow> rows) {
  const std::vector<std::string>& first = rows[0].cells;
  for (std::size_t i = 0; i < first.size(); ++i) {
    const auto has_it = [&](const SampleRow& row) {
      return row.cells.size() == first.size() && row.cells != first && row.cells[i] == first[i];
    };
    if (!first[i].empty() && std::ranges::count_if(rows, has_it) > 1) return true;
  }
  return false;
}

// As pandas names the columns of an array.
bool counts_from_zero(const SampleRow& row) {
  std::int64_t next = 0;
  const auto counts_on = [&](const std::string& cell) {
    if (cell.empty() && next == 0) return true;
    return integer_in_text(cell) == std::exchange(next, next + 1);
  };
  return row.cells.size() > 1 && std::ranges::all_of(row.cells, counts_on);
}

std::string shown_row(const SampleRow& row) {
  return fmt::format("'{:.60}'", fmt::to_string(fmt::join(row.cells, ", ")));
}

// A title is a row of fewer cells, or of one that a spreadsheet has filled up with empty ones.
std::size_t find_header(const Candidate& table) {
  constexpr std::size_t most_titles = 20;
  const std::span<const SampleRow> rows = table.rows;
  std::size_t at = 0;
  for (; at + 1 < rows.size(); ++at) {
    const std::vector<std::string>& cells = rows[at].cells;
    const auto filled = std::ranges::count(cells, false, &std::string::empty);
    const bool is_padded = cells.size() > 1 && filled == 1 && !cells[0].empty();
    if (cells.size() == table.columns && !is_padded) break;
    if (at == most_titles ||
        (!is_padded && filled > 1 && cells.size() + 1 >= table.columns && table.columns > 2)) {
      throw DataError(fmt::format(
          "the row {} has {} cells, and most rows have {}. If it is the header, give each column a "
          "name. If it is a title, delete it.",
          shown_row(rows[at]), cells.size(), table.columns));
    }
  }
  const Likeness own = likeness_of(rows.subspan(at));
  if (own.words == 0 && (own.numbers > 0 || recurs(rows.subspan(at))) &&
      !counts_from_zero(rows[at])) {
    throw DataError(fmt::format(
        "it seems to have no header, since the row {} is like those below it. --nocsv_header names "
        "the columns column_0, column_1 and so on, and --csv_header takes the first row for their "
        "names.",
        shown_row(rows[at])));
  }
  const Likeness next = at + 2 < rows.size() ? likeness_of(rows.subspan(at + 1)) : Likeness();
  if (next.words > 0 && next.numbers == 0 && rows[at + 1].cells.size() == table.columns) {
    throw DataError(fmt::format(
        "both {} and {} could be the header. Delete the one that is a title, or units. With "
        "--csv_header the second is a record.",
        shown_row(rows[at]), shown_row(rows[at + 1])));
  }
  return at;
}

void check_is_text(std::string_view sample) {
  if (sample.substr(0, 4096).find('\0') != std::string_view::npos)
    throw DataError("the file is not text in UTF-8: it has zero bytes. Save it as UTF-8.");
}

// The narrowest type that one column's values fit.
class ColumnType {
 public:
  void add(std::string_view text, bool has_decimal_comma) {
    text = trim(text);
    has_text_ |= !text.empty();
    if (is_string_ || is_null_text(text)) return;
    const bool is_code = is_code_text(text);
    if (!is_code && integer_in_text(text)) {
      has_integers_ = true;
    } else if (!is_code && float_in_text(text, has_decimal_comma)) {
      has_floats_ = true;
      const std::size_t mark = text.find_first_of(",.");
      if (mark == std::string_view::npos) return;
      Marks& marks = text[mark] == ',' ? commas_ : points_;
      (text.size() - mark == 4 && text[0] != '0' ? marks.may_group : marks.are_decimal) = true;
    } else {
      (bool_in_text(text) ? has_bools_ : is_string_) = true;
    }
  }

  bool has_text() const noexcept { return has_text_; }

  bool has_decimal_commas() const noexcept { return !is_string_ && commas_.are_decimal; }

  // 1,234 may be a thousand and more, unless another value shows what the comma is. So may 1.234,
  // where other numbers have decimal commas.
  DType dtype(bool is_beside_decimal_commas) const noexcept {
    const bool has_numbers = has_integers_ || has_floats_;
    const bool is_unclear =
        commas_.are_unclear() || (is_beside_decimal_commas && points_.are_unclear());
    if (is_string_ || has_bools_ == has_numbers || is_unclear) return DType::string;
    if (has_bools_) return DType::boolean;
    return has_floats_ ? DType::float64 : DType::int64;
  }

 private:
  struct Marks {
    bool are_unclear() const noexcept { return may_group && !are_decimal; }

    bool may_group = false;
    bool are_decimal = false;
  };

  bool has_text_ = false;
  bool is_string_ = false;
  bool has_integers_ = false;
  bool has_floats_ = false;
  bool has_bools_ = false;
  Marks commas_;
  Marks points_;
};

}  // namespace

bool is_blank_row(std::string_view text, const CsvDialect& dialect) {
  return std::ranges::all_of(text, [&](char letter) {
    return letter == dialect.delimiter || letter == ' ' || letter == '\t' || letter == '\x1a';
  });
}

std::size_t find_stray_quote(std::string_view rows, const CsvDialect& dialect) {
  constexpr std::size_t none = std::string_view::npos;
  const auto is_border = [&](char letter) {
    return letter == dialect.delimiter || letter == '\n' || letter == '\r';
  };
  for (std::size_t at = 0; dialect.has_quotes && (at = rows.find('"', at)) != none; ++at) {
    if (at > 0 && !is_border(rows[at - 1])) continue;
    const std::size_t opening = at;
    do {
      at = rows.find('"', at + 1);
      if (at >= rows.size() - 1) return none;
      ++at;
    } while (rows[at] == '"');
    if (!is_border(rows[at]) && rows[at] != ' ' &&
        rows.substr(opening, at - opening).find('\n') != none)
      return opening;
  }
  return none;
}

CsvLayout find_csv_layout(std::string_view sample, bool is_tsv, const TableOptions& options) {
  check_is_text(sample);
  std::size_t start = sample.starts_with("\xef\xbb\xbf") ? 3 : 0;
  std::optional<char> delimiter;
  // Excel's own way to name the delimiter.
  if (const std::string_view line = sample.substr(start, 6);
      line.size() == 6 && line.starts_with("sep=") && (line[5] == '\r' || line[5] == '\n')) {
    delimiter = delimiter_named(std::string(1, line[4]));
    start += line.size();
  }
  if (!options.csv_delimiter.empty()) delimiter = delimiter_named(options.csv_delimiter);
  const Candidate table =
      delimiter ? candidate_for(sample, start, *delimiter) : best_candidate(sample, start, is_tsv);
  if (table.rows.empty()) {
    if (sample.find_first_not_of(" \t\r\n,;", start) == std::string_view::npos)
      return {.start = sample.size()};
    throw DataError("its first row has no end. A quote may have been left open.");
  }
  if (!options.csv_header.value_or(true))
    return {table.dialect, start, std::vector<std::string>(table.columns)};

  const SampleRow& header = table.rows[options.csv_header ? 0 : find_header(table)];
  std::set<std::string_view> names;
  for (const std::string& name : header.cells) {
    if (!is_utf8(name))
      throw DataError("the header is not UTF-8. Save the file as UTF-8, or convert it with iconv.");
    if (!name.empty() && !names.insert(name).second) {
      throw DataError(fmt::format(
          "two columns are called '{:.60}'. Rename one, or pass --nocsv_header if the file has no "
          "header.",
          name));
    }
  }
  return {table.dialect, header.end, header.cells};
}

std::string csv_column_name(const CsvLayout& layout, std::size_t column) {
  const std::string& name = layout.names[column];
  return name.empty() ? fmt::format("column_{}", column) : name;
}

Schema csv_columns(std::string_view sample, const CsvLayout& layout) {
  constexpr std::size_t rows_at_once = 4096;
  const std::size_t count = layout.names.size();
  std::vector<ColumnType> types(count);
  for (sample.remove_prefix(layout.start); count > 0;) {
    const CsvRows rows = split_rows(sample, layout.dialect, count, rows_at_once);
    if (rows.consumed == 0) break;
    for (std::size_t i = 0; i < rows.cells.size(); ++i)
      types[i % count].add(rows.cells[i], layout.may_have_decimal_commas());
    sample.remove_prefix(rows.consumed);
  }
  const bool has_commas = std::ranges::any_of(types, &ColumnType::has_decimal_commas);
  Schema columns;
  for (std::size_t i = 0; i < count; ++i) {
    const bool exists = types[i].has_text() || !layout.names[i].empty();
    Field& column =
        columns.emplace_back(exists ? csv_column_name(layout, i) : "", types[i].dtype(has_commas));
    column.is_inferred = true;
    if (column.dtype != DType::string) continue;
    column.shape = {Field::varies};
    column.role = FieldRole::text;
  }
  return columns;
}

}  // namespace stoker::detail
