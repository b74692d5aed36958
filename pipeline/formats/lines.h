#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "stoker/pipeline/core/catalog.h"

namespace stoker::detail {

/// "text", "jsonl" or "csv", or else empty. A page of errors that a download left would read as
/// well, so only a name such as .txt or .jsonl.gz makes a file one of these.
std::string_view textual_format_of(const DataFile& file);
/// Whether it is of any of the three.
bool suits_lines(const DataFile& file, std::string_view head);

/// Text files, plain or compressed, in which each line is a record.
std::shared_ptr<const Catalog> open_lines(std::vector<DataFile> files, const OpenOptions& options);
/// The same for lines of another encoding, of which a blank one is no record. It takes up to
/// `samples` of them.
std::shared_ptr<const Catalog> open_lines_as(std::vector<DataFile> files, DataInfo info,
                                             std::size_t samples, const OpenOptions& options);

}  // namespace stoker::detail
