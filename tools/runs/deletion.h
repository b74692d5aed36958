#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

// Deletes a training run, as `stoker runs delete` does. Only the files that Stoker wrote are
// removed, and no link is followed.

namespace stoker {

struct RunDeletion {
  /// The files that would be removed, from the run's folder, its `best` and its `eval`.
  std::vector<std::filesystem::path> files;
  /// The size of all the files below the folder, the run's own or not.
  std::uint64_t bytes = 0;
};

/// Says what `delete_run` would remove, and changes nothing. Throws ConfigError if the folder is
/// not a run of Stoker's, is only a part of one, or is in progress.
RunDeletion plan_deletion(const std::filesystem::path& folder);

/// Removes the run's files, and then its folder if that is empty. Returns what is left in the
/// folder. It throws as `plan_deletion` does, and throws Error for a file that cannot be removed.
/// No run can start in the folder meanwhile.
std::vector<std::filesystem::path> delete_run(const std::filesystem::path& folder);

}  // namespace stoker
