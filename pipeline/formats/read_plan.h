#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "stoker/pipeline/core/catalog.h"
#include "stoker/pipeline/formats/table.h"
#include "stoker/pipeline/io/patterns.h"
#include "stoker/runtime/flow.h"

namespace stoker::detail {

struct FileShare {
  std::size_t workers = 1;
  std::size_t task = 0;
};

/// What the rest of a pipeline will do with the records. Beyond `source` and `files` it may change
/// how they are read, but never which come, or in what order.
struct ReadPlan {
  SourceOptions source;
  /// Only a catalog that `has_shards` heeds it.
  FileShare files;
  /// About how many records the later stages hold at once.
  std::size_t held_records = 0;
  /// How many of those a window must hold whatever the budget, if that is known.
  std::optional<std::size_t> window_records;
  /// A cache takes the memory that the window leaves, and cannot give it back.
  bool memory_is_taken = false;
  /// Most records' bytes will not be needed, so large ones are best left unfetched.
  bool defer_large = false;
  /// Only the format's own transform will see the bytes, so they may take a smaller form.
  bool packed = false;
  /// The flow must begin at an indexed source. Only for a catalog that `can_permute`.
  bool indexed = false;
  /// If set, it counts the files within archives that are no part of a record.
  std::atomic<std::uint64_t>* passed_over = nullptr;
  /// Cancels what must be done before the flow can be made, such as a pass for an index.
  std::stop_token stop;
  /// The only fields that will be asked of the records.
  FieldNames fields;
  /// The one worker's share that will be fetched.
  ShareOptions share;
};

struct Records {
  Flow<Record> flow;
  /// Reads the bytes of a record that is `unfetched`, on any thread. It throws DataError with the
  /// problem alone. Empty if there will be no such record.
  std::function<void(Record&, const Identity&, const std::stop_token&)> fetch;
};

/// With the execution that the catalog's files need: a read of a remote one may wait for long.
SourceOptions suited_to(const Catalog& catalog, SourceOptions options);

/// Calls `action`, and adds the file's name to a DataError from it.
template <class Action>
auto in_file(const DataFile& file, Action action) {
  try {
    return action();
  } catch (const DataError& error) {
    if (error.location() != nullptr) throw;
    throw DataError({.file = file.path}, error.what());
  }
}

/// A source whose name and fingerprint are its catalog's, which it keeps alive.
template <class Base>
class CatalogSource : public Base {
 public:
  explicit CatalogSource(std::shared_ptr<const Catalog> catalog) : catalog_(std::move(catalog)) {}
  std::string name() const final { return catalog_->name(); }
  std::string fingerprint() const final { return catalog_->fingerprint(); }
  bool is_same_data(std::string_view saved) const final { return catalog_->is_same_data(saved); }

 protected:
  const Catalog& catalog() const noexcept { return *catalog_; }

 private:
  std::shared_ptr<const Catalog> catalog_;
};

}  // namespace stoker::detail
