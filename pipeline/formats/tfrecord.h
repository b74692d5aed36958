#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "stoker/pipeline/core/catalog.h"

namespace stoker::detail {

/// A record's length and its two CRCs.
inline constexpr std::size_t tfrecord_framing = 16;

/// TFRecord files: runs of (length, its CRC, payload, its CRC), each file plain or compressed.
bool is_tfrecord(std::string_view head);
std::shared_ptr<const Catalog> open_tfrecords(std::vector<DataFile> files,
                                              const OpenOptions& options);

/// One record as it stands in a file.
std::string as_tfrecord(std::string_view payload);

}  // namespace stoker::detail
