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

#include "stoker/pipeline/io/local_file.h"
#include "stoker/pipeline/io/remote/remote_reader.h"

namespace stoker::detail {
namespace {

std::string reason() {
  return std::generic_category().message(errno);
}

}  // namespace

File::File(const DataFile& listed, std::stop_token stop)
    : File(listed, 0,
           listed.remote ? listed.remote->facts().size.value_or(unknown_size) : listed.size,
           std::move(stop)) {}

File::File(const DataFile& listed, std::uint64_t start, std::uint64_t size, std::stop_token stop)
    : start_(start), size_(size), path_(listed.path), stop_(std::move(stop)) {
  if (listed.remote) {
    remote_ = std::make_unique<RemoteReader>(listed.remote, stop_);
  } else {
    local_ = std::make_unique<LocalFile>(path_);
  }
}

File File::temporary() {
  std::string path = std::filesystem::temp_directory_path() / "stoker-XXXXXX";
  const int descriptor = mkostemp(path.data(), O_CLOEXEC);
  if (descriptor < 0) throw Error(fmt::format("cannot make {}: {}", path, reason()));
  unlink(path.c_str());
  File file;
  file.local_ = std::make_unique<LocalFile>(Descriptor(descriptor));
  return file;
}

File File::in_memory(std::string bytes) {
  File file;
  file.size_ = bytes.size();
  file.memory_ = std::move(bytes);
  return file;
}

File::File() = default;
File::File(File&& other) noexcept = default;
File::~File() = default;

bool File::can_seek() const noexcept {
  return !remote_ || remote_->remote().can_seek();
}

void File::read(std::uint64_t offset, std::span<std::byte> bytes) const {
  if (!remote_) {
    read_local(offset, bytes);
    return;
  }
  while (!bytes.empty()) {
    const std::size_t got = remote_->read(start_ + offset, bytes, RemoteReader::Access::random);
    if (got == 0) throw DataError(fmt::format("the file ends before byte {}", start_ + offset));
    bytes = bytes.subspan(got);
    offset += got;
  }
}

std::size_t File::read_some(std::uint64_t offset, std::span<std::byte> bytes) const {
  bytes = bytes.first(std::min<std::uint64_t>(bytes.size(), size_ - std::min(offset, size_)));
  if (remote_) return remote_->read(start_ + offset, bytes, RemoteReader::Access::sequential);
  read_local(offset, bytes);
  return bytes.size();
}

void File::read_local(std::uint64_t offset, std::span<std::byte> bytes) const {
  if (bytes.empty()) return;
  if (!local_) {
    memory_.copy(reinterpret_cast<char*>(bytes.data()), bytes.size(), offset);
    return;
  }
  Descriptor spare;
  const int descriptor = local_->descriptor(spare);
  offset += start_;
  while (!bytes.empty()) {
    const ssize_t got = pread(descriptor, bytes.data(), bytes.size(), static_cast<off_t>(offset));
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
  if (!is_whole || count > RemoteFile::head_size) return read_head(count);
  std::optional<std::string> kept = remote_->remote().kept_head();
  if (!kept) remote_->remote().keep_head(kept.emplace(read_head(RemoteFile::head_size)));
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
  Descriptor spare;
  const int descriptor = local_->descriptor(spare);
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor, bytes.data(), bytes.size());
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
