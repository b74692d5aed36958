#pragma once

#include <memory>
#include <vector>

#include "stoker/pipeline/core/catalog.h"

namespace stoker::detail {

/// NumPy's files, whose rows are the records. One with a name such as x_train.npy or images.npy
/// takes its labels from y_train.npy or labels.npy. Images with classes, in any form that
/// npy_images.h knows, are `Encoding::pixels`. All else is `Encoding::arrays`, as all is under the
/// format "arrays".
std::shared_ptr<const Catalog> open_npy(std::vector<DataFile> files, const OpenOptions& options);

}  // namespace stoker::detail
