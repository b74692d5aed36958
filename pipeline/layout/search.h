#pragma once

#include <deque>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "stoker/pipeline/layout/ambiguity.h"
#include "stoker/pipeline/layout/folder.h"

namespace stoker::detail {

/// What the steps share that decide what some patterns hold: the folders that have been listed, the
/// choice among splits, and the layout so far.
class Search {
 public:
  /// They must outlive it.
  explicit Search(const OpenOptions& options) : options_(&options) {}

  const OpenOptions& options() const noexcept { return *options_; }
  bool is_plain() const noexcept { return options_->plain_layout; }
  /// The split that the user asked for by name. Empty for "auto" and "all".
  std::string named_split() const;
  bool reads_all_splits() const;

  /// Says which pattern the refusals that follow are about.
  void begin(std::string pattern) { pattern_ = std::move(pattern); }
  /// A folder that a pattern names. What is not taken of it counts as passed over.
  Folder& named(const std::string& path);
  /// A folder that is only looked into, as for the split beside one that was named.
  Folder& around(const std::string& path);

  /// A remote folder cannot be looked into, so its labels.txt is noted when a pattern matches it.
  void note_remote_labels(const DataFile& file) { remote_labels_.emplace(file.path, file); }
  /// The path of the one in the folder of a remote file, or in the nearest above. Empty if none is.
  std::string remote_labels_for(const DataFile& file, const std::string& name = "labels.txt") const;
  /// The text of such a file, or of one on this machine. Throws ConfigError.
  std::string labels_text(const std::string& path) const;

  /// Sets `is_read` on those that the options ask for, or throws ConfigError. Several of one role
  /// are read together if they `can_merge`. `place` holds them.
  void choose(std::span<DataLayout::Split> splits, const std::string& place, bool can_merge) const;
  /// For data with no splits. Throws HasNoSplits if one was asked for.
  void choose_unsplit(const std::string& place);
  /// Adds splits to the layout, once their files are counted.
  void add(std::span<const DataLayout::Split> splits);

  [[noreturn]] void refuse(std::string problem, std::vector<Reading> readings) const;
  /// The flags that take folders as they stand.
  std::string plain_flags() const;

  DataLayout& layout() noexcept { return layout_; }
  /// The layout, with what was passed over in the named folders.
  DataLayout finish();

 private:
  std::vector<DataLayout::Split*> candidates(std::span<DataLayout::Split> splits) const;
  [[noreturn]] void refuse_unlabelled(std::span<const DataLayout::Split> splits,
                                      const DataLayout::Split& chosen,
                                      const std::string& place) const;

  const OpenOptions* options_;
  std::string pattern_;
  std::deque<Folder> named_;
  std::map<std::string, Folder> around_;
  std::map<std::string, DataFile> remote_labels_;
  DataLayout layout_;
  bool reads_unsplit_data_ = false;
};

/// The reading that takes one split by its name.
Reading reading_of_split(const std::string& name);

}  // namespace stoker::detail
