#pragma once

#include <memory>
#include <span>
#include <string>

#include "stoker/pipeline/io/patterns.h"

namespace stoker::detail {

/// Opens a folder of this machine, or a file of annotations, in the layout of COCO, Pascal VOC or
/// YOLO, or with a folder of masks. Returns null if the patterns name none of those.
std::shared_ptr<const Catalog> open_annotated(std::span<const std::string> patterns,
                                              const Matches& matches, const OpenOptions& options);

}  // namespace stoker::detail
