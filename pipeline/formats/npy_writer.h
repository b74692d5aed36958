#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

#include "stoker/pipeline/core/array.h"
#include "stoker/pipeline/io/atomic_file.h"

namespace stoker::detail {

/// Joins arrays along their first axis in one NumPy file, which appears on `commit`. Where their
/// other axes differ, all are padded with `pad` to the largest. The format has no bfloat16, so such
/// values are stored as float32, which holds each of them exactly.
class NpyWriter {
 public:
  /// `row_shape` is the least that a row has.
  NpyWriter(const std::filesystem::path& path, DType dtype, const Shape& row_shape, double pad = 0);

  void append(const Array& array);
  void commit();

  const Shape& shape() const noexcept { return shape_; }
  bool widens() const noexcept { return dtype_ != given_; }

 private:
  void commit_padded();

  double pad_;
  std::filesystem::path path_;
  AtomicFile file_;
  DType given_;
  DType dtype_;
  Shape shape_;
  std::vector<Shape> parts_;  // Neighbours of one shape are merged.
};

}  // namespace stoker::detail
