#include "stoker/pipeline/io/atomic_file.h"

#include <cerrno>
#include <string>
#include <system_error>
#include <utility>

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include "stoker/pipeline/io/descriptor.h"
#include "stoker/runtime/error.h"

namespace stoker::detail {

namespace {

std::filesystem::path parent_folder(const std::filesystem::path& path) {
  return path.has_parent_path() ? path.parent_path() : ".";
}

// Calls `create` with hidden names beside `path` until one is free. Empty if that fails.
template <class Create>
std::filesystem::path claim_hidden_name(const std::filesystem::path& path, const Create& create) {
  const std::string name = path.filename().string().substr(0, 200);
  for (int attempt = 0;; ++attempt) {
    std::filesystem::path hidden =
        parent_folder(path) / fmt::format(".{}.{}-{}.tmp", name, getpid(), attempt);
    if (create(hidden.c_str())) return hidden;
    if (errno != EEXIST) return {};
  }
}

}  // namespace

AtomicFile::AtomicFile(std::filesystem::path path) : path_(std::move(path)) {
  // The rename would put a file in the place of /dev/null.
  std::error_code absent;
  if (const auto found = std::filesystem::status(path_, absent);
      exists(found) && !is_regular_file(found)) {
    throw Error(
        fmt::format("cannot write {}: it is {}", path_.string(),
                    is_directory(found) ? "a folder" : "a device or a pipe, and not a file"));
  }
  if (access("/proc/self/fd", X_OK) == 0) {
    descriptor_ = open(parent_folder(path_).c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0666);
  }
  if (descriptor_ >= 0) return;
  hidden_ = claim_hidden_name(path_, [this](const char* name) {
    descriptor_ = open(name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    return descriptor_ >= 0;
  });
  if (hidden_.empty()) fail();
}

AtomicFile::~AtomicFile() {
  if (descriptor_ < 0) return;
  close(descriptor_);
  if (!hidden_.empty()) unlink(hidden_.c_str());
}

std::filesystem::path AtomicFile::temporary_path() const {
  if (!hidden_.empty()) return hidden_;
  return fmt::format("/proc/self/fd/{}", descriptor_);
}

void AtomicFile::write(std::string_view bytes) {
  overwrite(size_, bytes);
  size_ += bytes.size();
}

void AtomicFile::write(std::span<const std::byte> bytes) {
  write(std::string_view(reinterpret_cast<const char*>(bytes.data()), bytes.size()));
}

void AtomicFile::overwrite(std::uint64_t offset, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written =
        pwrite(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) fail();
    bytes.remove_prefix(static_cast<std::size_t>(written));
    offset += static_cast<std::uint64_t>(written);
  }
}

void AtomicFile::commit() {
  if (fsync(descriptor_) != 0) fail();
  if (hidden_.empty()) {
    // A link cannot replace a file, so it is a rename that puts this one in its place.
    hidden_ = claim_hidden_name(path_, [unnamed = temporary_path()](const char* name) {
      return linkat(AT_FDCWD, unnamed.c_str(), AT_FDCWD, name, AT_SYMLINK_FOLLOW) == 0;
    });
  }
  if (hidden_.empty() || rename(hidden_.c_str(), path_.c_str()) != 0) fail();
  close(std::exchange(descriptor_, -1));
  sync_folder(parent_folder(path_));
}

void AtomicFile::fail() const {
  const std::string reason = std::generic_category().message(errno);
  throw Error(fmt::format("cannot write {}: {}", path_.string(), reason));
}

void write_atomically(const std::filesystem::path& path, std::string_view content) {
  AtomicFile file(path);
  file.write(content);
  file.commit();
}

}  // namespace stoker::detail
