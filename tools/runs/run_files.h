#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <vector>

// Tells which of a folder's files belong to a run.

namespace stoker::detail {

/// Returns the folder's entries, sorted. A folder that cannot be read has none.
std::vector<std::filesystem::path> folder_entries(const std::filesystem::path& folder);

/// Returns the folder's event files, of any program, in the order in which they were begun.
std::vector<std::filesystem::path> event_files(const std::filesystem::path& folder);

/// Returns the step of Stoker's newest checkpoint in the folder, if it has one.
std::optional<std::uint64_t> saved_step(const std::filesystem::path& folder);

/// Whether the folder has a checkpoint or an event file that Stoker wrote.
bool is_own_run(const std::filesystem::path& folder);

/// Whether a process trains or writes summaries in the folder or in its `eval`. A run's `best`
/// folder is in progress while the run is.
bool is_in_progress(const std::filesystem::path& folder);

/// Returns every file that Stoker has put into a run's folder, its `best` and its `eval`. No link
/// is among them, and none is followed.
std::vector<std::filesystem::path> own_files(const std::filesystem::path& folder);

/// Returns the total size of the files in and below the folder.
std::uint64_t bytes_below(const std::filesystem::path& folder);

}  // namespace stoker::detail
