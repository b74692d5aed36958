#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "stoker/pipeline/core/catalog.h"
#include "stoker/pipeline/formats/example.h"

namespace stoker::detail {

/// Tar archives in which neighbouring files with one key are a sample. The key ends at the first
/// dot of a file's own name, and the rest, in lower case, names the file within its sample.
std::shared_ptr<const Catalog> open_webdataset(std::vector<DataFile> files,
                                               const OpenOptions& options);

/// The feature of a sample that holds its key.
inline constexpr std::string_view sample_key = "__key__";

/// Throws the DataError for a sample that lacks `wanted`, such as "file .cls".
[[noreturn]] void throw_missing_file(const Example& sample, std::string_view wanted);

/// The number that a file such as .cls has as its text. Throws DataError if it has none.
template <class Number>
Number number_in_file(const Feature& file);

}  // namespace stoker::detail
