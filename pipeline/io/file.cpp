#include "stoker/pipeline/io/file.h"

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <system_error>
#include <utility>

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include "stoker/pipeline/io/remote/remote_file.h"

namespace stoker::detail {
namespace {

std::string reason() {
  return std::generic_category().message(errno);
}

// These are no fault of the data's, so they must not be skipped like one.
bool is_passing(int error) {
  return error == EIO || error == ESTALE || error == ENOMEM || error == ETIMEDOUT ||
         error == ENOTCONN;
}

}  // namespace

File::File(const DataFile& listed, std::stop_token stop)
    : File(listed, 0,
           listed.remote ? listed.remote->facts().size.value_or(unknown_size) : listed.size,
           std::move(stop)) {}

File::File(const DataFile& listed, std::uint64_t start, std::uint64_t size, std::stop_token stop)
    : start_(start), size_(size), path_(listed.path), stop_(std::move(stop)) {
  if (listed.remote) {
    remote_ = std::make_unique<RemoteFile>(listed.remote, stop_);
    return;
  }
  // O_NONBLOCK keeps a pipe that has taken the file's name from holding the thread.
  descriptor_ = open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor_ >= 0) return;
  if (errno == EMFILE || errno == ENFILE) {
    throw Error(
        fmt::format("cannot open {}: {}. Raise the limit (ulimit -n), or lower interleave "
                    "or num_readers.",
                    path_, reason()));
  }
  if (is_passing(errno)) throw Error(fmt::format("cannot open {}: {}", path_, reason()));
  const bool is_missing = errno == ENOENT;
  const std::string problem = reason();
  std::error_code no_link;
  const std::string target = std::filesystem::read_symlink(path_, no_link);
  if (is_missing && !no_link)
    throw DataError("it is a link to " + target + ", which does not exist");
  throw DataError("the file cannot be opened: " + problem);
}

File File::temporary() {
  std::string path = std::filesystem::temp_directory_path() / "stoker-XXXXXX";
  const int descriptor = mkostemp(path.data(), O_CLOEXEC);
  if (descriptor < 0) throw Error(fmt::format("cannot make {}: {}", path, reason()));
  unlink(path.c_str());
  return File(descriptor);
}

File File::in_memory(std::string bytes) {
  File file(-1);
  file.size_ = bytes.size();
  file.memory_ = std::move(bytes);
  return file;
}

File::File(int descriptor) noexcept : descriptor_(descriptor) {}

File::File(File&& other) noexcept
    : descriptor_(std::exchange(other.descriptor_, -1)),
      remote_(std::move(other.remote_)),
      memory_(std::move(other.memory_)),
      start_(other.start_),
      size_(other.size_),
      path_(std::move(other.path_)),
      stop_(std::move(other.stop_)) {}

File::~File() {
  if (descriptor_ >= 0) close(descriptor_);
}

bool File::can_seek() const noexcept {
  return !remote_ || remote_->remote().can_seek();
}

void File::read(std::uint64_t offset, std::span<std::byte> bytes) const {
  if (!remote_) {
    read_local(offset, bytes);
    return;
  }
  while (!bytes.empty()) {
    const std::size_t got = remote_->read(start_ + offset, bytes, RemoteFile::Access::random);
    if (got == 0) throw DataError(fmt::format("the file ends before byte {}", start_ + offset));
    bytes = bytes.subspan(got);
    offset += got;
  }
}

std::size_t File::read_some(std::uint64_t offset, std::span<std::byte> bytes) const {
  bytes = bytes.first(std::min<std::uint64_t>(bytes.size(), size_ - std::min(offset, size_)));
  if (remote_) return remote_->read(start_ + offset, bytes, RemoteFile::Access::sequential);
  read_local(offset, bytes);
  return bytes.size();
}

void File::read_local(std::uint64_t offset, std::span<std::byte> bytes) const {
  if (descriptor_ < 0 && !bytes.empty()) {
    memory_.copy(reinterpret_cast<char*>(bytes.data()), bytes.size(), offset);
    return;
  }
  offset += start_;
  while (!bytes.empty()) {
    const ssize_t got = pread(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (got < 0 && errno == EINTR) continue;
    if (got < 0 && is_passing(errno))
      throw Error(fmt::format("cannot read {} at byte {}: {}", path_, offset, reason()));
    if (got < 0) throw DataError("the file cannot be read: " + reason());
    if (got == 0) {
      throw DataError(fmt::format("the file has shrunk: it had {}{} bytes",
                                  start_ > 0 ? "at least " : "", start_ + size_));
    }
    bytes = bytes.subspan(static_cast<std::size_t>(got));
    offset += static_cast<std::uint64_t>(got);
  }
}

// What is kept serves only here, so that the bytes of two runs of a command are never joined.
std::string File::head(std::size_t count) const {
  const bool is_whole = remote_ && size_ == remote_->remote().facts().size.value_or(unknown_size);
  if (!is_whole || count > Remote::head_size) return read_head(count);
  std::optional<std::string> kept = remote_->remote().kept_head();
  if (!kept) remote_->remote().keep_head(kept.emplace(read_head(Remote::head_size)));
  return kept->substr(0, count);
}

std::string File::read_head(std::size_t count) const {
  std::string bytes(std::min<std::uint64_t>(count, size_), '\0');
  std::size_t filled = 0;
  for (std::size_t got = 1; got > 0 && filled < bytes.size(); filled += got) {
    got = read_some(filled, std::as_writable_bytes(std::span(bytes)).subspan(filled));
  }
  bytes.resize(filled);
  return bytes;
}

void File::append(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor_, bytes.data(), bytes.size());
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) throw Error("cannot write a file in the temporary folder: " + reason());
    bytes = bytes.subspan(static_cast<std::size_t>(written));
    size_ += static_cast<std::uint64_t>(written);
  }
}

void File::check_stop() const {
  if (stop_.stop_requested()) throw Cancelled("the pipeline was cancelled");
}

std::size_t File::size_bytes() const {
  return remote_ ? remote_->size_bytes() : memory_.size();
}

bool can_seek(const DataFile& file) {
  return !file.remote || file.remote->can_seek();
}

}  // namespace stoker::detail
