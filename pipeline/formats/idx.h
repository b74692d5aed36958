#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "stoker/pipeline/core/catalog.h"

namespace stoker::detail {

/// MNIST's files: pairs of arrays of bytes, one of images and one of labels, plain or compressed.
/// Either file of a pair finds the other by its name.
bool is_idx(std::string_view head);
std::shared_ptr<const Catalog> open_idx(std::vector<DataFile> files, const OpenOptions& options);

}  // namespace stoker::detail
