#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "stoker/pipeline/core/catalog.h"

// Arrays come in pairs of files, whose names say which has the labels of which.

namespace stoker::detail {

/// Keeps one of a file that is also there compressed, as downloaders leave it. Returns how many it
/// dropped.
std::size_t drop_compressed_copies(std::vector<DataFile>& files);

/// Finds the other file of a pair, among those that were named or else on the disk.
class Partners {
 public:
  /// They must outlive it.
  explicit Partners(std::span<const DataFile> named);

  /// The file `name` beside `file`, compressed or not.
  std::optional<DataFile> beside(const DataFile& file, const std::string& name) const;

 private:
  std::unordered_map<std::string_view, const DataFile*> remote_;
};

}  // namespace stoker::detail
