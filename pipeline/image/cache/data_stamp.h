#pragma once

#include <cstdint>

#include "stoker/pipeline/core/catalog.h"

namespace stoker::detail {

/// A number that changes whenever one of the data's files does: a hash of their paths, sizes,
/// inodes and times of change. Unlike a fingerprint it also changes when the data is copied or
/// moved.
std::uint64_t data_stamp(const Catalog& data);

/// False where nothing would show a change, as for a command's output.
bool has_stamp(const Catalog& data);

}  // namespace stoker::detail
