#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "stoker/pipeline/core/catalog.h"

namespace stoker::detail {

/// Keeps a command's outputs from replacing what it reads, anybody's weights, or each other. Files
/// are compared by identity, so links and other spellings of a path make no difference. It looks at
/// the inputs only for an output that exists already.
class OutputGuard {
 public:
  /// `flag` names a file, or a folder with all that is in it. An empty path is none.
  void protect(std::string flag, const std::filesystem::path& path);
  /// All that the patterns match, and the files that a `pipe:` command names. That takes in the
  /// splits, labels and held-out images that this run does not read.
  void protect_patterns(const std::string& flag, std::span<const std::string> patterns);
  /// The files that were found, wherever their links lead.
  void protect(std::shared_ptr<const Catalog> data) { data_ = std::move(data); }

  /// Throws ConfigError if `flag` may not write to `path`. An empty path is none.
  void check(std::string_view flag, const std::filesystem::path& path);
  /// Checks a flag that exports a network as a .pb.gz. It may replace one that Stoker wrote.
  void check_network(std::string_view flag, const std::filesystem::path& path);

 private:
  struct Named {
    std::string flag;
    std::string path;
  };

  /// Throws for an input or another output. Returns whether there is a file to replace.
  bool check_against_inputs(std::string_view flag, const std::filesystem::path& path);
  /// The flag that reads `file`, or nothing.
  std::string reader_of(const std::filesystem::path& file) const;

  std::vector<Named> paths_;
  std::vector<Named> patterns_;
  std::shared_ptr<const Catalog> data_;
  std::vector<Named> outputs_;
};

/// Whether an exported network has the gzip header that Stoker writes. Other trainers put the
/// file's name and time in theirs.
bool is_own_network(const std::filesystem::path& file);

}  // namespace stoker::detail
