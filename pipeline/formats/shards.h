#pragma once

#include <cstdint>
#include <exception>
#include <map>
#include <memory>
#include <mutex>
#include <stop_token>
#include <vector>

#include "stoker/pipeline/formats/read_plan.h"
#include "stoker/pipeline/formats/reader_tuning.h"
#include "stoker/runtime/source.h"

namespace stoker::detail {

/// Where each record of one file lies.
struct ShardIndex {
  struct Place {
    std::uint64_t offset = 0;
    std::uint64_t length = 0;
  };

  std::vector<Place> places;
  /// By their numbers. They have places too, so that the others keep theirs.
  std::map<std::uint64_t, std::exception_ptr> bad_records;
};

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
  /// Makes one pass, unless an earlier call has finished it. Throws Cancelled when told to stop.
  const std::vector<ShardIndex>& index(const SourceOptions& options,
                                       const std::stop_token& stop) const;

 protected:
  ShardCatalog(std::vector<DataFile> files, DataInfo info, const Limits& limits);

  /// For the derived constructor, once `reader` works.
  void take_samples(const std::stop_token& stop = {}, std::size_t wanted = 4);

 private:
  Stepping stepping_for(const ReadPlan& plan) const;
  ShardIndex index_of(const DataFile& file, const std::stop_token& stop) const;

  Limits limits_;
  mutable std::timed_mutex indexing_;
  mutable std::vector<ShardIndex> index_;
};

}  // namespace stoker::detail
