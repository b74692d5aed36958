#pragma once

#include <span>
#include <string>
#include <string_view>

#include "stoker/pipeline/formats/format.h"
#include "stoker/pipeline/io/compression.h"
#include "stoker/pipeline/io/file.h"
#include "stoker/pipeline/io/tar.h"

namespace stoker::detail {

/// Among the built-in formats and the `others`. Throws ConfigError for any other name.
const Format& format_named(std::string_view name, std::span<const Format* const> others = {});

/// The bytes that a format is recognised by.
std::string unpacked_head(const File& file);

/// Null for a file that holds nothing. Throws DataError for one in no known format.
const Format* format_of(const DataFile& file, const OpenOptions& options);

/// Whether a file with a side file's name is data all the same.
bool has_data_signature(const DataFile& file, const OpenOptions& options);

/// Whether one of an archive's first members is `wanted`. It looks at about a megabyte.
bool has_early_member(const DataFile& tar, const std::stop_token& stop,
                      const std::function<bool(const TarMember&)>& wanted);

/// A file that a format recognises as it is counts as plain, and so does one that cannot be read.
Compression compression_of(const DataFile& file);
/// The same, but it throws if the file cannot be read.
Compression compression_of(const File& file);

}  // namespace stoker::detail
