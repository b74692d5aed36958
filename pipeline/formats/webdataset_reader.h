#pragma once

#include <memory>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>

#include "stoker/pipeline/core/catalog.h"
#include "stoker/pipeline/formats/reader_tuning.h"
#include "stoker/runtime/source.h"

namespace stoker::detail {

/// Nothing marks a sample's end, so one that borders on damage is given only if it has all the
/// `usual` files. They, the file and the pool must outlive the reader.
std::unique_ptr<Reader<Record>> make_webdataset_reader(const DataFile& file,
                                                       std::span<const std::string> usual,
                                                       const ReaderTuning& tuning,
                                                       BufferPool& pool);

/// True for "jpg", and false for "txt" and for "seg.png".
bool is_image_ending(std::string_view name);

/// Reads the files of a sample that was stepped over.
void fetch_webdataset_sample(const DataFile& file, Record& record, BufferPool& pool,
                             const std::stop_token& stop);

}  // namespace stoker::detail
