// `Encoding::row`: the cells of a table's row as fields.

#include "stoker/pipeline/formats/tables/row_encoding.h"

#include <algorithm>
#include <array>
#include <unordered_map>
#include <utility>

#include <fmt/format.h>

#include "stoker/pipeline/formats/field_names.h"
#include "stoker/pipeline/formats/tables/cell_value.h"
#include "stoker/pipeline/io/text.h"
#include "stoker/runtime/error.h"

namespace stoker {
namespace detail {
namespace {

class RowReader final : public FieldReader {
 public:
  RowReader(const DataInfo& data, const Schema& wanted)
      : data_(&data), first_wanted_(data.fields.size(), nowhere), wanted_(wanted.size()) {
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      const std::size_t column = index_of(data.fields, wanted[i].name);
      const bool is_label = wanted[i].name == data.label_field;
      wanted_[i].field = &wanted[i];
      wanted_[i].is_class_name = is_label && data.fields[column].dtype == DType::string &&
                                 wanted[i].dtype != DType::string && !data.class_names.empty();
      wanted_[i].is_beside = wanted[i].name == "label" && data.encoding->has_label_beside();
      wanted_[i].next = std::exchange(first_wanted_[column], i);
    }
  }

  void read(const Record& record, std::span<Value> values) override {
    for (std::size_t i = 0; i < values.size(); ++i)
      values[i] = wanted_[i].is_beside ? Value::of(std::span(&record.label, 1)) : Value();
    for (RowCursor cells(record.bytes.span()); cells.next();) {
      for (std::size_t i = first_wanted_.at(cells.column()); i != nowhere; i = wanted_[i].next) {
        Wanted& one = wanted_[i];
        const Cell cell = cells.cell(one.memory);
        values[i] = one.is_class_name && cell.strings.size() == 1
                        ? label_named(cell.strings[0])
                        : one.value.read(cell, *one.field);
      }
    }
  }

  std::string why_missing(const Record& /*record*/, const Field& field) const override {
    return why_null(field);
  }

 private:
  static constexpr std::size_t nowhere = SIZE_MAX;

  struct Wanted {
    const Field* field = nullptr;
    bool is_class_name = false;
    bool is_beside = false;
    std::size_t next = nowhere;  // Another that is of the same column.
    RowCursor::Memory memory;
    CellValue value;
  };

  Value label_named(std::string_view name) {
    if (labels_.empty()) {
      for (std::int64_t label = 0; label < std::ssize(data_->class_names); ++label)
        labels_.emplace(data_->class_names[label], label);
    }
    const auto found = labels_.find(name);
    if (found == labels_.end())
      throw DataError(fmt::format("the class '{:.80}' is none of the training data's", name));
    return Value::of(std::span<const std::int64_t>(&found->second, 1));
  }

  const DataInfo* data_;
  std::vector<std::size_t> first_wanted_;  // For each column.
  std::vector<Wanted> wanted_;
  std::unordered_map<std::string_view, std::int64_t> labels_;
};

class TableRows final : public RecordParser {
 public:
  constexpr explicit TableRows(bool has_label_beside) noexcept
      : has_label_beside_(has_label_beside) {}

  std::unique_ptr<FieldReader> reader(const DataInfo& data, const Schema& wanted) const override {
    return std::make_unique<RowReader>(data, wanted);
  }

  bool has_label_beside() const override { return has_label_beside_; }

  bool expects_labelled_images(const DataInfo& data) const override {
    const auto count = [&](FieldRole role) {
      return std::ranges::count(data.fields, role, &Field::role);
    };
    return count(FieldRole::image) > 0 && count(FieldRole::label) > 0;
  }

  std::string why_no_labelled_images(const DataInfo& data) const override {
    const Field* label = find_field(data.fields, "label");
    if (!data.has(FieldRole::image) || label == nullptr || label->role == FieldRole::label)
      return RecordParser::why_no_labelled_images(data);
    return fmt::format(
        "each image needs one class here, and the table gives it {}. The loaders take those, as "
        "{}. "
        "--label_field can name another column, and --label_separator=none takes a cell as one "
        "class.",
        label->shape.empty() ? "a number with a fraction" : "several labels", to_string(*label));
  }

  Schema default_fields(const DataInfo& data) const override { return default_columns(data); }

