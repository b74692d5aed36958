#pragma once

#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <vector>

#include "stoker/pipeline/formats/tables/table_catalog.h"

// Reading a `TableFile` in a pipeline: from front to back, or a group at a time for one worker.

namespace stoker::detail {

/// What reading needs of a catalog of `TableFile`s. All of it outlives the readers.
struct RowGroupSource {
  const Catalog* data = nullptr;
  const Limits* limits = nullptr;
  TableReading* reading = nullptr;
  std::function<std::unique_ptr<TableFile>(const DataFile&, const std::stop_token&)> open;
  /// The first file's `TableFile::time_types`.
  std::span<const std::string> time_types;
};

/// A damaged row group makes bad records of its rows from there on, and the next group follows.
std::unique_ptr<Reader<Record>> row_group_reader(RowGroupSource source, const DataFile& file);

/// Fetches the rows that such readers have deferred, and keeps the latest groups.
decltype(Records::fetch) row_group_fetcher(RowGroupSource source);

}  // namespace stoker::detail
