#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>

#include "stoker/pipeline/core/encoding.h"
#include "stoker/runtime/context.h"
#include "stoker/runtime/statistics.h"

namespace stoker {

class Cache;
class Catalog;

namespace detail {

class CachingTransform;

/// The memory behind a Row: a batch's, or that between two operations.
class RowMemory {
 public:
  /// Null where none is given. An optional would go through the stack, which small records notice.
  using GivenShape = const std::span<const std::int64_t>*;

  virtual ~RowMemory() = default;
  virtual std::span<std::byte> bytes(std::size_t number, DType dtype, GivenShape shape) = 0;

 protected:
  /// Throws unless `fields` has that number, with that type and a shape that admits this one.
  static const Field& checked(std::span<const Field> fields, std::size_t number, DType dtype,
                              GivenShape shape);
};

}  // namespace detail

/// One sample's place in its batch. Fields are numbered in the order of `Transform::fields`. The
/// memory is uninitialised: a transform must write every field whole.
class Row {
 public:
  explicit Row(detail::RowMemory& memory) noexcept : memory_(&memory) {}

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
  std::span<std::byte> bytes(std::size_t number, DType dtype) {
    return memory_->bytes(number, dtype, nullptr);
  }
  std::span<std::byte> bytes(std::size_t number, DType dtype, std::span<const std::int64_t> shape) {
    return memory_->bytes(number, dtype, &shape);
  }

 private:
  template <class T>
  static std::span<T> typed(std::span<std::byte> bytes) noexcept {
    return {reinterpret_cast<T*>(bytes.data()), bytes.size() / sizeof(T)};
  }

  detail::RowMemory* memory_;
};

/// Decodes one record into one row. It throws DataError for a bad record. The result must depend
/// on the record and on the context alone.
using RowWriter = std::function<void(const Record& record, Row& row, Context& context)>;

/// Gives the length of one field of a record. It gets one call at a time, and may throw DataError.
using FieldMeasure = std::function<std::int64_t(const Record& record, const Identity& identity)>;

/// Turns records into samples, written straight into their batch. `Operation`s can follow it.
class Transform {
 public:
  virtual ~Transform() = default;

  /// What each sample holds. Throws ConfigError if the transform cannot serve this data.
  virtual Schema fields(const DataInfo& data) const = 0;

  /// Makes a writer, on any thread. One task uses it at a time, so it may keep scratch memory.
  /// `data` and the transform outlive it.
  virtual RowWriter writer(const DataInfo& data) const = 0;

  /// For buckets: a way to learn a field's first varying axis without making the sample. Where
  /// there is none, samples are made before they are sorted into buckets, and then copied.
  virtual FieldMeasure measure(const DataInfo& /*data*/, std::size_t /*field*/) const {
    return nullptr;
  }

  /// The stored fields that its writers ask for. A table's other columns are then not read.
  virtual FieldNames reads(const DataInfo& /*data*/) const { return std::nullopt; }

  /// What its writers have counted so far, for the statistics. Any thread may ask.
  virtual Counts counts() const { return {}; }

  /// No part of the interface: the same transform with a cache, or null if it can have none.
  virtual std::shared_ptr<detail::CachingTransform> with_cache(
      const Cache& /*cache*/, const std::shared_ptr<const Catalog>& /*data*/) const {
    return nullptr;
  }
  /// No part of the interface: whether it takes records in their format's compact form.
  virtual bool takes_packed_records() const { return false; }
};

}  // namespace stoker
