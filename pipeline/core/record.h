#pragma once

#include <cstdint>

#include "stoker/runtime/buffer.h"

namespace stoker {

/// One record as it is stored, checked against its checksum but not decoded. Its `RecordParser`
/// finds the fields in it.
struct Record {
  Buffer bytes;
  /// Where the record starts in its file, in uncompressed bytes.
  std::uint64_t offset = 0;
  /// The class, for formats that keep it beside the bytes (folders, IDX).
  std::int64_t label = 0;
  /// Stoker's own, and no part of the interface: how many bytes are still in the file. It is 0 in
  /// every record that a user's stage sees or makes.
  std::uint64_t unfetched = 0;

  std::size_t size_bytes() const noexcept { return sizeof(Record) + bytes.size(); }
};

}  // namespace stoker
