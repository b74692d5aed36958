#pragma once

#include <optional>
#include <string>

#include "stoker/pipeline/io/patterns.h"

// What Hugging Face's tools put around a data set's files.

namespace stoker::detail {

/// For a repository's folder in the hub's cache, its current snapshot. Any other is returned as it
/// is.
std::string snapshot_in(const std::string& folder);

struct DeclaredSplit {
  /// The chosen files, as the matches of one pattern.
  Matches matches;
  DataLayout layout;
};

/// Takes the split that the options ask for, where a README's `configs`, the manifests of
/// `save_to_disk` or the cache's dataset_info.json say which tables are of which. Nothing if
/// neither does. Throws ConfigError for several configurations with no default.
std::optional<DeclaredSplit> declared_split(const std::string& pattern, const std::string& named,
                                            const OpenOptions& options);

}  // namespace stoker::detail
