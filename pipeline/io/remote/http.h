#pragma once

#include <memory>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "stoker/pipeline/core/open_options.h"
#include "stoker/pipeline/io/file_system.h"

namespace stoker::detail {

/// Asks for the first bytes of each, many at once. Throws for the first that fails: ConfigError if
/// it does not exist, and otherwise Error. It checks the options' headers even if there is no URL.
std::vector<std::shared_ptr<const RemoteFile>> list_urls(std::span<const std::string> urls,
                                                         const RemoteOptions& options,
                                                         const std::stop_token& stop = {});

}  // namespace stoker::detail
