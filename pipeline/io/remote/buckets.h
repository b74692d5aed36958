#pragma once

#include <array>
#include <memory>
#include <string_view>

#include "stoker/pipeline/core/open_options.h"
#include "stoker/pipeline/io/file_system.h"

namespace stoker::detail {

inline constexpr auto bucket_schemes =
    std::to_array<std::string_view>({"s3://", "gs://", "hdfs://"});

/// Serves one of `bucket_schemes` through Arrow, for one search. What follows the bucket in a name
/// is the object's key as it stands, with no escapes.
std::shared_ptr<const FileSystem> bucket_file_system(std::string_view scheme,
                                                     const RemoteOptions& options);

}  // namespace stoker::detail
