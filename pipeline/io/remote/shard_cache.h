#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "stoker/pipeline/io/file_system.h"
#include "stoker/runtime/buffer.h"

namespace stoker::detail {

/// A folder that keeps the bytes of remote files. Any number of threads and processes may share it.
///
/// It holds `shards-v1/KEY/N`, where KEY is a hash of a file's name, size and version, and N counts
/// its blocks of 1M. A block's CRC-32C follows its bytes. `shards-v1/used` has the sum of their
/// sizes, and is changed under its own lock.
///
/// Epochs come round in a circle, so to drop the oldest block would drop each just before it is
/// needed. A full cache therefore drops only the files that no search has named since before this
/// one, and then keeps what it has.
class ShardCache : public std::enable_shared_from_this<ShardCache> {
 public:
  static constexpr std::size_t block_size = std::size_t{1} << 20U;

  /// Throws ConfigError if the folder cannot be made.
  ShardCache(const std::string& folder, std::uint64_t most_bytes);

  /// The same file, read through the cache. One that cannot seek, or has no version to tell a
  /// change by, is returned as it is. `name` must be free of secrets that change, such as a URL's
  /// signature.
  std::shared_ptr<const RemoteFile> keep(std::shared_ptr<const RemoteFile> file,
                                         const std::string& name);

  /// Nothing if the block is absent or damaged.
  std::optional<Buffer> load(const std::string& key, std::uint64_t block, std::size_t size) const;
  /// Does nothing if there is no room, or if the disk refuses.
  void store(const std::string& key, std::uint64_t block, std::span<const std::byte> bytes);

 private:
  bool reserve(std::uint64_t bytes);
  std::uint64_t drop_stale_files(std::uint64_t wanted);

  std::filesystem::path folder_;
  std::uint64_t most_bytes_;
  std::filesystem::file_time_type began_;

  std::mutex mutex_;
  std::set<std::string> own_keys_;
  bool is_full_ = false;
};

}  // namespace stoker::detail
