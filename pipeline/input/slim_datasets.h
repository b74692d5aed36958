#pragma once

#include <memory>
#include <string>

#include "stoker/pipeline/core/catalog.h"

namespace stoker::detail {

/// Finds a split of a data set by the file names that Slim's converters give it.
std::shared_ptr<const Catalog> open_slim_dataset(const std::string& folder, const std::string& name,
                                                 const OpenOptions& options);

/// Whether Slim decodes this data set to one channel.
bool is_grey_dataset(const std::string& name);

}  // namespace stoker::detail