  // A null is no fault.
  std::vector<FieldContent> contents(const Record& record, const DataInfo& data) const override {
    std::vector<FieldContent> all;
    RowCursor::Memory memory;
    CellValue typed;
    for (RowCursor cells(record.bytes.span()); cells.next();) {
      const Field& field = data.fields.at(cells.column());
      const Cell cell = cells.cell(memory);
      if (cell.form == Cell::Form::unreadable) continue;
      const Value value =
          typed.read(cell, {.name = field.name, .dtype = field.dtype, .is_optional = true});
      if (value.size() == 0 && cell.rank == 0) continue;
      if (cell.rank > 0 || value.dtype != DType::string) {
        all.push_back({field.name, to_string(field.dtype), value.size()});
      } else if (field.role == FieldRole::image || field.name == data.image_field) {
        all.push_back(
            {field.name, "image", value.strings[0].size(), false, std::string(value.strings[0])});
      } else {
        all.push_back({field.name, field.role == FieldRole::none ? "bytes" : "string",
                       value.strings[0].size()});
      }
    }
    return all;
  }

  // A class's name is looked up as it is read, and so needs no change.
  void relabel(Record& record, const DataInfo& data,
               const std::function<std::int64_t(std::int64_t)>& change) const override {
    const std::size_t column = index_of(data.fields, data.label_field);
    if (data.fields[column].dtype == DType::string) return;
    const Schema wanted{data.wanted(FieldRole::label)};
    RowReader stored(data, wanted);
    Value value;
    stored.read(record, {&value, 1});
    if (!value.found) return;
    const std::int64_t label = change(label_in(value));
    // Of two cells of one column, the later counts.
    RowBuilder row;
    row.add_row(record.bytes.span());
    row.add({.column = static_cast<std::uint32_t>(column),
             .dtype = DType::int64,
             .numbers = std::as_bytes(std::span(&label, 1))});
    record.bytes = row.finish();
  }

 private:
  bool has_label_beside_;
};

constinit const TableRows row_encoding(/*has_label_beside=*/false);
constinit const TableRows row_with_label_encoding(/*has_label_beside=*/true);

bool has_picture_name(const std::string& name) {
  constexpr auto words = std::to_array<std::string_view>(
      {"image", "img", "jpg", "jpeg", "png", "webp", "photo", "picture"});
  const std::string lower = lower_case(name);
  return std::ranges::any_of(words,
                             [&](auto word) { return lower.find(word) != std::string::npos; });
}

}  // namespace

const RecordParser* const row_with_label = &row_with_label_encoding;

void suggest_roles(Schema& columns) {
  const auto is_one_string = [](const Field& field) {
    return field.dtype == DType::string && field.shape.size() == 1;
  };
  const auto has = [&](FieldRole role) {
    return std::ranges::count(columns, role, &Field::role) > 0;
  };
  const bool knows_image = has(FieldRole::image);
  for (Field& field : columns) {
    if (!knows_image && field.role == FieldRole::none && is_one_string(field) &&
        has_picture_name(field.name)) {
      field.role = FieldRole::image;
    }
  }
  const bool knows_label = has(FieldRole::label);
  for (Field& field : columns) {
    const DTypeKind kind = kind_of(field.dtype);
    const bool is_whole = field.shape.empty() && kind != DTypeKind::floating;
    const bool is_name = is_one_string(field) && field.role == FieldRole::text &&
                         has(FieldRole::image) && !field.name.ends_with(".path");
    if (!knows_label && (is_whole || is_name) && has_label_name(field.name))
      field.role = FieldRole::label;
  }
  prefer_plain_name(columns, FieldRole::image, "image");
  prefer_plain_name(columns, FieldRole::label, "label");
}

Schema default_columns(const DataInfo& data) {
  Schema fields;
  for (const Field& field : data.fields) {
    if (std::ranges::count(data.minor_fields, field.name) > 0) continue;
    Field& delivered = fields.emplace_back(field);
    if (field.dtype == DType::string && field.role == FieldRole::none)
      delivered.dtype = DType::uint8;
  }
  // A loop takes a batch apart as `images, labels`.
  std::ranges::stable_partition(fields,
                                [](const Field& field) { return field.role == FieldRole::image; });
  return fields;
}

}  // namespace detail

const RecordParser* const Encoding::row = &detail::row_encoding;

}  // namespace stoker
