#pragma once

#include <list>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "stoker/pipeline/formats/image_folder.h"
#include "stoker/pipeline/layout/label_tables/image_index.h"
#include "stoker/pipeline/layout/label_tables/table_labels.h"

namespace stoker::detail {

/// A table that names images.
struct NamingTable {
  NamingTable(LoadedTable loaded, std::size_t column, const std::string& label_field)
      : table(std::move(loaded)), names(column), columns(table, column, label_field) {}
  NamingTable(const NamingTable&) = delete;
  NamingTable& operator=(const NamingTable&) = delete;

  LoadedTable table;
  std::size_t names;
  LabelColumns columns;
  /// What its own name or its folder's says.
  SplitRole role = SplitRole::none;
};

/// Reads a table, and adds it to `tables` if it names some of the images. Throws DataError.
void add_if_naming(const DataFile& file, const ImageIndex& index, const std::string& base,
                   const OpenOptions& options, std::list<NamingTable>& tables);

/// One record: a row, or all those that give one image its labels.
struct LabelledImage {
  const NamingTable* table = nullptr;
  std::size_t row = 0;
  /// Nothing if the file is missing.
  std::optional<std::size_t> image;
  SplitRole role = SplitRole::none;
  std::vector<std::string> labels;
};

/// All that the tables name. Throws ConfigError for a name that several images fit.
std::vector<LabelledImage> labelled_images(const std::list<NamingTable>& tables,
                                           const ImageIndex& index,
                                           std::span<const DataFile> images,
                                           const std::string& base, const OpenOptions& options);

/// The catalog of the `chosen` ones, with the classes that `all` have together.
std::shared_ptr<const Catalog> open_labelled(std::span<const LabelledImage> chosen,
                                             std::span<const LabelledImage> all,
                                             std::span<const DataFile> images,
                                             std::vector<std::string> known, const Limits& limits);

}  // namespace stoker::detail
