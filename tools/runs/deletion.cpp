#include "stoker/tools/runs/deletion.h"

#include <chrono>
#include <system_error>

#include <fmt/format.h>
#include <unistd.h>

#include "stoker/pipeline/io/folder_lock.h"
#include "stoker/pipeline/io/run_folder_names.h"
#include "stoker/runtime/error.h"
#include "stoker/tools/runs/run_files.h"

namespace stoker {
namespace {

namespace fs = std::filesystem;
using detail::is_own_run;

[[noreturn]] void refuse_in_progress(const fs::path& folder) {
  throw ConfigError(fmt::format("{} is in progress. Stop it first.", folder.string()));
}

void require_deletable(const fs::path& folder) {
  if (detail::is_in_progress(folder)) refuse_in_progress(folder);
  std::error_code absent;
  if (const fs::path real = fs::canonical(folder, absent);
      real.filename() == detail::run_names::best && is_own_run(real.parent_path())) {
    throw ConfigError(
        fmt::format("{} is part of a run. Name the run's own folder.", folder.string()));
  }
  if (is_own_run(folder)) return;
  if (!fs::is_directory(folder, absent)) {
    const fs::path listed = "runs" / folder;
    throw ConfigError(
        fmt::format("there is no folder {}.{}", folder.string(),
                    is_own_run(listed) ? " Did you mean " + listed.string() + "?" : ""));
  }
  throw ConfigError(
      fmt::format("{} is no run of Stoker's: it has none of its checkpoints or event files. Name a "
                  "run's own folder, and not one above it.",
                  folder.string()));
}

// The lock keeps a run from starting in the folder meanwhile.
void delete_files(const fs::path& folder) {
  using detail::FolderLock;
  const FolderLock lock(folder, std::chrono::milliseconds(200));
  if (lock.state() == FolderLock::State::taken_by_another) refuse_in_progress(folder);
  if (lock.state() != FolderLock::State::held) {
    throw Error(fmt::format("cannot lock {} ({}), so it is left as it is.", folder.string(),
                            lock.reason().message()));
  }
  for (const fs::path& file : detail::own_files(folder)) {
    std::error_code error;
    fs::remove(file, error);
    if (error) throw Error(fmt::format("cannot remove {}: {}", file.string(), error.message()));
  }
}

}  // namespace

RunDeletion plan_deletion(const fs::path& folder) {
  require_deletable(folder);
  return {.files = detail::own_files(folder), .bytes = detail::bytes_below(folder)};
}

std::vector<fs::path> delete_run(const fs::path& folder) {
  require_deletable(folder);
  delete_files(folder);
  for (const fs::path& if_empty : {folder / detail::run_names::best, folder / "eval", folder})
    rmdir(if_empty.c_str());
  return detail::folder_entries(folder);
}

}  // namespace stoker
