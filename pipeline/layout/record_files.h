#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "stoker/pipeline/layout/shard_labels.h"
#include "stoker/pipeline/layout/split_folders.h"

namespace stoker::detail {

/// Gathers the files of any format but images: shards, arrays and text.
class RecordFiles {
 public:
  /// Both must outlive this.
  RecordFiles(const Format& format, Search& search) : format_(&format), search_(&search) {}

  /// Takes the chosen splits, by the names of folders or else of files, at any depth. Returns
  /// whether there was any file.
  bool add_folder(Folder& root);
  /// Takes the chosen splits of what a pattern matched by its `globs`. With `is_narrowed`, the
  /// files' folders have decided that already.
  void add_files(std::vector<DataFile> files, std::span<const std::string> globs, bool is_narrowed);

  /// Whether a data set's files are told apart by their names alone, as MNIST's four are.
  bool is_arrays() const;

  /// Null if there is no file.
  std::shared_ptr<const Catalog> open() &&;

 private:
  using Globs = std::optional<std::span<const std::string>>;

  std::vector<DataFile> take(Folder& top, std::span<Folder* const> without, Folder* beside);
  void add_splits(std::span<const SplitFolder> folders, const std::string& place);
  std::vector<DataFile> choose_by_name(std::vector<DataFile> files, const std::string& place,
                                       std::optional<EnclosingSplit> whole, Globs globs);
  std::vector<DataFile> files_of_splits(std::vector<DataFile> files,
                                        std::span<const FileSplit> names,
                                        std::span<DataLayout::Split> splits);
  [[noreturn]] void refuse_unnamed(const std::string& file,
                                   std::span<const DataLayout::Split> splits) const;
  void check_one_data_set(std::span<const DataFile> files, std::span<const FileSplit> names) const;
  void follow_training(Folder* train);
  void pass_over_copies(std::vector<DataFile>& files);
  void put_test_files_last();
  void check_no_column_of_splits(const DataInfo& data) const;

  const Format* format_;
  Search* search_;
  /// The files that were named come before those of folders.
  std::vector<DataFile> named_;
  std::vector<DataFile> found_;
  std::set<std::string> test_paths_;
  LabelsFiles labels_;
};

}  // namespace stoker::detail
