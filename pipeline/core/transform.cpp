#include "stoker/pipeline/transform.h"

#include <algorithm>

#include <fmt/format.h>

#include "stoker/runtime/error.h"

namespace stoker::detail {

const Field& RowMemory::checked(std::span<const Field> fields, std::size_t number, DType dtype,
                                GivenShape shape) {
  if (number >= fields.size()) {
    throw ConfigError(
        fmt::format("the transform wrote field {}, but declared only {}", number, fields.size()));
  }
  const Field& field = fields[number];
  if (field.dtype != dtype) throw_wrong_dtype(field.dtype, dtype);
  if (shape == nullptr) {
    if (!field.is_ragged()) return field;
    throw ConfigError(
        fmt::format("the field '{}' varies, so each sample must give its shape", field.name));
  }
  const auto fits = [](std::int64_t declared, std::int64_t given) {
    return declared == Field::varies || declared == given;
  };
  if (std::ranges::equal(field.shape, *shape, fits)) return field;
  throw DataError(fmt::format("its '{}' has the shape {}, where {} is expected", field.name,
                              stoker::to_string(Shape(shape->begin(), shape->end())),
                              stoker::to_string(field.shape)));
}

}  // namespace stoker::detail
