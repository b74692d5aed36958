#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "stoker/pipeline/core/catalog.h"

namespace stoker::detail {

/// A plain array's one type, or one field of a structured array.
struct NpyMember {
  /// Empty for a plain array.
  std::string name;
  /// NumPy's letter: b, i, u, f, S or U.
  char kind = 'u';
  bool big_endian = false;
  /// In bytes, of one value.
  std::size_t size = 1;
  /// Within an item. A field can be an array itself.
  std::size_t offset = 0;
  Shape shape;
};

struct NpyHeader {
  /// In bytes, up to the first item.
  std::size_t size = 0;
  std::vector<NpyMember> members;
  std::size_t item_size = 0;
  bool fortran_order = false;
  Shape shape;
};

bool is_npy(std::string_view head);

/// Throws DataError with the problem alone, also for a type that Stoker has no use for. The sizes
/// that it returns can be multiplied without overflow.
NpyHeader read_npy_header(const DataFile& file, const Limits& limits);

}  // namespace stoker::detail
