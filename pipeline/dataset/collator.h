#pragma once

#include <cstddef>
#include <deque>
#include <memory>
#include <vector>

#include "stoker/pipeline/core/batch.h"
#include "stoker/pipeline/core/catalog.h"
#include "stoker/pipeline/core/padding.h"

namespace stoker::detail {

/// A batch whose rows are being written. Different rows may be written at the same time.
struct BatchBuilder {
  struct RaggedRow {
    Shape shape;
    Buffer bytes;
  };
  struct Column {
    std::size_t row_bytes = 0;
    Buffer rows;                    // For a fixed shape, this is the batch's own memory.
    std::vector<RaggedRow> ragged;  // For a varying one, these are padded at the end.
  };

  RowOrigin* origins() const noexcept { return reinterpret_cast<RowOrigin*>(origin_bytes.data()); }

  std::vector<Column> columns;
  Buffer origin_bytes;
};

/// Gives builders their pooled memory, and turns them into batches. Once it has started, any
/// number of threads may call it.
class Collator {
 public:
  /// Throws ConfigError if the fields make no sense.
  Collator(std::shared_ptr<const Catalog> catalog, Schema fields);

  const Schema& fields() const noexcept { return fields_; }
  bool has_ragged_fields() const;

  void start(const PoolOptions& pools);
  BatchBuilder begin(std::size_t rows);
  /// The first `rows` rows have been written. It copies only the fields that vary.
  Batch finish(BatchBuilder builder, std::size_t rows);

 private:
  void add_padded(std::size_t number, std::span<const BatchBuilder::RaggedRow> rows, Batch& batch);

  std::shared_ptr<const Catalog> catalog_;
  Schema fields_;
  std::vector<PadValue> pads_;
  std::deque<BufferPool> pools_;  // One for each field.
};

}  // namespace stoker::detail
