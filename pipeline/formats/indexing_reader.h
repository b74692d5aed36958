#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>

#include "stoker/pipeline/core/record.h"
#include "stoker/pipeline/formats/index_store.h"
#include "stoker/pipeline/formats/reader_tuning.h"
#include "stoker/runtime/source.h"

namespace stoker::detail {

/// Makes a format's own reader, which counts what it passes over there.
using MakeReader = std::function<std::unique_ptr<Reader<Record>>(std::atomic<std::uint64_t>*)>;

/// Gives a file's records unfetched, from its index alone. If the store has none, the format's
/// reader gives them, and the store gets the index when that reaches the end. The file and the
/// store must outlive it.
std::unique_ptr<Reader<Record>> make_indexing_reader(const DataFile& file, const IndexStore& store,
                                                     MakeReader make_reader,
                                                     const ReaderTuning& tuning);

}  // namespace stoker::detail
