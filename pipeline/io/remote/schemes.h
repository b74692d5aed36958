#pragma once

#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "stoker/pipeline/core/catalog.h"
#include "stoker/pipeline/io/file_system.h"

namespace stoker::detail {

/// The file systems that one search can use: the user's, HTTP's, buckets' and that of commands.
class Schemes {
 public:
  /// Throws ConfigError for a header that cannot be sent. The options must outlive it.
  explicit Schemes(const RemoteOptions& options);

  /// Null for a name of this machine.
  const FileSystem* serving(std::string_view name) const;

  /// The files that a name stands for, sorted, if it has wildcards or is a folder. Nothing if it is
  /// to be taken as one file's. Throws ConfigError if wildcards match nothing.
  std::optional<std::vector<std::string>> search(const std::string& name,
                                                 const std::stop_token& stop) const;

  /// `typed` are the indices of the files whose `path` is still a whole name. Each gets its
  /// `remote`, its size, and a path without secrets. Throws as `FileSystem::stat` does.
  void look_up(std::span<DataFile> files, std::span<const std::size_t> typed,
               const std::stop_token& stop) const;

 private:
  std::vector<std::shared_ptr<const FileSystem>> table_;
  const RemoteOptions* options_;
};

}  // namespace stoker::detail
