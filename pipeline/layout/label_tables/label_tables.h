#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "stoker/pipeline/io/patterns.h"

namespace stoker::detail {

/// The tables that may label the images which a pattern names, or beside which it lies: Kaggle's
/// train.csv, Roboflow's _classes.csv, or Hugging Face's metadata.csv.
class LabelTables {
 public:
  /// It looks for the tables by their names, and reads none. The arguments must outlive it.
  LabelTables(std::span<const std::string> patterns, const Matches& matches,
              const OpenOptions& options);

  bool empty() const noexcept { return tables_.empty(); }
  /// Whether the pattern is one of the tables itself.
  bool is_named() const noexcept { return !named_table_.empty(); }

  /// The images of the chosen split, or null if no table names the images. The `known` classes are
  /// those of a training split in class folders.
  std::shared_ptr<const Catalog> open(std::vector<std::string> known) const;

  /// Throws ConfigError if a table gives those images other classes than their folders do.
  void check_agree_with(const Catalog& images) const;

 private:
  void look_in(std::string folder);
  std::vector<DataFile> all_files() const;

  const OpenOptions* options_;
  std::string pattern_;
  /// The folder that holds all the splits, with its slash. A remote one is only its matches.
  std::string base_;
  std::span<const DataFile> remote_files_;
  std::vector<DataFile> tables_;
  /// Where the pattern is one table, or one split's folder with its slash.
  std::string named_table_;
  std::string named_folder_;
};

}  // namespace stoker::detail
