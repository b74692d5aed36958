#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "stoker/pipeline/core/catalog.h"

// Parquet, and Arrow's own IPC files and streams.

namespace stoker::detail {

bool is_parquet(std::string_view head);
bool is_arrow_ipc(std::string_view head);

std::shared_ptr<const Catalog> open_parquet(std::vector<DataFile> files,
                                            const OpenOptions& options);
std::shared_ptr<const Catalog> open_arrow_ipc(std::vector<DataFile> files,
                                              const OpenOptions& options);

}  // namespace stoker::detail
