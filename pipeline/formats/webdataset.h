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
///
/// A sample is held as a tf.Example with a feature for each file. That costs one copy, and is what
/// `Record::bytes` and Python's `features()` show.
std::shared_ptr<const Catalog> open_webdataset(std::vector<DataFile> files,
                                               const OpenOptions& options);

/// The feature of a sample that holds its key.
inline constexpr std::string_view sample_key = "__key__";

/// The names of a sample's files.
std::vector<std::string> files_of_sample(const Example& sample);

}  // namespace stoker::detail
