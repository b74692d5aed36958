#pragma once

#include <string>
#include <string_view>

#include "stoker/pipeline/core/catalog.h"

// A run keeps a few hashes of its data's files, by which it knows them again once they have been
// copied, renamed or compressed. They give away no name.

namespace stoker::detail {

/// Returns marks for every shard, or for a sample of image files. It reads the start of each.
std::string file_marks(const Catalog& data);

struct FileComparison {
  /// Whether some of the data is what the marks were made of.
  bool shared = false;
  /// Whether records may have changed shards: some shards are gone or shorter, and others are new
  /// or longer.
  bool cut_anew = false;
  /// Whether a shard is there under another name.
  bool renamed = false;
};

/// The marks of image files may be of the share `marked_share` of the data alone.
FileComparison compare_files(std::string_view marks, double marked_share, const Catalog& data);

}  // namespace stoker::detail
