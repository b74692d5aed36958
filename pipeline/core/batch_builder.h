#pragma once

#include <cstddef>
#include <vector>

#include "stoker/pipeline/transform.h"
#include "stoker/runtime/buffer.h"

namespace stoker::detail {

/// A batch whose rows are being written. Different rows may be written at the same time.
struct BatchBuilder {
  struct Sample {
    Shape shape;
    Buffer bytes;
  };
  struct Column {
    const Field* field = nullptr;
    std::size_t row_bytes = 0;
    Buffer rows;                  // For a fixed shape: the batch's own memory.
    std::vector<Sample> samples;  // For a varying one: collated when the batch is finished.
  };

  std::vector<Column> columns;
  Buffer origins;
};

}  // namespace stoker::detail
