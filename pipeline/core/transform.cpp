#include "stoker/pipeline/transform.h"

#include <algorithm>

#include <fmt/format.h>

#include "stoker/pipeline/core/batch_builder.h"
#include "stoker/runtime/error.h"

namespace stoker {
namespace {

detail::BatchBuilder::Column& column_of(detail::BatchBuilder& builder, std::size_t number,
                                        DType dtype) {
  if (number >= builder.columns.size()) {
    throw ConfigError(fmt::format("the transform wrote field {}, but declared only {}", number,
                                  builder.columns.size()));
  }
  detail::BatchBuilder::Column& column = builder.columns[number];
  if (column.field->dtype != dtype) detail::throw_wrong_dtype(column.field->dtype, dtype);
  return column;
}

}  // namespace

std::span<std::byte> Row::bytes(std::size_t number, DType dtype) {
  const detail::BatchBuilder::Column& column = column_of(*draft_, number, dtype);
  if (!column.samples.empty()) {
    throw ConfigError(fmt::format("the field '{}' varies, so each sample must give its shape",
                                  column.field->name));
  }
  return column.rows.span().subspan(index_ * column.row_bytes, column.row_bytes);
}

std::span<std::byte> Row::bytes(std::size_t number, DType dtype,
                                std::span<const std::int64_t> shape) {
  detail::BatchBuilder::Column& column = column_of(*draft_, number, dtype);
  const auto fits = [](std::int64_t declared, std::int64_t given) {
    return declared == Field::varies || declared == given;
  };
  if (!std::ranges::equal(column.field->shape, shape, fits)) {
    throw DataError(fmt::format("its '{}' has the shape {}, where {} is expected",
                                column.field->name, to_string(Shape(shape.begin(), shape.end())),
                                to_string(column.field->shape)));
  }
  if (column.samples.empty()) return bytes(number, dtype);
  detail::BatchBuilder::Sample& sample = column.samples[index_];
  sample.shape.assign(shape.begin(), shape.end());
  sample.bytes = Buffer(detail::element_count(shape) * size_of(dtype));
  return sample.bytes.span();
}

}  // namespace stoker
