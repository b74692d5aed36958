#include "stoker/pipeline/formats/tables/cell_value.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include <fmt/format.h>

#include "stoker/pipeline/io/text.h"
#include "stoker/runtime/error.h"

namespace stoker::detail {
namespace {

std::string_view without_plus(std::string_view text) {
  text = trim(text);
  return text.starts_with('+') ? text.substr(1) : text;
}

// A list in one cell, as in "[1, 2]" or "1 2".
std::vector<std::string_view> items_in_cell(std::string_view text) {
  constexpr std::string_view between = " \t\n,;|[]()";
  std::vector<std::string_view> items;
  for (std::size_t at = 0; (at = text.find_first_not_of(between, at)) != std::string_view::npos;) {
    items.push_back(text.substr(at, text.find_first_of(between, at) - at));
    at += items.back().size();
  }
  return items;
}

}  // namespace

bool is_null_text(std::string_view text) {
  constexpr auto words = std::to_array<std::string_view>(
      {"", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "\\n"});
  text = trim(text);
  return text.size() <= 4 && std::ranges::count(words, lower_case(text)) > 0;
}

bool is_code_text(std::string_view text) {
  text = trim(text);
  const bool has_zero_first = text.size() > 1 && text[0] == '0';
  return (has_zero_first || text.size() > std::numeric_limits<std::int64_t>::digits10) &&
         text.find_first_not_of("0123456789") == std::string_view::npos &&
         (has_zero_first || !integer_in_text(text));
}

std::optional<std::int64_t> integer_in_text(std::string_view text) {
  if (const auto plain = number_in<std::int64_t>(text)) return plain;
  return number_in<std::int64_t>(without_plus(text));
}

std::optional<double> float_in_text(std::string_view text, bool has_decimal_comma) {
  if (const auto plain = number_in<double>(text)) return plain;
  std::string number(without_plus(text));
  if (has_decimal_comma) std::ranges::replace(number, ',', '.');
  return number_in<double>(number);
}

std::optional<bool> bool_in_text(std::string_view text) {
  const std::string word = lower_case(trim(text).substr(0, 6));
  return word == "true" || word == "false" ? std::optional(word == "true") : std::nullopt;
}

void throw_other_type(const Field& wanted, std::string_view value, DType found) {
  throw DataError(
      fmt::format("'{0}' should be {1}, but has {2:.40}. If that is right, name the fields and "
                  "their types with "
                  "--features, as in '{0}:{3}{4}'.",
                  wanted.name, to_string(wanted.dtype), value, to_string(found),
                  wanted.shape.empty() ? "" : "[?]"));
}

std::string why_null(const Field& field) {
  const char* const zero = field.is_ragged() ? "[?]=[]" : "=0";
  return fmt::format(
      "'{0}' is null or missing. --features can give it a default, as in '{0}:{1}{2}'.", field.name,
      field.dtype == DType::string && field.role != FieldRole::text ? "bytes"
                                                                    : to_string(field.dtype),
      field.dtype == DType::string ? "=" : zero);
}

Value CellValue::read(const Cell& cell, const Field& wanted) {
  if (cell.form == Cell::Form::unreadable) {
    throw DataError(fmt::format(
        "the column '{}' has a type that Stoker cannot give. Choose the others with --features.",
        wanted.name));
  }
  if (cell.form != Cell::Form::typed) return read_text(cell, wanted);
  if (!cell.nulls.empty() && !wanted.is_optional) {
    throw DataError(fmt::format(
        "the list '{0}' has a null in it. --features can fill that, as in '{0}:{1}[?]=0'.",
        wanted.name, to_string(cell.dtype)));
  }
  Value value{.found = true,
              .dtype = cell.dtype,
              .bytes = cell.numbers,
              .strings = cell.strings,
              .nulls = cell.nulls};
  if (cell.rank > 1 && cell.rank == wanted.shape.size()) add_shape(cell, wanted, value);
  return value;
}

// With another number of axes, the values are only counted.
void CellValue::add_shape(const Cell& cell, const Field& wanted, Value& value) {
  if (cell.dtype != DType::string && wanted.shape == Shape{Field::varies, Field::varies}) {
    axes_.assign(cell.lengths.begin() + 1, cell.lengths.end());
    value.is_sequence = true;
    value.steps = axes_;
    return;
  }
  axes_.clear();
  std::span<const std::uint32_t> rest = cell.lengths;
  for (std::size_t lists = 1; const std::int64_t fixed : wanted.shape) {
    const std::span<const std::uint32_t> level = rest.first(lists);
    const std::int64_t length = level.empty() ? std::max<std::int64_t>(fixed, 0) : level[0];
    const auto other = std::ranges::find_if(
        level, [&](std::int64_t own) { return own != (fixed == Field::varies ? length : fixed); });
    if (other != level.end()) {
      throw DataError(fmt::format(
          "'{}' should have lists of {} on its axis {}, but has one of {}. With --features, the "
          "shape [?] takes its values as one list.",
          wanted.name, fixed == Field::varies ? length : fixed, axes_.size(), *other));
    }
    axes_.push_back(length);
    rest = rest.subspan(lists);
    lists *= static_cast<std::size_t>(length);
  }
  value.shape = axes_;
}

void CellValue::add_number(std::string_view item, const Field& wanted, bool has_comma) {
  const DTypeKind kind = kind_of(wanted.dtype);
  std::optional<std::int64_t> whole =
      kind == DTypeKind::floating ? std::nullopt : integer_in_text(item);
  const std::optional<double> number = whole ? std::nullopt : float_in_text(item, has_comma);
  // pandas writes 3.0 in a column of whole numbers that has a gap.
  if (number && *number == std::trunc(*number) && std::abs(*number) < 0x1p53)
    whole = static_cast<std::int64_t>(*number);
  if (!whole && !number) whole = bool_in_text(item);
  if (kind == DTypeKind::floating && (number || whole)) {
    floats_.push_back(number ? *number : static_cast<double>(*whole));
  } else if (whole) {
    integers_.push_back(*whole);
  } else {
    throw_other_type(wanted, fmt::format("'{:.38}'", item),
                     number ? DType::float64 : DType::string);
  }
}

Value CellValue::read_text(const Cell& cell, const Field& wanted) {
  const std::string_view text = cell.strings[0];
  const DTypeKind kind = kind_of(wanted.dtype);
  if (kind == DTypeKind::string)
    return Value::of_strings(text.empty() && wanted.is_optional ? cell.strings.first(0)
                                                                : cell.strings);
  if (text.empty() || (!number_in<std::int64_t>(text) && is_null_text(text))) return {};
  if (wanted.is_inferred && is_code_text(text))
    throw_other_type(wanted, fmt::format("'{:.38}'", text), DType::string);
  integers_.clear();
  floats_.clear();
  const bool has_comma = cell.form == Cell::Form::text_with_decimal_comma;
  const auto add = [&](std::string_view item) { add_number(item, wanted, has_comma); };
  if (wanted.shape.empty()) {
    add(text);
  } else {
    std::ranges::for_each(items_in_cell(text), add);
  }
  return kind == DTypeKind::floating ? Value::of<double>(floats_)
                                     : Value::of<std::int64_t>(integers_);
}

}  // namespace stoker::detail
