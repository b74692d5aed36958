#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

// Every call here that waits must throw Cancelled when it is told to stop. A failure is an Error
// and never a DataError, since what may not happen again must not be skipped.

namespace stoker {

/// A run of a remote file's bytes, in order. One thread at a time may use it, and destroying it
/// gives up the rest.
class ReadStream {
 public:
  virtual ~ReadStream() = default;

  /// Waits for some bytes, and returns how many. It returns 0 at the end, and only if all went
  /// well.
  virtual std::size_t read(std::span<std::byte> out) = 0;
  /// The memory that it holds.
  virtual std::size_t size_bytes() const { return 0; }
};

/// One file of a `FileSystem`. Any thread may use it.
class RemoteFile {
 public:
  /// This is enough to tell any format, even from within gzip.
  static constexpr std::size_t head_size = 1024;
  static constexpr std::uint64_t to_the_end = UINT64_MAX;

  /// What `FileSystem::stat` has learnt.
  struct Facts {
    std::optional<std::uint64_t> size;
    bool has_ranges = false;
    /// It changes with the content. It is empty if nothing tells, as for a command.
    std::string version;
    /// For a name that may be secret as a whole, these two are the name to decide by, and the one
    /// to show. Any other is shown without its user, password and query.
    std::string private_name;
    std::string shown_name;
  };

  explicit RemoteFile(Facts facts) : facts_(std::move(facts)) {}
  virtual ~RemoteFile() = default;

  const Facts& facts() const noexcept { return facts_; }
  bool can_seek() const noexcept { return facts_.has_ranges && facts_.size; }

  /// Unless it can seek, the range is from 0 `to_the_end`. The file outlives the stream.
  virtual std::unique_ptr<ReadStream> open(std::uint64_t begin, std::uint64_t end,
                                           const std::stop_token& stop) const = 0;

  /// The first `head_size` bytes, or all if there are fewer, once someone has read them.
  std::optional<std::string> kept_head() const {
    const std::scoped_lock lock(mutex_);
    return head_;
  }
  void keep_head(std::string head) const {
    const std::scoped_lock lock(mutex_);
    head_ = std::move(head);
  }

 private:
  Facts facts_;
  mutable std::mutex mutex_;
  mutable std::optional<std::string> head_;
};

/// Serves the names that begin with one scheme. Put yours in `RemoteOptions::file_systems`, and
/// every format can be read from it, with ranges such as `{000..127}`.
class FileSystem {
 public:
  virtual ~FileSystem() = default;

  /// Such as "s3://", in lower case.
  virtual std::string_view scheme() const = 0;

  /// One file for each name. It gets them all at once, so that it can ask for many in parallel.
  /// Throws ConfigError for one that does not exist.
  virtual std::vector<std::shared_ptr<const RemoteFile>> stat(
      std::span<const std::string> names, const std::stop_token& stop) const = 0;

  /// The whole names of all the files that begin with `prefix`, at any depth and in any order. With
  /// this, its patterns may have wildcards and name folders. By default it cannot be searched.
  virtual std::optional<std::vector<std::string>> list(const std::string& /*prefix*/,
                                                       const std::stop_token& /*stop*/) const {
    return std::nullopt;
  }
};

}  // namespace stoker
