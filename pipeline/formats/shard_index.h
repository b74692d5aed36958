#pragma once

#include <cstdint>
#include <exception>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "stoker/pipeline/core/catalog.h"

namespace stoker::detail {

/// Where each record of one file lies.
struct ShardIndex {
  struct Place {
    std::uint64_t offset = 0;
    /// As `Record::unfetched` has it.
    std::uint64_t length = 0;
  };

  std::vector<Place> places;
  /// By their numbers. They have places too, so that the others keep theirs.
  std::map<std::uint64_t, std::exception_ptr> bad_records;
  /// The members of an archive that are no part of a record.
  std::uint64_t passed_over = 0;
};

/// What tells one version of a file from another, without reading all of it.
struct ShardStamp {
  /// Throws as File does.
  static ShardStamp of(const DataFile& file);

  std::uint64_t size = 0;
  /// When it was last written, and when it last changed in any way, which no program can set. Both
  /// are 0 in an index beside its shard, whose own file has the shard's time instead.
  std::uint64_t modified = 0;
  std::uint64_t changed = 0;
  /// A hash of its first, middle and last bytes.
  std::uint64_t sample = 0;

  friend bool operator==(const ShardStamp&, const ShardStamp&) = default;
};

/// An index as its file holds it: a line with the version, then varints, and a CRC-32C.
///
/// The first line is `stoker-index 1`, and the second has the format's name. The varints are the
/// shard's size, its two times in nanoseconds, the sample's CRC-32C, the number of members that are
/// passed over, and the number of records. Then each record has its distance from the end of the
/// one before, and its length. tests/data/index-v1 is an example.
struct StoredIndex {
  /// Gives nothing for bytes that are damaged or of another version, or that do not fit the size.
  static std::optional<StoredIndex> parse(std::string_view bytes);
  /// The index must have no bad record.
  std::string serialize() const;

  /// As `DataInfo::format`.
  std::string format;
  ShardStamp stamp;
  ShardIndex index;
};

/// Throws Error for a record that is not where its file's index, or an earlier read, has found it.
/// It cannot be skipped: a worker that lists the file now would number the later records otherwise.
[[noreturn]] void throw_moved_record(const DataFile& file, std::uint64_t offset);

/// The name of the hidden file in which `convert` leaves a shard's index, beside the shard.
std::string name_of_index(std::string_view shard_name);

}  // namespace stoker::detail
