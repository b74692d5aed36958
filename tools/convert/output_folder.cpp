#include "stoker/tools/convert/output_folder.h"

#include <string_view>
#include <system_error>

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include "stoker/pipeline/io/atomic_file.h"
#include "stoker/pipeline/io/descriptor.h"
#include "stoker/runtime/error.h"

namespace stoker::detail::conversion {
namespace {

namespace fs = std::filesystem;

constexpr const char* drafts_suffix = ".stoker-partial";

[[noreturn]] void throw_unwritable(const fs::path& path, const std::error_code& reason) {
  throw Error(fmt::format("cannot write {}: {}", path.string(), reason.message()));
}

}  // namespace

OutputFolder::OutputFolder(const fs::path& path) {
  try {
    path_ = fs::weakly_canonical(fs::absolute(path));
    if (!path_.has_filename()) path_ = path_.parent_path();
    check_is_free();
    drafts_ = fs::exists(path_)
                  ? path_ / drafts_suffix
                  : path_.parent_path() /
                        ("." + path_.filename().string().substr(0, 200) + drafts_suffix);
    lock_drafts();
    for (const fs::directory_entry& left : fs::directory_iterator(drafts_)) {
      if (left.path().filename() != FolderLock::file_name) fs::remove(left);
    }
  } catch (const fs::filesystem_error& error) {
    throw_unwritable(path, error.code());
  }
}

OutputFolder::~OutputFolder() {
  std::error_code ignored;
  for (const std::string& name : names_) {
    fs::remove(draft_of(name), ignored);
    fs::remove(drafts_ / name, ignored);
  }
  lock_.reset();
  fs::remove(drafts_, ignored);
}

fs::path OutputFolder::add(const std::string& name) {
  return draft_of(names_.emplace_back(name));
}

void OutputFolder::publish() {
  try {
    check_is_free();
    if (fs::exists(path_)) {
      move_files();
    } else {
      rename_folder();
    }
    names_.clear();
  } catch (const fs::filesystem_error& error) {
    throw_unwritable(path_, error.code());
  }
}

// A pattern for the shards must not match it, even one that goes into hidden folders.
fs::path OutputFolder::draft_of(const std::string& name) const {
  return drafts_ / ("." + name + ".part");
}

void OutputFolder::check_is_free() const {
  if (!fs::exists(fs::symlink_status(path_))) return;
  if (!fs::is_directory(path_)) {
    throw ConfigError(
        fmt::format("the output {} is not a folder. Name a new or empty one.", path_.string()));
  }
  for (const fs::directory_entry& entry : fs::directory_iterator(path_)) {
    const std::string name = entry.path().filename();
    if (name.starts_with('.') || name == "lost+found") continue;
    throw ConfigError(
        fmt::format("the output {} already holds files, such as {}. Name a new or empty folder, or "
                    "delete them.",
                    path_.string(), name));
  }
}

void OutputFolder::lock_drafts() {
  // What is in it will be deleted, so it must not lead anywhere else.
  if (fs::is_symlink(drafts_)) {
    throw ConfigError(fmt::format("{} is a link, and is in the way. Delete it.", drafts_.string()));
  }
  fs::create_directories(drafts_);
  const FolderLock::State state = lock_.emplace(drafts_, std::chrono::milliseconds(0)).state();
  if (state == FolderLock::State::unwritable) throw_unwritable(drafts_, lock_->reason());
  if (state == FolderLock::State::taken_by_another) {
    throw ConfigError(fmt::format(
        "another conversion is writing {}. Wait for it, or name another output.", path_.string()));
  }
}

void OutputFolder::rename_folder() {
  for (const std::string& name : names_) fs::rename(draft_of(name), drafts_ / name);
  sync_folder(drafts_);
  fs::rename(drafts_, path_);
  fs::remove(path_ / FolderLock::file_name);
  sync_folder(path_.parent_path());
}

// A folder that exists may be a mount point or somebody's working folder, so it is not replaced.
// Its files cannot appear in one step. So each name is first given to a file that no reader takes
// for data, and a kill in between cannot leave a smaller data set that reads well.
void OutputFolder::move_files() {
  try {
    for (const std::string& name : names_) {
      write_atomically(path_ / name, "The conversion that was writing this file did not finish.\n");
    }
    for (const std::string& name : names_) fs::rename(draft_of(name), path_ / name);
  } catch (...) {
    std::error_code ignored;
    for (const std::string& name : names_) fs::remove(path_ / name, ignored);
    throw;
  }
  sync_folder(path_);
}

}  // namespace stoker::detail::conversion
