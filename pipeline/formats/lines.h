#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "stoker/pipeline/core/catalog.h"

namespace stoker::detail {

/// Text files, plain or compressed, in which each line is a record. A page of errors that a
/// download left would read as well, so only a name such as .txt or .jsonl.gz makes a file one of
/// these.
bool suits_lines(const DataFile& file, std::string_view head);
std::shared_ptr<const Catalog> open_lines(std::vector<DataFile> files, const OpenOptions& options);

}  // namespace stoker::detail
