#pragma once

#include <span>
#include <string>
#include <vector>

#include "stoker/pipeline/layout/search.h"

namespace stoker::detail {

/// What one pattern matched.
struct Matched {
  std::string pattern;
  /// The wildcards that it came to, once its ranges were expanded.
  std::vector<std::string> globs;
  std::vector<DataFile> files;
  /// Text that was matched beside other things. It is data only if the format turns out textual.
  std::vector<DataFile> texts;
  std::vector<Folder*> folders;
  /// Whether it has one match, which the user therefore means.
  bool is_single = false;
  /// Whether it reached into several splits' folders, and now has only what is in the chosen ones.
  bool is_narrowed = false;
};

/// One for each pattern, without the side files and systems' folders, which are counted.
std::vector<Matched> sort_matches(std::span<const std::string> patterns, Matches matches,
                                  Search& search);

/// The format that the options name, or else the one of all the matches. Throws ConfigError if they
/// have several, and DataError if they have none that is known. Each match's `texts` then join its
/// files, or are counted as passed over.
const Format& detect_format(std::span<Matched> all, Search& search);

}  // namespace stoker::detail
