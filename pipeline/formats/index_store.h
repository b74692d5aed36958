#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "stoker/pipeline/core/open_options.h"
#include "stoker/pipeline/formats/shard_index.h"

namespace stoker::detail {

/// Finds the indexes of local shards: beside them, or in a folder that processes share. An index is
/// only a shortcut, so one that is stale or damaged is passed over, and a failure to write one
/// goes unreported. Any thread may use it.
///
/// An index beside its shard is used while the shard has the index's size and its sample of 3K, and
/// both files have one time of modification. Its bytes hold no time, so a conversion can be
/// repeated exactly. An index in the folder is named by a hash of the shard's real path. It is used
/// while the shard has the size, the sample and both times that it had. A file with a bad record,
/// or of under 1M, gets no index in the folder.
class IndexStore {
 public:
  /// `framing` is what a record takes in its file beyond its length.
  IndexStore(std::string format, std::uint64_t framing, const OpenOptions& options);

  std::uint64_t framing() const noexcept { return framing_; }

  /// For a shard that has just been written. Once `path` lies beside it under `name_of_index`, it
  /// is used for as long as the two files have the same time. Throws if it cannot be written.
  static void write_beside(const std::filesystem::path& shard, const std::filesystem::path& path,
                           std::string format, ShardIndex index);

  /// To be taken before a file is read. Nothing for one that can have no index.
  static std::optional<ShardStamp> stamp_of(const DataFile& file);
  std::optional<ShardIndex> find(const DataFile& file, const ShardStamp& stamp) const;
  void keep(const DataFile& file, const ShardStamp& stamp, const ShardIndex& index) const;

 private:
  std::filesystem::path shared_path(const DataFile& file) const;
  std::optional<StoredIndex> read(const std::filesystem::path& path,
                                  std::uint64_t shard_size) const;

  std::string format_;
  std::uint64_t framing_;
  std::uint64_t max_record_size_;
  std::filesystem::path folder_;  // Empty if there is none.
};

}  // namespace stoker::detail
