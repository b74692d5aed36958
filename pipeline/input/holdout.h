#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <stop_token>

#include "stoker/pipeline/input.h"

// `InputOptions::validation_split`. Which side a record is on follows from no seed, so that every
// run and every command makes the same split.
//
// An image file goes by its name. A record in a shard goes by its place there, and by a key of the
// shard. That needs none of the record's bytes, which can therefore stay unread.

namespace stoker::detail {

/// Whether anything is held out. Throws ConfigError for a setting out of range.
bool splits(const InputOptions& options);

/// A hash of a file's first 1K, decompressed, which neither its name nor its compression changes.
std::uint64_t content_key(const DataFile& file, const std::stop_token& stop = {});

/// For a folder of images, the side that `options` asks for. Any other data comes back as it is.
std::shared_ptr<const Catalog> side_of_folder(std::shared_ptr<const Catalog> data,
                                              const InputOptions& options);

/// For the other data, whether a record is on that side. Null if all are, as where the data
/// `holds_out_files`. Any thread may call it. It reads the start of each file when it is first
/// asked about that one.
std::function<bool(const Identity&)> side_of_records(const Catalog& data,
                                                     const InputOptions& options);

/// The same as a filter, which refuses a saved state that is of another split.
std::function<Flow<Record>(Flow<Record>)> side_filter(const Catalog& data,
                                                      const InputOptions& options);

}  // namespace stoker::detail
