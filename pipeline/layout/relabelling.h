#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "stoker/pipeline/core/catalog.h"

// Giving records other labels, so that sources which number their classes differently can be
// joined.

namespace stoker::detail {

struct Relabelling {
  /// By the new labels.
  std::vector<std::string> names;
  /// Each has the new label for each stored one.
  std::vector<std::vector<std::int64_t>> maps;
  /// For each of the catalog's files.
  std::vector<std::uint32_t> map_of_file;
};

bool is_identity(std::span<const std::int64_t> map);
std::uint64_t stamp_of(const Relabelling& labels);

/// The same records in the same order. One whose label its map lacks is a bad record. Throws
/// ConfigError for a source of the user's own.
std::shared_ptr<const Catalog> relabelled(const std::shared_ptr<const Catalog>& data,
                                          Relabelling labels);

/// Gives all the parts that name their classes one list of names.
void join_classes(std::span<std::shared_ptr<const Catalog>> parts);

}  // namespace stoker::detail
