#include "stoker/pipeline/dataset/collator.h"

#include <algorithm>
#include <utility>

#include "stoker/runtime/machine.h"
#include "stoker/runtime/messages/units.h"

namespace stoker::detail {
namespace {

Shape with_rows(std::size_t rows, Shape shape) {
  shape.insert(shape.begin(), static_cast<std::int64_t>(rows));
  return shape;
}

std::size_t bytes_of(DType dtype, const Shape& shape) {
  return element_count(shape) * size_of(dtype);
}

// One very wide and one very tall sample make every row huge.
void check_padding(const Field& field, const Shape& largest, std::size_t rows,
                   std::size_t row_bytes) {
  constexpr std::size_t harmless = std::size_t{1} << 30U;
  if (rows == 0 || row_bytes <= harmless / rows || row_bytes <= available_memory() / rows) return;
  throw Error("padding each '" + field.name + "' of a batch to " + stoker::to_string(largest) +
              " takes " + format_bytes(row_bytes) +
              " a row, which is more than there is memory for. Resize the samples, or lower the "
              "batch size.");
}

}  // namespace

Collator::Collator(std::shared_ptr<const Catalog> catalog, Schema fields)
    : catalog_(std::move(catalog)), fields_(std::move(fields)) {
  for (const Field& field : fields_) {
    if (std::ranges::count(fields_, field.name, &Field::name) > 1) {
      throw ConfigError("the transform has two fields named '" + field.name + "'");
    }
    if (field.is_ragged() && find_field(fields_, field.name + "_shape") != nullptr) {
      throw ConfigError("the field '" + field.name + "' varies, so the name '" + field.name +
                        "_shape' is taken");
    }
    pads_.emplace_back(field.dtype, field.pad);
  }
}

bool Collator::has_ragged_fields() const {
  return std::ranges::any_of(fields_, &Field::is_ragged);
}

void Collator::start(const PoolOptions& pools) {
  for (std::size_t i = 0; i < fields_.size(); ++i) pools_.emplace_back(pools);
}

BatchBuilder Collator::begin(std::size_t rows) {
  BatchBuilder builder{.columns = std::vector<BatchBuilder::Column>(fields_.size()),
                       .origin_bytes = Buffer(rows * sizeof(RowOrigin))};
  for (std::size_t i = 0; i < fields_.size(); ++i) {
    BatchBuilder::Column& column = builder.columns[i];
    if (fields_[i].is_ragged()) {
      column.ragged.resize(rows);
    } else {
      column.row_bytes = bytes_of(fields_[i].dtype, fields_[i].shape);
      column.rows = pools_[i].acquire(rows * column.row_bytes);
    }
  }
  return builder;
}

Batch Collator::finish(BatchBuilder builder, std::size_t rows) {
  Batch batch;
  batch.size_ = rows;
  batch.catalog_ = catalog_;
  batch.origins_ = std::move(builder.origin_bytes).slice(0, rows * sizeof(RowOrigin));
  batch.fields_.reserve(fields_.size());
  for (std::size_t i = 0; i < fields_.size(); ++i) {
    BatchBuilder::Column& column = builder.columns[i];
    if (!column.ragged.empty()) {
      add_padded(i, std::span(column.ragged).first(rows), batch);
      continue;
    }
    batch.fields_.push_back(
        {fields_[i].name, Array(fields_[i].dtype, with_rows(rows, fields_[i].shape),
                                std::move(column.rows).slice(0, rows * column.row_bytes))});
  }
  return batch;
}

void Collator::add_padded(std::size_t number, std::span<const BatchBuilder::RaggedRow> rows,
                          Batch& batch) {
  const Field& field = fields_[number];
  const std::size_t axes = field.shape.size();
  const Array shapes(DType::int64, with_rows(rows.size(), {std::ssize(field.shape)}),
                     pools_[number].acquire(rows.size() * axes * sizeof(std::int64_t)));
  Shape largest = field.shape;
  std::ranges::replace(largest, Field::varies, 0);
  std::int64_t* each_shape = shapes.as<std::int64_t>().data();
  for (const BatchBuilder::RaggedRow& row : rows) {
    if (row.shape.empty())
      throw ConfigError("the transform did not write its field '" + field.name + "'");
    std::ranges::transform(largest, row.shape, largest.begin(), std::ranges::max);
    each_shape = std::ranges::copy(row.shape, each_shape).out;
  }

  const std::size_t row_bytes = bytes_of(field.dtype, largest);
  check_padding(field, largest, rows.size(), row_bytes);
  const Buffer padded = pools_[number].acquire(rows.size() * row_bytes);
  for (std::size_t row = 0; row < rows.size(); ++row) {
    copy_padded(rows[row].bytes.span(), rows[row].shape,
                padded.span().subspan(row * row_bytes, row_bytes), largest, pads_[number].bytes());
  }
  batch.fields_.push_back(
      {field.name, Array(field.dtype, with_rows(rows.size(), largest), padded)});
  batch.fields_.push_back({field.name + "_shape", shapes});
}

}  // namespace stoker::detail
