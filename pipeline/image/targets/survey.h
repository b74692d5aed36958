#pragma once

#include "stoker/pipeline/core/catalog.h"

namespace stoker::image::detail {

/// Completes the `annotations` of a catalog that has just been opened: which of its fields they
/// are, and by its first records how its masks, boxes and key points are stored. It reads nothing
/// of data whose fields show no sign of those. Throws ConfigError for an option that cannot apply.
void survey_annotations(const Catalog& data, const OpenOptions& options);

}  // namespace stoker::image::detail
