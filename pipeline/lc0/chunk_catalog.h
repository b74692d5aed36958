#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "stoker/pipeline/core/catalog.h"
#include "stoker/pipeline/lc0/settings.h"

namespace stoker::lc0::detail {

/// Its files are the chunks, whether they are files or members of archives. It keeps every record.
std::shared_ptr<const Catalog> open_chunks(std::vector<DataFile> files, const OpenOptions& options);

/// The chunks and the records that `options` ask for, whose `down_sample` must be set. `chunks` may
/// itself be such a part: the choice is always among all. Throws ConfigError if none is left.
std::shared_ptr<const Catalog> part_of(const Catalog& chunks, const Choice& options);

/// How many chunks that part would have. It is 0 for data of another format.
std::size_t count_chosen(const Choice& options, const Catalog& data);

}  // namespace stoker::lc0::detail
