#pragma once

#include "stoker/pipeline/formats/format.h"

namespace stoker::lc0 {

/// Leela Chess Zero's chunks. `open_data` knows them without being told.
const Format& format();

/// One position of a chunk, of version 3 to 7. Its default transform is `positions`.
const RecordParser& encoding();

inline bool is_chunks(const DataInfo& data) {
  return data.encoding == &encoding();
}

}  // namespace stoker::lc0
