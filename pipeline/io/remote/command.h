#pragma once

#include <memory>
#include <string>

#include "stoker/pipeline/io/file_system.h"

namespace stoker::detail {

/// The output of `pipe:COMMAND`, which each transfer runs anew in a shell. So the text must be the
/// user's own, and never a name that was found in a folder or an archive. Messages call it
/// `shown`.
std::shared_ptr<const RemoteFile> command_output(std::string typed, const std::string& shown = "",
                                                 std::string private_name = "");

}  // namespace stoker::detail
