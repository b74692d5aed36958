#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <stop_token>
#include <string>

#include "stoker/pipeline/core/catalog.h"

namespace stoker::detail {

class LocalFile;
class RemoteReader;

/// An open file, URL or command. Any thread may read it. Failures throw DataError with the problem
/// alone, for the caller to locate, or Error if the storage, the network or the command is at
/// fault. A wait for remote bytes throws Cancelled once `stop` is requested.
///
/// It uses pread, since a mapped file that shrinks would kill the process.
class File {
 public:
  /// The size is the one that the file had when it was listed: what was added since is not read.
  explicit File(const DataFile& listed, std::stop_token stop = {});
  /// A part of a file, such as an archive's member. Offsets count from `start`.
  File(const DataFile& listed, std::uint64_t start, std::uint64_t size, std::stop_token stop = {});
  /// The same, for a file of this machine, whatever its name looks like.
  File(const std::string& path, std::uint64_t start, std::uint64_t size)
      : File(DataFile{path}, start, size) {}
  /// A file with no name, in the temporary folder, for `append`.
  static File temporary();
  static File in_memory(std::string bytes);

  File(File&& other) noexcept;
  File& operator=(File&&) = delete;
  ~File();

  bool is_remote() const noexcept { return remote_ != nullptr; }
  bool has_size() const noexcept { return size_ != unknown_size; }
  /// 0 if it is not known.
  std::uint64_t size() const noexcept { return has_size() ? size_ : 0; }
  /// If not, going back starts a download or a command again, and going on reads all in between.
  bool can_seek() const noexcept;

  /// Fills all of `bytes`, which must lie within the size.
  void read(std::uint64_t offset, std::span<std::byte> bytes) const;
  /// For reading from front to back. Returns how much it filled, which is all unless the end or a
  /// failure comes first. The next call then returns 0, or throws.
  std::size_t read_some(std::uint64_t offset, std::span<std::byte> bytes) const;
  /// Up to `count` bytes from the start. A remote file's first 1K are fetched only once.
  std::string head(std::size_t count) const;

  void append(std::span<const std::byte> bytes);

  /// Throws Cancelled if `stop` was requested, for loops that may run long without a wait.
  void check_stop() const;
  /// The memory that it holds.
  std::size_t size_bytes() const;

 private:
  static constexpr std::uint64_t unknown_size = UINT64_MAX;

  File();
  void read_local(std::uint64_t offset, std::span<std::byte> bytes) const;
  std::string read_head(std::size_t count) const;

  // The bytes come from one of these three.
  std::unique_ptr<LocalFile> local_;
  std::unique_ptr<RemoteReader> remote_;
  std::string memory_;

  std::uint64_t start_ = 0;
  std::uint64_t size_ = 0;
  std::string path_;
  std::stop_token stop_;
};

/// Whether it can be read at any offset, and its size is known.
bool can_seek(const DataFile& file);

}  // namespace stoker::detail
