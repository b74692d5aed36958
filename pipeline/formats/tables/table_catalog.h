#pragma once

#include <condition_variable>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <vector>

#include "stoker/pipeline/formats/read_plan.h"
#include "stoker/pipeline/formats/tables/table_file.h"
#include "stoker/runtime/source.h"

namespace stoker::detail {

/// Lets readers unpack row groups at the same time only as far as the memory goes. One always may.
class UnpackingGate {
 public:
  class Pass {
   public:
    /// Waits for its turn. Throws Cancelled when told to stop.
    Pass(UnpackingGate& gate, std::uint64_t bytes, const std::stop_token& stop);
    Pass(const Pass&) = delete;
    Pass& operator=(const Pass&) = delete;
    ~Pass();

   private:
    UnpackingGate* gate_;
    std::uint64_t bytes_;
  };

  explicit UnpackingGate(std::uint64_t limit) noexcept : limit_(limit) {}

 private:
  std::uint64_t limit_;
  std::mutex mutex_;
  std::condition_variable_any freed_;
  std::uint64_t taken_ = 0;
};

/// What the readers of one pipeline share. Apart from the columns, none of it changes the records.
struct TableReading {
  TableReading(const DataInfo& data, const FieldNames& fields, std::size_t memory_budget,
               std::size_t open_files);

  /// Where the wanted columns are in a file that has the columns `own`. One that it lacks is null
  /// in all its rows. Throws DataError if all are wanted, and the file has others.
  std::vector<ChosenColumn> choose(const DataInfo& data, const Schema& own) const;

  /// Places in `DataInfo::fields`.
  std::vector<std::uint32_t> columns;
  bool takes_all;
  std::size_t budget;
  /// What one reader may hold between its turns.
  std::size_t held_limit;
  /// A group of up to this many rows may have none of this worker's, so it is left `unfetched`.
  std::uint64_t most_deferred_rows = 0;
  BufferPool pool;
  UnpackingGate gate;
};

/// Files of rows, in `Encoding::row`. A format supplies a reader, and this adds the rest.
///
/// A table has no way to one row but through its neighbours. So for a global shuffle or a sampler,
/// the wanted columns are unpacked into the temporary folder, once for all the pipelines.
class TableCatalog : public Catalog {
 public:
  bool has_shards() const final { return true; }
  bool can_permute() const final { return true; }
  Location locate(const Identity& identity, std::uint64_t offset) const final;
  Records read(const ReadPlan& plan) const final;

  /// The reading outlives the reader.
  virtual std::unique_ptr<Reader<Record>> reader(const DataFile& file,
                                                 TableReading& reading) const = 0;

  struct Unpacked;
  /// Throws Cancelled when told to stop.
  std::shared_ptr<const Unpacked> unpacked(const FieldNames& fields,
                                           const std::stop_token& stop) const;

 protected:
  TableCatalog(std::vector<DataFile> files, const Limits& limits);

  /// For the records that readers leave `unfetched`, if they do. The reading outlives it.
  virtual decltype(Records::fetch) fetcher(TableReading& /*reading*/) const { return nullptr; }

  /// For the derived constructor, once `reader` works. The samples have only their labels, since
  /// another column's first row can cost a whole row group.
  void describe(std::string format, Schema columns, const OpenOptions& options);
  void take_samples(const std::stop_token& stop);

  const Limits& limits() const noexcept { return limits_; }

 private:
  class InTurns;

  Limits limits_;
  mutable std::timed_mutex unpacking_;
  mutable std::map<FieldNames, std::shared_ptr<const Unpacked>> unpacked_;
};

}  // namespace stoker::detail
