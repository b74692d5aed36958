#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "stoker/pipeline/io/file.h"

namespace stoker::detail {

/// For `Source::content_hashes`. The first hash is of each file's first 1K, and the second of
/// pieces spread from its start to its end: 256K of all the files together, and at least 12K of
/// each. Of more than 4,096 files, that many are taken at even steps.
///
/// Nothing is fetched for it, so remote files give only the first hash, and commands only if it is
/// known how the first one's output begins. A file that cannot be read leaves no hash at all.
std::vector<std::uint64_t> sample_content(std::span<const DataFile> files);

/// The same, where `open` gives the file with an index, as for the members of archives.
std::vector<std::uint64_t> sample_content(std::span<const DataFile> files,
                                          const std::function<File(std::size_t)>& open);

}  // namespace stoker::detail
