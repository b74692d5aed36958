#pragma once

#include <string_view>

#include "stoker/pipeline/core/annotations.h"
#include "stoker/pipeline/core/schema.h"

namespace stoker::detail {

/// The objects, captions, ids and sizes that fields have by their names, or that `named` gives
/// them. Masks are told by their content, and so are left out. Throws ConfigError.
Annotations usual_annotations(const Schema& fields, const TargetList& named = {});

/// Whether an image in a field of this name is a mask.
bool has_mask_name(std::string_view field);

}  // namespace stoker::detail
