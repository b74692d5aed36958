#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "stoker/pipeline/io/folder_lock.h"

namespace stoker::detail::conversion {

/// A folder whose files appear together or not at all. Until `publish` they are drafts in a hidden
/// folder, which destruction removes, or after a kill the next OutputFolder for the same place.
class OutputFolder {
 public:
  /// Throws ConfigError if `path` holds files or another process is filling it, and Error if it
  /// cannot be written.
  explicit OutputFolder(const std::filesystem::path& path);
  OutputFolder(const OutputFolder&) = delete;
  OutputFolder& operator=(const OutputFolder&) = delete;
  ~OutputFolder();

  /// On the output's file system.
  const std::filesystem::path& drafts() const noexcept { return drafts_; }
  /// Where the caller is to write the file that will have this name.
  std::filesystem::path add(const std::string& name);
  void publish();

 private:
  std::filesystem::path draft_of(const std::string& name) const;
  void check_is_free() const;
  void lock_drafts();
  void rename_folder();
  void move_files();

  std::filesystem::path path_;
  std::filesystem::path drafts_;
  std::optional<FolderLock> lock_;
  std::vector<std::string> names_;
};

}  // namespace stoker::detail::conversion
