#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <stop_token>

#include "stoker/pipeline/core/catalog.h"
#include "stoker/pipeline/formats/reader_tuning.h"
#include "stoker/runtime/source.h"

namespace stoker::detail {

/// The file and the pool must outlive the reader.
std::unique_ptr<Reader<Record>> make_tfrecord_reader(const DataFile& file,
                                                     const ReaderTuning& tuning, BufferPool& pool);

/// Reads and checks the bytes of a record that was stepped over.
void fetch_tfrecord(const DataFile& file, Record& record, BufferPool& pool,
                    const std::stop_token& stop = {});

}  // namespace stoker::detail
