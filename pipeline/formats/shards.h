#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <vector>

#include "stoker/pipeline/formats/index_store.h"
#include "stoker/pipeline/formats/read_plan.h"
#include "stoker/pipeline/formats/reader_tuning.h"
#include "stoker/runtime/source.h"

namespace stoker::detail {

/// Files that are each a run of records. A format supplies a reader and a fetch, and this adds the
/// rest: turns, workers, late fetching, and an index for a global shuffle.
class ShardCatalog : public Catalog {
 public:
  bool has_shards() const final { return true; }
  bool can_permute() const final;
  Records read(const ReadPlan& plan) const final;

  /// The file and the pool outlive the reader.
  virtual std::unique_ptr<Reader<Record>> reader(const DataFile& file, const ReaderTuning& tuning,
                                                 BufferPool& pool) const = 0;
  /// Reads a record again, given its offset, and as `unfetched` the length that a reader gave it.
  virtual void fetch(const DataFile& file, Record& record, BufferPool& pool,
                     const std::stop_token& stop) const = 0;

  const Limits& limits() const noexcept { return limits_; }
  /// Null for a format whose indexes are not stored.
  const IndexStore* index_store() const noexcept { return store_ ? &*store_ : nullptr; }
  /// Lists a file's records, unless that has been done before. Throws Cancelled when told to stop.
  std::shared_ptr<const ShardIndex> index(std::size_t file, const std::stop_token& stop) const;

 protected:
  ShardCatalog(std::vector<DataFile> files, DataInfo info, const Limits& limits);

  /// For the derived constructor, if the records depend on the bytes alone. A record of length n
  /// must end `framing` + n bytes after its offset, and its reader be able to seek there.
  void store_indexes(std::uint64_t framing, const OpenOptions& options) {
    store_.emplace(info_.format, framing, options);
  }
  /// For the derived constructor, once `reader` works.
  void take_samples(const std::stop_token& stop = {}, std::size_t wanted = 4);

 private:
  Stepping stepping_for(const ReadPlan& plan) const;

  ShardIndex index_of(const DataFile& file, const std::stop_token& stop) const;

  Limits limits_;
  std::optional<IndexStore> store_;
  mutable std::mutex mutex_;
  mutable std::vector<std::shared_ptr<const ShardIndex>> indexes_;
};

}  // namespace stoker::detail
