#pragma once

#include <functional>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "stoker/pipeline/core/catalog.h"

namespace stoker::detail {

/// What a list of patterns names.
struct Matches {
  std::vector<DataFile> files;
  std::vector<std::string> folders;

  struct Share {
    std::size_t files = 0;
    std::size_t folders = 0;
    /// The wildcards that gave them, once ranges were expanded.
    std::vector<std::string> globs;
  };
  /// How many of them each pattern gave, in turn. Empty for the listing of a folder.
  std::vector<Share> shares;

  /// What the listing of a folder leaves out: hidden things, and what is no file or folder.
  std::size_t hidden_files = 0;
  std::vector<std::string> hidden_folders;
};

/// A path that exists is taken as it is. Anything else may have `{000..127}` and `{a,b}` ranges, a
/// shard count as in `name@N`, wildcards, and a leading `~`. Each pattern's matches are sorted, and
/// none is listed twice. Throws ConfigError if a pattern, or one member of a range, matches
/// nothing, even as a path from Windows.
///
/// A pattern that begins with a file system's scheme, such as `https://` or `pipe:`, names remote
/// files. It has ranges, and wildcards if that can be searched. So patterns must be the user's own
/// text, or have passed `escape_pattern`.
Matches expand_patterns(std::span<const std::string> patterns, const RemoteOptions& remote = {},
                        const std::stop_token& stop = {});

/// Throws Cancelled if `stop` was requested.
void check_not_stopped(const std::stop_token& stop);

/// Where a listed file points, if it is a link to nothing. Otherwise empty.
std::string dead_link_target(const DataFile& file);

/// Keeps the first mention of each path, as when a file is named both by itself and by its folder.
void drop_repeats(std::vector<DataFile>& files);

/// Makes `path` match only itself within a pattern.
std::string escape_pattern(std::string_view path);

/// A pattern that names, from any working folder, what `pattern` names from the absolute `folder`.
std::string anchored_pattern(const std::string& pattern, const std::string& folder,
                             const RemoteOptions& remote = {});

/// A folder's own files and folders, sorted by their bytes, without the hidden ones.
Matches list_folder(const std::string& folder, const std::stop_token& stop = {});

/// Calls `visit` with the files of a folder, and then of each below it, until it returns false. A
/// link back to a folder above is not followed. Returns whether it came to the end.
bool walk_folders(const std::string& folder,
                  const std::function<bool(std::vector<DataFile> files)>& visit);

/// `path` as seen from `folder`, which is absolute, with its "." and ".." resolved as text.
std::string absolute_path(const std::string& path, const std::string& folder);

/// What tells a file from all others: its absolute path, or a remote file's name as it stands.
std::string full_name(const DataFile& file, const std::string& folder);

/// ".jpg" for "a/B.JPG".
std::string lower_case_extension(const std::string& path);

}  // namespace stoker::detail
