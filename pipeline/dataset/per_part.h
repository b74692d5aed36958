#pragma once

#include <memory>

#include "stoker/pipeline/core/catalog.h"
#include "stoker/pipeline/transform.h"

namespace stoker::detail {

/// Where the data is made of parts that are stored in different ways, the transform bound to each
/// of them. Otherwise the transform itself. Throws ConfigError unless all give the same fields.
std::shared_ptr<const Transform> for_each_part(std::shared_ptr<const Transform> transform,
                                               const Catalog& data);

/// What is known of the part that a record is from.
const DataInfo& info_of_part(const Catalog& data, const Identity& record);

}  // namespace stoker::detail
