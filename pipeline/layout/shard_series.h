#pragma once

#include <optional>
#include <span>
#include <string>

#include "stoker/pipeline/core/catalog.h"

// Shards that are named like train-00003-of-00008 say how many there should be.

namespace stoker::detail {

bool is_in_series(const DataFile& file);

/// Throws DataError for a shard that is empty or missing, or for one name with two counts. With
/// `globs`, a shard is missing only if one of them would have matched it.
void check_series(std::span<const DataFile> files,
                  std::optional<std::span<const std::string>> globs, const std::string& split);

}  // namespace stoker::detail
