#pragma once

#include <memory>
#include <vector>

#include "stoker/pipeline/core/catalog.h"

namespace stoker::detail {

/// CSV and TSV, plain or compressed. A row keeps its cells as text, which is read as the type that
/// is wanted. The columns' own types are those that the start of the first file shows.
std::shared_ptr<const Catalog> open_csv(std::vector<DataFile> files, const OpenOptions& options);

}  // namespace stoker::detail
