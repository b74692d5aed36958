#include "stoker/pipeline/io/local_file.h"

#include <atomic>
#include <cerrno>
#include <filesystem>
#include <system_error>
#include <utility>

#include <fmt/format.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "stoker/runtime/error.h"

namespace stoker::detail {
namespace {

// The limit is the process's, so the count must be too.
std::atomic<rlim_t>& kept_files() noexcept {
  static std::atomic<rlim_t> count = 0;
  return count;
}

// Most pipelines keep few files open, and are spared the system call.
bool may_keep(rlim_t count) noexcept {
  constexpr rlim_t always = 16;
  rlimit limit{};
  return count <= always || getrlimit(RLIMIT_NOFILE, &limit) != 0 || count <= limit.rlim_cur / 2;
}

Descriptor open_to_read(const std::string& path) {
  Descriptor file(path, O_RDONLY);
  if (file.is_open()) return file;
  const int error = errno;
  const std::string reason = std::generic_category().message(error);
  if (error == EMFILE || error == ENFILE) {
    throw Error(fmt::format(
        "cannot open {}: {}. Raise the limit (ulimit -n), or lower interleave or num_readers.",
        path, reason));
  }
  if (is_passing(error)) throw Error(fmt::format("cannot open {}: {}", path, reason));
  std::error_code no_link;
  const std::string target = std::filesystem::read_symlink(path, no_link);
  if (error == ENOENT && !no_link)
    throw DataError("it is a link to " + target + ", which does not exist");
  throw DataError("the file cannot be opened: " + reason);
}

ino_t inode_of(const Descriptor& file) noexcept {
  struct stat status{};
  return fstat(file.number(), &status) == 0 ? status.st_ino : 0;
}

}  // namespace

LocalFile::LocalFile(std::string path) : path_(std::move(path)), kept_(open_to_read(path_)) {
  if (may_keep(++kept_files())) return;
  --kept_files();
  inode_ = inode_of(std::exchange(kept_, {}));
}

LocalFile::LocalFile(Descriptor descriptor) noexcept : kept_(std::move(descriptor)) {
  ++kept_files();
}

LocalFile::~LocalFile() {
  if (kept_.is_open()) --kept_files();
}

// Whether a file is kept open must not change which records are skipped. So to lose one that was
// there is no DataError.
int LocalFile::descriptor(Descriptor& spare) const {
  if (kept_.is_open()) return kept_.number();
  try {
    spare = open_to_read(path_);
    if (inode_of(spare) == inode_) return spare.number();
  } catch (const DataError&) {  // NOLINT(bugprone-empty-catch): it is reported below.
  }
  throw Error(fmt::format(
      "{} was removed or replaced while it was being read. With a higher limit on open files "
      "(ulimit -n), it would have been kept open.",
      path_));
}

bool is_passing(int error) noexcept {
  return error == EIO || error == ESTALE || error == ENOMEM || error == ETIMEDOUT ||
         error == ENOTCONN;
}

}  // namespace stoker::detail
