#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "stoker/pipeline/layout/search.h"
#include "stoker/pipeline/layout/split_names.h"

// Which folders are splits. A name alone does not tell: train is a split beside test, and a class
// beside car and plane.

namespace stoker::detail {

struct SplitFolder {
  DataLayout::Split split;
  Folder* folder = nullptr;
  /// The sub-folders that are other splits, where this one is whatever lies beside those.
  std::vector<Folder*> without;
};

/// The split that a folder is, or lies in.
struct EnclosingSplit {
  DataLayout::Split split;
  /// The folder that holds the splits, and the training split in it. Either can be null.
  Folder* base = nullptr;
  Folder* train = nullptr;
  bool has_others = false;
};

/// By the folder's own name, and those of the folders beside it.
std::optional<EnclosingSplit> split_named(const std::string& folder, Search& search);

struct FolderSplits {
  /// Where the search ended, below any wrappers: folders that hold nothing but one more folder.
  Folder* base = nullptr;
  /// The sub-folders of `base` that are splits, if there are several.
  std::vector<SplitFolder> splits;
  /// Otherwise the split that all of it is, if the name of the folder or of a wrapper says so.
  std::optional<EnclosingSplit> whole;
};

/// Throws AmbiguousData where a folder may be a split or not.
FolderSplits find_splits(Folder& root, const Format& format, Search& search);

/// One role for each of some sibling folders, by their names and those of the others. A name with
/// other words counts beside its like, as cars_train does beside cars_test, or if it `looks_split`.
std::vector<SplitRole> roles_among(std::span<const std::string> names,
                                   const std::function<bool(std::size_t)>& looks_split);

/// Whether its sub-folders with data are named for two or more roles.
bool has_split_folders(Folder& folder, const Format& format);

/// Throws AmbiguousData for sub-folders that are data sets of their own.
[[noreturn]] void refuse_data_sets(Folder& base, const Format& format, const Search& search);

}  // namespace stoker::detail
