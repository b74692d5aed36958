#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "stoker/pipeline/core/catalog.h"

// All that Stoker knows of Apache Arrow. pipeline/arrow/ implements it, in a module that is loaded
// on first use, so a program that reads no table and no bucket needs no Arrow.

namespace stoker::detail {

class TableFile;

/// A failure that may not recur, such as a connection that was lost.
class PassingFailure : public Error {
 public:
  using Error::Error;
};

/// The objects of one bucket, or of one HDFS. Any thread may call it. A call waits until it is done
/// or has timed out, tries only once, and throws PassingFailure or Error.
class ObjectStore {
 public:
  struct Entry {
    /// Within the bucket, with no slash at either end.
    std::string key;
    bool is_folder = false;
    std::uint64_t size = 0;
    /// In nanoseconds since 1970.
    std::int64_t modified = 0;
  };

  virtual ~ObjectStore() = default;

  virtual std::optional<Entry> stat(const std::string& key) = 0;
  virtual std::vector<Entry> list(const std::string& folder, bool at_any_depth) = 0;
  /// Fills all of `out`.
  virtual void read(const Entry& file, std::uint64_t offset, std::span<std::byte> out) = 0;
};

struct CsvDialect {
  char delimiter = ',';
  bool has_quotes = true;
};

/// The whole rows at the start of some text. Empty lines are none.
struct CsvRows {
  /// A row that has another number of cells than was asked for.
  struct Misfit {
    /// Among all the rows.
    std::size_t index = 0;
    std::size_t cells = 0;
    std::string text;
  };

  std::size_t size() const noexcept { return cells.size() / columns + misfits.size(); }

  /// How many bytes they took.
  std::size_t consumed = 0;
  std::size_t columns = 1;
  /// Those of the other rows, without their quotes, one row after another.
  std::vector<std::string_view> cells;
  std::vector<Misfit> misfits;
  std::shared_ptr<const void> storage;
};

/// Failures of the data throw DataError with the problem alone.
class ArrowModule {
 public:
  virtual ~ArrowModule() = default;

  virtual std::string version() const = 0;

  /// The file must be able to seek, and must outlive the result.
  virtual std::unique_ptr<TableFile> open_parquet(const DataFile& file,
                                                  const std::stop_token& stop) const = 0;
  virtual std::unique_ptr<TableFile> open_ipc(const DataFile& file,
                                              const std::stop_token& stop) const = 0;

  virtual CsvRows split_csv(std::string_view text, const CsvDialect& dialect, std::size_t columns,
                            std::size_t most_rows) const = 0;

  /// `scheme` is "s3", "gs" or "hdfs". It may wait, as the store's own calls do.
  virtual std::shared_ptr<ObjectStore> open_store(const std::string& scheme,
                                                  const std::string& bucket,
                                                  double timeout_seconds) const = 0;
};

/// Throws ConfigError, which says what to install, if the module cannot be loaded. `what` is the
/// data that needs it.
const ArrowModule& arrow_module(std::string_view what);

}  // namespace stoker::detail

extern "C" const stoker::detail::ArrowModule* stoker_arrow_module();
