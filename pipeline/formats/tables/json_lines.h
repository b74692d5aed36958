#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "stoker/pipeline/core/catalog.h"

namespace stoker::detail {

/// For a file whose name does not tell JSON Lines from one document, such as train.json.
bool suits_json_lines(const DataFile& file, std::string_view head);

/// Each line that is not blank is a record, in `Encoding::json`. The fields are those of the first
/// thousand.
std::shared_ptr<const Catalog> open_json_lines(std::vector<DataFile> files,
                                               const OpenOptions& options);

}  // namespace stoker::detail
