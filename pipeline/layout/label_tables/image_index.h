#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "stoker/pipeline/layout/label_tables/loaded_table.h"

namespace stoker::detail {

/// The role that the last of a path's folders below `base` has by its name, if any has one.
SplitRole role_of_folders(std::string_view path, std::string_view base);

/// Finds images by what a table calls them: a path, a file's name, or that without its ending.
class ImageIndex {
 public:
  /// The images must outlive it. They lie below `base`.
  ImageIndex(std::span<const DataFile> images, std::string base);

  /// The images that fit best. Where several have the name, the rest of the path decides, then the
  /// folder of the table, and then the split that it is for.
  std::vector<std::size_t> find(std::string name, const DataFile& table, SplitRole role) const;

  /// The column that names the most images, if those are at least half of the rows. Among
  /// several, `image_field` comes first.
  std::optional<std::size_t> column_of_names(const LoadedTable& table,
                                             const std::string& image_field) const;

 private:
  std::span<const DataFile> images_;
  std::string base_;
  /// By the name without its ending.
  std::unordered_map<std::string_view, std::vector<std::size_t>> by_stem_;
};

}  // namespace stoker::detail
