#pragma once

#include <string>

#include "stoker/tools/summary/reader.h"

namespace stoker::detail {

/// A run's stages and queues, with its bottleneck marked and its verdict below. Empty for a run
/// that logged none.
std::string pipeline_picture(const RunLog& log);

}  // namespace stoker::detail
