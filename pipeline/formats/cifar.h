#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "stoker/pipeline/core/catalog.h"

namespace stoker::detail {

/// The binary version of CIFAR-10 and CIFAR-100: rows of one or two labels, and three planes of
/// 32 x 32 bytes. Of CIFAR-100's labels the fine one counts.
bool suits_cifar(const DataFile& file, std::string_view head);
std::shared_ptr<const Catalog> open_cifar(std::vector<DataFile> files, const OpenOptions& options);

}  // namespace stoker::detail
