#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <unordered_map>
#include <vector>

#include "stoker/pipeline/lc0/chunk_list.h"
#include "stoker/runtime/stages/epoch_lists.h"

namespace stoker::lc0::detail {

/// Finds the chunks of some patterns again and again. Each keeps one number for as long as it
/// exists or is in a list. Any thread may call it.
class ChunkWatcher {
 public:
  struct Entry {
    ChunkFile chunk;
    /// A hash of its size and its path below the pattern's folder, the same in every process.
    std::uint64_t key = 0;
    std::uint32_t number = 0;
  };

  /// The chunks of `first` are numbered from 0.
  ChunkWatcher(std::vector<std::string> patterns, const Selection& selection,
               std::span<const ChunkFile* const> first);

  /// The chosen ones among the complete chunks, which may be none. Throws as `open_data` does.
  std::shared_ptr<const stoker::detail::FileList> look(const std::stop_token& stop);
  /// Throws FilesGone.
  std::shared_ptr<const stoker::detail::FileList> find(std::span<const std::uint64_t> keys);
  /// Null for a chunk that is gone.
  std::shared_ptr<const Entry> at(std::uint32_t number) const;

 private:
  struct Known {
    std::shared_ptr<const Entry> entry;
    std::optional<bool> complete;
    std::uint64_t last_scan = 0;
  };

  std::uint64_t key_of(const ChunkFile& chunk) const;
  Known& note(const ChunkFile& chunk);
  std::vector<Known*> scan(std::vector<ChunkFile>& chunks);

  std::vector<std::string> patterns_;
  std::vector<std::string> roots_;
  Selection selection_;

  // Held for a whole scan. Readers need only the other, which is never held for long.
  std::mutex scanning_;
  std::unordered_map<std::uint64_t, Known> by_key_;
  std::uint64_t scans_ = 0;
  std::uint32_t next_number_ = 0;

  mutable std::mutex numbering_;
  std::unordered_map<std::uint32_t, std::weak_ptr<const Entry>> by_number_;
};

}  // namespace stoker::lc0::detail
