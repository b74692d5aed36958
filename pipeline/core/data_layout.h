#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace stoker {

enum class SplitRole : std::uint8_t {
  none,
  train,
  validation,
  test,
  other,  ///< Such as images to predict on.
};

/// "train", "validation", "test" or "other". Empty for `none`.
std::string to_string(SplitRole role);

/// What the paths that named a data set were found to hold, and what was taken of it.
struct DataLayout {
  struct Split {
    /// Its folder's name, or else its role's.
    std::string name;
    SplitRole role = SplitRole::none;
    /// The folder that holds it.
    std::string path;
    /// False for images that lie in no class folders.
    bool has_labels = true;
    bool is_read = false;
    /// 0 for a split that is not read, since that is not listed.
    std::uint64_t files = 0;
  };

  /// The names of the splits that are read, as in "train" or "train, val". Empty if there are none.
  std::string splits_read() const;
  /// A sentence on what was passed over although it might be data. Empty if nothing was.
  std::string passed_over_notice() const;

  /// Empty for data that has no splits.
  std::vector<Split> splits;
  /// Whether all that is read is of test or validation splits.
  bool is_held_out = false;
  /// Under inspection, how many of the catalog's last files are shards of a test split, whose
  /// records need no labels.
  std::uint64_t last_test_files = 0;
  /// The files that named the classes.
  std::vector<std::string> labels_files;

  /// What is neither read nor of another split. The files in those folders are not in the count.
  std::uint64_t passed_over_files = 0;
  std::vector<std::string> passed_over_folders;
  /// How many of the two are neither hidden, nor notes, nor a system's own, and the first of them.
  std::uint64_t notable = 0;
  std::vector<std::string> first_notable;
};

}  // namespace stoker
