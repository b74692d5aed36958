#pragma once

#include <cstddef>
#include <span>
#include <stop_token>

#include "stoker/pipeline/core/catalog.h"

namespace stoker::detail {

/// `typed` are the indices of the files whose `path` is still a URL or a command as the user typed
/// it. Each gets its `remote` and its size, and a path without secrets. Of several commands, each
/// one's path ends in its number, as in `pipe:curl#3f2a9c0d51e7[17]`. Throws as `list_urls` does.
void look_up_remote_files(std::span<DataFile> files, std::span<const std::size_t> typed,
                          const RemoteOptions& options, const std::stop_token& stop);

}  // namespace stoker::detail
