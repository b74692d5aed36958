#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "stoker/pipeline/core/array.h"
#include "stoker/pipeline/core/record.h"
#include "stoker/runtime/context.h"

namespace stoker {

namespace detail {
struct BatchBuilder;
}

/// One sample's place in its batch. Fields are numbered in the order of `Transform::fields`. The
/// memory is uninitialised: a transform must write every field whole.
class Row {
 public:
  Row(detail::BatchBuilder& draft, std::size_t index) noexcept : draft_(&draft), index_(index) {}

  /// A field of fixed shape, inside the batch's own buffer.
  template <class T>
  std::span<T> field(std::size_t number) {
    return typed<T>(bytes(number, dtype_of<T>()));
  }

  /// A field with varying axes, given this sample's shape.
  template <class T>
  std::span<T> field(std::size_t number, std::span<const std::int64_t> shape) {
    return typed<T>(bytes(number, dtype_of<T>(), shape));
  }

  /// The same as bytes, for a type that is known only at run time, or that C++ lacks.
  std::span<std::byte> bytes(std::size_t number, DType dtype);
  std::span<std::byte> bytes(std::size_t number, DType dtype, std::span<const std::int64_t> shape);

 private:
  template <class T>
  static std::span<T> typed(std::span<std::byte> bytes) noexcept {
    return {reinterpret_cast<T*>(bytes.data()), bytes.size() / sizeof(T)};
  }

  detail::BatchBuilder* draft_;
  std::size_t index_;
};

/// Decodes one record into one row. It throws DataError for a bad record. The result must depend
/// on the record and on the context alone.
using RowWriter = std::function<void(const Record& record, Row& row, Context& context)>;

/// Turns records into samples, written straight into their batch.
class Transform {
 public:
  virtual ~Transform() = default;

  /// What each sample holds. Throws ConfigError if the transform cannot serve this data.
  virtual std::vector<Field> fields(const DataInfo& data) const = 0;

  /// Makes a writer, on any thread. One task uses it at a time, so it may keep scratch memory.
  /// `data` and the transform outlive it.
  virtual RowWriter writer(const DataInfo& data) const = 0;
};

}  // namespace stoker
