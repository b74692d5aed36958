#include "stoker/pipeline/arrow/columns.h"

#include <algorithm>
#include <cstring>
#include <optional>
#include <set>
#include <utility>

#include <arrow/array/data.h>
#include <arrow/extension_type.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>
#include <arrow/util/binary_view_util.h>
#include <arrow/util/bit_util.h>
#include <arrow/util/decimal.h>
#include <arrow/util/key_value_metadata.h>
#include <fmt/format.h>

namespace stoker::detail {
namespace {

using arrow::Type;

const arrow::DataType& stored_type(const arrow::DataType& type) {
  const arrow::DataType* stored = &type;
  while (stored->id() == Type::EXTENSION)
    stored = static_cast<const arrow::ExtensionType*>(stored)->storage_type().get();
  return *stored;
}

bool is_list_type(Type::type id) {
  return id == Type::LIST || id == Type::LARGE_LIST || id == Type::MAP ||
         id == Type::FIXED_SIZE_LIST || id == Type::LIST_VIEW || id == Type::LARGE_LIST_VIEW;
}

bool is_text_type(Type::type id) {
  return id == Type::STRING || id == Type::LARGE_STRING || id == Type::STRING_VIEW;
}

// A date, a time or a duration is the whole number that is stored.
std::optional<DType> dtype_for(Type::type id) {
  switch (id) {
    case Type::BOOL:
      return DType::boolean;
    case Type::UINT8:
      return DType::uint8;
    case Type::INT8:
      return DType::int8;
    case Type::UINT16:
      return DType::uint16;
    case Type::INT16:
      return DType::int16;
    case Type::UINT32:
      return DType::uint32;
    case Type::INT32:
    case Type::DATE32:
    case Type::TIME32:
      return DType::int32;
    case Type::UINT64:
      return DType::uint64;
    case Type::NA:
    case Type::INT64:
    case Type::DATE64:
    case Type::TIME64:
    case Type::TIMESTAMP:
    case Type::DURATION:
      return DType::int64;
    case Type::HALF_FLOAT:
      return DType::float16;
    case Type::FLOAT:
      return DType::float32;
    case Type::DOUBLE:
    case Type::DECIMAL32:
    case Type::DECIMAL64:
    case Type::DECIMAL128:
    case Type::DECIMAL256:
      return DType::float64;
    case Type::BINARY:
    case Type::LARGE_BINARY:
    case Type::BINARY_VIEW:
    case Type::FIXED_SIZE_BINARY:
      return DType::string;
    default:
      return is_text_type(id) ? std::optional(DType::string) : std::nullopt;
  }
}

// `index` counts from the array's own offset, here and below.
template <class T>
T load_at(const arrow::ArrayData& array, int buffer, std::int64_t index) {
  T value{};
  std::memcpy(&value, array.buffers[buffer]->data() + (array.offset + index) * sizeof(T),
              sizeof(T));
  return value;
}

template <class Offset>
std::pair<std::int64_t, std::int64_t> extent_at(const arrow::ArrayData& array, std::int64_t index) {
  const auto begin = load_at<Offset>(array, 1, index);
  return {begin, std::int64_t{load_at<Offset>(array, 1, index + 1)} - begin};
}

// Where a list or a string begins, and its length.
std::pair<std::int64_t, std::int64_t> extent_of(const arrow::ArrayData& array, std::int64_t index) {
  const arrow::DataType& type = stored_type(*array.type);
  switch (type.id()) {
    case Type::FIXED_SIZE_LIST: {
      const std::int64_t size = static_cast<const arrow::FixedSizeListType&>(type).list_size();
      return {(array.offset + index) * size, size};
    }
    case Type::LIST_VIEW:
      return {load_at<std::int32_t>(array, 1, index), load_at<std::int32_t>(array, 2, index)};
    case Type::LARGE_LIST_VIEW:
      return {load_at<std::int64_t>(array, 1, index), load_at<std::int64_t>(array, 2, index)};
    case Type::LARGE_LIST:
    case Type::LARGE_STRING:
    case Type::LARGE_BINARY:
      return extent_at<std::int64_t>(array, index);
    default:
      return extent_at<std::int32_t>(array, index);
  }
}

std::int64_t dictionary_index(const arrow::ArrayData& array, std::int64_t index) {
  // Valid indices are never negative, so their signs do not matter.
  switch (stored_type(*array.type).byte_width()) {
    case 1:
      return load_at<std::uint8_t>(array, 1, index);
    case 2:
      return load_at<std::uint16_t>(array, 1, index);
    case 4:
      return load_at<std::uint32_t>(array, 1, index);
    default:
      return load_at<std::int64_t>(array, 1, index);
  }
}

std::string_view string_at(const arrow::ArrayData& array, std::int64_t index) {
  const arrow::DataType& type = stored_type(*array.type);
  if (type.id() == Type::STRING_VIEW || type.id() == Type::BINARY_VIEW) {
    return arrow::util::FromBinaryView(array.GetValues<arrow::BinaryViewType::c_type>(1)[index],
                                       array.buffers.data() + 2);
  }
  const bool is_fixed = type.id() == Type::FIXED_SIZE_BINARY;
  const auto [begin, size] =
      is_fixed ? std::pair<std::int64_t, std::int64_t>((array.offset + index) * type.byte_width(),
                                                       type.byte_width())
               : extent_of(array, index);
  if (size == 0) return {};
  return {array.buffers[is_fixed ? 1 : 2]->data_as<char>() + begin, static_cast<std::size_t>(size)};
}

double decimal_at(const arrow::ArrayData& array, std::int64_t index) {
  const auto& type = static_cast<const arrow::DecimalType&>(stored_type(*array.type));
  const std::uint8_t* bytes = array.buffers[1]->data() + (array.offset + index) * type.byte_width();
  if (type.id() == Type::DECIMAL32) return arrow::Decimal32(bytes).ToDouble(type.scale());
  if (type.id() == Type::DECIMAL64) return arrow::Decimal64(bytes).ToDouble(type.scale());
  if (type.id() == Type::DECIMAL128) return arrow::Decimal128(bytes).ToDouble(type.scale());
  return arrow::Decimal256(bytes).ToDouble(type.scale());
}

bool is_file_struct(const arrow::DataType& type) {
  const auto& members = static_cast<const arrow::StructType&>(type);
  const auto bytes = members.GetFieldByName("bytes");
  const auto path = members.GetFieldByName("path");
  return type.num_fields() == 2 && bytes && path &&
         dtype_for(bytes->type()->id()) == DType::string && is_text_type(path->type()->id());
}

}  // namespace

// Arrow's default pool is mimalloc's, which keeps a heap for each thread that has ever used it.
BatchedTable::BatchedTable(const DataFile& file, const std::stop_token& stop)
    : input_(std::make_shared<InputFile>(file, stop, pool_)) {}

void BatchedTable::set_schema(std::shared_ptr<arrow::Schema> schema) {
  schema_ = std::move(schema);
  for (int i = 0; i < schema_->num_fields(); ++i) {
    const arrow::Field& field = *schema_->field(i);
    add_leaves(*field.type(), {i, {field.name()}}, {field.name()});
  }
  std::set<std::string_view> names;
  for (const Field& column : columns_) {
    if (!names.insert(column.name).second)
      throw DataError(fmt::format("two columns are called '{:.60}'", column.name));
  }
}

void BatchedTable::add_leaves(const arrow::DataType& declared, Leaf leaf, Field column) {
  const arrow::DataType& type = stored_type(declared);
  if (type.id() == Type::STRUCT) {
    for (const std::shared_ptr<arrow::Field>& member : type.fields()) {
      Leaf inner = leaf;
      Field own = column;
      inner.path.push_back(member->name());
      if (member->name() != "bytes" || !is_file_struct(type)) own.name += "." + member->name();
      add_leaves(*member->type(), std::move(inner), std::move(own));
    }
  } else if (is_list_type(type.id())) {
    column.shape.push_back(type.id() == Type::FIXED_SIZE_LIST
                               ? static_cast<const arrow::FixedSizeListType&>(type).list_size()
                               : Field::varies);
    add_leaves(*type.field(0)->type(), std::move(leaf), std::move(column));
  } else if (type.id() == Type::DICTIONARY) {
    add_leaves(*static_cast<const arrow::DictionaryType&>(type).value_type(), std::move(leaf),
               std::move(column));
  } else {
    column.dtype = dtype_for(type.id()).value_or(DType::uint8);
    if (column.dtype == DType::string) column.shape.push_back(Field::varies);
    if (is_text_type(type.id())) column.role = FieldRole::text;
    columns_.push_back(std::move(column));
    const bool is_time = arrow::is_temporal(type.id()) || type.id() == Type::DURATION;
    time_types_.push_back(is_time ? type.ToString() : "");
    leaves_.push_back(std::move(leaf));
  }
}

std::string BatchedTable::metadata(const std::string& key) const {
  return schema_->metadata() ? schema_->metadata()->Get(key).ValueOr("") : "";
}

std::vector<int> BatchedTable::chosen_leaves() const {
  std::set<int> leaves;
  for (const ChosenColumn& one : chosen_) leaves.insert(static_cast<int>(one.own));
  return {leaves.begin(), leaves.end()};
}

std::vector<int> BatchedTable::chosen_fields() const {
  std::set<int> fields;
  for (const ChosenColumn& one : chosen_) fields.insert(leaves_[one.own].field);
  return {fields.begin(), fields.end()};
}

const arrow::Field& BatchedTable::field_of(std::size_t leaf) const {
  return *schema_->field(leaves_[leaf].field);
}

void BatchedTable::begin(std::size_t group, std::uint64_t row) {
  end();
  if (!chosen_.empty()) input_->guarded([&] { open_group(group); });
  row_ = static_cast<std::int64_t>(row);
}

void BatchedTable::end() {
  batch_.reset();
  close_group();
}

// A batch has only the members that were read, so they are found by their names.
void BatchedTable::take_batch() {
  if (batch_) row_ -= std::exchange(batch_, nullptr)->num_rows();
  batch_ = input_->guarded([&] { return next_batch(); });
  if (!batch_) throw DataError("the row group has fewer rows than it claims");
  descents_.assign(chosen_.size(), {});
  for (std::size_t i = 0; i < chosen_.size(); ++i) {
    auto name = leaves_[chosen_[i].own].path.begin();
    const auto place = [&](int index) {
      if (index < 0) throw DataError(fmt::format("two columns are called '{:.60}'", *name));
      ++name;
      return index;
    };
    const arrow::ArrayData* array =
        batch_->column_data()[place(batch_->schema()->GetFieldIndex(*name))].get();
    while (array != nullptr) {
      descents_[i].push_back(array);
      const arrow::DataType& type = stored_type(*array->type);
      if (type.id() == Type::STRUCT) {
        const auto& members = static_cast<const arrow::StructType&>(type);
        array = array->child_data[place(members.GetFieldIndex(*name))].get();
      } else {
        array = is_list_type(type.id()) ? array->child_data[0].get() : array->dictionary.get();
      }
    }
  }
}

void BatchedTable::next(RowBuilder& row) {
  if (chosen_.empty()) return;
  while (!batch_ || row_ >= batch_->num_rows()) take_batch();
  for (std::size_t i = 0; i < chosen_.size(); ++i) add_cell(descents_[i], chosen_[i].column, row);
  ++row_;
}

// It follows the row down the arrays, as the runs of elements that belong to it in each.
void BatchedTable::add_cell(const Descent& arrays, std::uint32_t column, RowBuilder& row) {
  runs_.assign(1, {row_, 1});
  lengths_.clear();
  Cell cell{.column = column};
  for (const arrow::ArrayData* array : arrays) {
    mark_nulls(*array);
    if (cell.rank == 0 && runs_[0].begin == Run::nowhere) return;
    if (array == arrays.back()) break;
    cell.rank += is_list_type(stored_type(*array->type).id()) ? 1 : 0;
    descend(*array);
  }
  cell.lengths = lengths_;
  add_values(*arrays.back(), cell, row);
}

void BatchedTable::mark_nulls(const arrow::ArrayData& array) {
  const bool are_all_null = stored_type(*array.type).id() == Type::NA;
  if (!are_all_null && !array.MayHaveNulls()) return;
  next_runs_.clear();
  for (const Run& run : runs_) {
    for (std::int64_t i = run.begin; i < run.begin + run.count; ++i) {
      const bool is_null = run.begin == Run::nowhere || are_all_null ||
                           !arrow::bit_util::GetBit(array.buffers[0]->data(), array.offset + i);
      Run* last = next_runs_.empty() ? nullptr : &next_runs_.back();
      if (last != nullptr &&
          (last->begin == Run::nowhere ? is_null : !is_null && last->begin + last->count == i)) {
        ++last->count;
      } else {
        next_runs_.push_back({is_null ? Run::nowhere : i, 1});
      }
    }
  }
  runs_.swap(next_runs_);
}

// A null where a list should be counts as an empty one.
void BatchedTable::descend_into_lists(const arrow::ArrayData& array, const Run& run) {
  for (std::int64_t i = run.begin; i < run.begin + run.count; ++i) {
    const auto [begin, count] = extent_of(array, i);
    if (count > INT32_MAX) throw DataError("a list has over 2^31 values");
    lengths_.push_back(static_cast<std::uint32_t>(count));
    if (count > 0) next_runs_.push_back({begin, count});
  }
}

void BatchedTable::descend(const arrow::ArrayData& array) {
  const Type::type id = stored_type(*array.type).id();
  next_runs_.clear();
  for (const Run& run : runs_) {
    if (run.begin == Run::nowhere && is_list_type(id)) {
      lengths_.resize(lengths_.size() + static_cast<std::size_t>(run.count));
    } else if (run.begin == Run::nowhere || id == Type::STRUCT) {
      next_runs_.push_back(
          {run.begin == Run::nowhere ? run.begin : array.offset + run.begin, run.count});
    } else if (id == Type::DICTIONARY) {
      for (std::int64_t i = run.begin; i < run.begin + run.count; ++i)
        next_runs_.push_back({dictionary_index(array, i), 1});
    } else {
      descend_into_lists(array, run);
    }
  }
  runs_.swap(next_runs_);
}

void BatchedTable::add_values(const arrow::ArrayData& array, Cell cell, RowBuilder& row) {
  const Type::type id = stored_type(*array.type).id();
  const std::optional<DType> dtype = dtype_for(id);
  if (!dtype) {
    row.add({.column = cell.column, .form = Cell::Form::unreadable});
    return;
  }
  cell.dtype = *dtype;
  const std::size_t width = size_of(cell.dtype);
  const bool is_plain = cell.dtype != DType::string && id != Type::BOOL && !arrow::is_decimal(id);
  const auto stored = [&](const Run& run) {
    return std::span(array.buffers[1]->data_as<std::byte>() + (array.offset + run.begin) * width,
                     run.count * width);
  };
  if (is_plain && runs_.size() == 1 && runs_[0].begin != Run::nowhere) {
    cell.numbers = stored(runs_[0]);
    row.add(cell, /*numbers_stay=*/true);
    return;
  }
  nulls_.clear();
  numbers_.clear();
  strings_.clear();
  const auto append = [&](std::span<const std::byte> bytes) {
    numbers_.insert(numbers_.end(), bytes.begin(), bytes.end());
  };
  for (const Run& run : runs_) {
    const auto count = static_cast<std::size_t>(run.count);
    nulls_.resize(nulls_.size() + count, run.begin == Run::nowhere ? 1 : 0);
    if (run.begin == Run::nowhere) {
      cell.dtype == DType::string ? strings_.resize(strings_.size() + count)
                                  : numbers_.resize(numbers_.size() + count * width);
    } else if (is_plain) {
      append(stored(run));
    }
    for (std::int64_t i = run.begin; i != Run::nowhere && !is_plain && i < run.begin + run.count;
         ++i) {
      if (cell.dtype == DType::string) {
        strings_.push_back(string_at(array, i));
      } else if (id == Type::BOOL) {
        numbers_.push_back(
            std::byte{arrow::bit_util::GetBit(array.buffers[1]->data(), array.offset + i)});
      } else {
        const double number = decimal_at(array, i);
        append(std::as_bytes(std::span(&number, 1)));
      }
    }
  }
  if (std::ranges::count(nulls_, 1) > 0) cell.nulls = nulls_;
  cell.numbers = numbers_;
  cell.strings = strings_;
  row.add(cell);
}

}  // namespace stoker::detail
