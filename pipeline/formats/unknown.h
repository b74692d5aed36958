#pragma once

#include <string>
#include <string_view>

#include "stoker/pipeline/core/catalog.h"

namespace stoker::detail {

/// What to tell the user of a file that no format recognises. `head` is decompressed.
std::string why_unknown(const DataFile& file, std::string_view head);

}  // namespace stoker::detail
