#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "stoker/pipeline/core/encoding.h"
#include "stoker/pipeline/formats/tables/row.h"

namespace stoker::detail {

/// Gives one cell after another as the field that is wanted of it.
class CellValue {
 public:
  /// The result views the cell's memory and this one's, until the next call. Throws DataError.
  Value read(const Cell& cell, const Field& wanted);

 private:
  Value read_text(const Cell& cell, const Field& wanted);
  void add_number(std::string_view item, const Field& wanted, bool has_comma);
  void add_shape(const Cell& cell, const Field& wanted, Value& value);

  std::vector<std::int64_t> axes_;
  std::vector<std::int64_t> integers_;
  std::vector<double> floats_;
};

/// Whether a cell of a CSV file stands for a missing number, as "NA" and "null" do.
bool is_null_text(std::string_view text);
/// Whether it is a code such as 007 or a long key, which would lose something as a number.
bool is_code_text(std::string_view text);
/// What a cell of a CSV file is, without the spaces around it.
std::optional<std::int64_t> integer_in_text(std::string_view text);
std::optional<double> float_in_text(std::string_view text, bool has_decimal_comma);
std::optional<bool> bool_in_text(std::string_view text);

/// For a value of another type than that of the records before it. `found` is the type it has.
[[noreturn]] void throw_other_type(const Field& wanted, std::string_view value, DType found);

/// What to say of a field that a row has no value for.
std::string why_null(const Field& field);

}  // namespace stoker::detail
