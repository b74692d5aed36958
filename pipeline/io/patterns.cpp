#include "stoker/pipeline/io/patterns.h"

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <memory>
#include <optional>
#include <system_error>
#include <unordered_set>
#include <utility>

#include <dirent.h>
#include <fmt/format.h>
#include <glob.h>
#include <sys/stat.h>

#include "stoker/pipeline/io/remote/names.h"
#include "stoker/pipeline/io/remote/schemes.h"
#include "stoker/pipeline/io/text.h"
#include "stoker/pipeline/io/windows_paths.h"

namespace stoker::detail {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t most_members = 10'000'000;

bool exists(const std::string& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0;
}

// What "000..127" or "a,b" stands for. Empty if it is neither, and the braces are just letters.
std::vector<std::string> members_of(std::string_view body) {
  std::vector<std::string> members;
  if (const std::size_t dots = body.find(".."); dots != std::string_view::npos) {
    const auto first = number_in<std::size_t>(body.substr(0, dots));
    const auto last = number_in<std::size_t>(body.substr(dots + 2));
    if (!first || !last || *first > *last || *last - *first >= most_members) return {};
    const std::size_t width = body.starts_with('0') ? dots : 0;
    for (std::size_t i = 0; i <= *last - *first; ++i) {
      members.push_back(fmt::format("{:0{}}", *first + i, width));
    }
  } else if (body.find(',') != std::string_view::npos) {
    members.emplace_back();
    for (const char letter : body) {
      if (letter == ',') {
        members.emplace_back();
      } else {
        members.back() += letter;
      }
    }
  }
  return members;
}

// "train@8.gz" stands for "train-{00000..00007}-of-00008.gz".
std::string with_shards_as_range(const std::string& pattern) {
  const std::size_t at = pattern.rfind('@');
  if (at == std::string::npos || pattern.find('/', at) != std::string::npos) return pattern;
  const std::size_t end = std::min(pattern.find('.', at), pattern.size());
  const auto count = number_in<std::size_t>(std::string_view(pattern).substr(at + 1, end - at - 1));
  if (!count || *count == 0) return pattern;
  return fmt::format("{}-{{00000..{:05}}}-of-{:05}{}", pattern.substr(0, at), *count - 1, *count,
                     pattern.substr(end));
}

// What a pattern has come to so far.
struct Expansion {
  std::stop_token stop;
  std::vector<std::string> paths;
  std::vector<std::string> globs;
};

// glob has no way to be cancelled, so it is given folders that end when `stop` is requested.
void read_folders_until(const std::stop_token& stop, glob_t& found) {
  thread_local const std::stop_token* current = nullptr;
  current = &stop;
  found.gl_opendir = [](const char* path) -> void* { return opendir(path); };
  found.gl_readdir = [](void* folder) {
    return current->stop_requested() ? nullptr : readdir(static_cast<DIR*>(folder));
  };
  found.gl_closedir = [](void* folder) { closedir(static_cast<DIR*>(folder)); };
  found.gl_stat = [](const char* path, struct stat* status) { return stat(path, status); };
  found.gl_lstat = [](const char* path, struct stat* status) { return lstat(path, status); };
}

std::vector<std::string> match_wildcards(const std::string& pattern, const std::stop_token& stop) {
  glob_t found{};
  read_folders_until(stop, found);
  const std::unique_ptr<glob_t, decltype(&globfree)> owner(&found, globfree);
  // A folder that cannot be listed may hold data. glob's callback has no other way to say which.
  thread_local std::string problem;
  const auto on_error = [](const char* folder, int error) {
    if (error == ENOENT || error == ENOTDIR || fs::path(folder).filename() == "lost+found")
      return 0;
    problem = fmt::format("the folder '{}' cannot be read: {}", folder,
                          std::generic_category().message(error));
    return 1;
  };
  const int result =
      glob(pattern.c_str(), GLOB_TILDE | GLOB_NOSORT | GLOB_ALTDIRFUNC, on_error, &found);
  check_not_stopped(stop);
  if (result == GLOB_ABORTED) throw ConfigError(problem);
  if (result != 0) return {};
  std::vector<std::string> paths(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  // macOS hides this folder of its archives, though its name has no dot.
  if (pattern.find("__MACOSX") == std::string::npos) {
    std::erase_if(paths, [](const std::string& path) {
      return ("/" + path + "/").find("/__MACOSX/") != std::string::npos;
    });
  }
  std::ranges::sort(paths);  // By bytes: glob's own order depends on the locale.
  return paths;
}

// A folder such as "photos [2024]" is meant as it stands, even when wildcards follow it.
std::string with_folder_escaped(const std::string& pattern) {
  for (std::size_t slash = pattern.rfind('/'); slash != std::string::npos && slash > 0;
       slash = pattern.rfind('/', slash - 1)) {
    const std::string folder = pattern.substr(0, slash);
    if (exists(folder)) return escape_pattern(folder) + pattern.substr(slash);
  }
  return pattern;
}

[[noreturn]] void throw_no_match(const std::string& member, const std::string& pattern) {
  std::string message = fmt::format("no file matches '{}'", member);
  if (member != pattern) message += fmt::format(", which is part of '{}'", pattern);
  const std::string folder = fs::path(member).parent_path();
  if (member.find("://") != std::string::npos) {
    throw ConfigError(
        fmt::format("no file matches '{}'. Only http, https, s3, gs and hdfs are read directly. "
                    "For others, name a "
                    "command that prints the file, as in 'pipe:rclone cat remote:train-{{0..7}}'",
                    without_secrets(member)));
  }
  if (!folder.empty() && folder.find_first_of("*?[\\~") == std::string::npos && !exists(folder)) {
    message += fmt::format(": there is no folder '{}'", folder);
  }
  throw ConfigError(message);
}

void expand(const std::string& member, const std::string& pattern, Expansion& out) {
  check_not_stopped(out.stop);
  if (exists(member)) {
    out.paths.push_back(member);
    return;
  }
  for (std::size_t open = 0; (open = member.find('{', open)) != std::string::npos; ++open) {
    const std::size_t close = member.find('}', open);
    if (close == std::string::npos || (open > 0 && member[open - 1] == '\\')) continue;
    const auto members = members_of(std::string_view(member).substr(open + 1, close - open - 1));
    for (const std::string& text : members) {
      expand(member.substr(0, open) + text + member.substr(close + 1), pattern, out);
    }
    if (!members.empty()) return;
  }
  const std::string glob = with_folder_escaped(member);
  const std::vector<std::string> paths = match_wildcards(glob, out.stop);
  if (!paths.empty()) {
    out.paths.insert(out.paths.end(), paths.begin(), paths.end());
    // The matches begin with the home folder's own name.
    const bool at_home = glob.starts_with("~/") && !exists("~");
    out.globs.push_back(
        at_home ? escape_pattern(match_wildcards("~", out.stop).at(0)) + glob.substr(1) : glob);
    return;
  }
  const std::string range = with_shards_as_range(member);
  if (range == member) throw_no_match(member, pattern);
  expand(range, pattern, out);
}

// A backslash escapes a wildcard, unless nothing matches that way.
Expansion paths_of(const std::string& pattern, const std::stop_token& stop) {
  Expansion paths{stop};
  try {
    expand(pattern, pattern, paths);
  } catch (const ConfigError&) {
    const std::string native = native_path(pattern);
    if (native == pattern || pattern.find("://") != std::string::npos) throw;
    paths = {stop};
    try {
      expand(native, native, paths);
    } catch (const ConfigError& error) {
      throw ConfigError(fmt::format("no file matches '{}'. Taken as a path from Windows, {}",
                                    pattern, error.what()));
    }
  }
  return paths;
}

// The user's shell may have found a file of such a name, and its name must not be run.
bool is_remote_pattern(const std::string& pattern, const Schemes& schemes) {
  struct stat status{};
  return schemes.serving(pattern) != nullptr && lstat(pattern.c_str(), &status) != 0;
}

// Braces after `$` or a backslash, or with a space or a quote in them, are the command's own.
void expand_remote(const std::string& text, std::size_t from, std::vector<std::string>& out) {
  for (std::size_t open = from; (open = text.find('{', open)) != std::string::npos; ++open) {
    const std::size_t close = text.find_first_of("{} \t\n\"'$", open + 1);
    if (close == std::string::npos || text[close] != '}') continue;
    if (text[open - 1] == '\\' || text[open - 1] == '$') continue;
    const auto members = members_of(std::string_view(text).substr(open + 1, close - open - 1));
    for (const std::string& member : members) {
      expand_remote(text.substr(0, open) + member + text.substr(close + 1), open, out);
    }
    if (!members.empty()) return;
  }
  if (out.size() == most_members) {
    throw ConfigError(fmt::format("the ranges that give '{}' name over {} files",
                                  without_secrets(text), most_members));
  }
  out.push_back(text);
}

std::vector<std::string> remote_members_of(std::string pattern) {
  if (!is_command(pattern)) {
    const std::size_t query = std::min(pattern.find('?'), pattern.size());
    pattern = with_shards_as_range(pattern.substr(0, query)) + pattern.substr(query);
  } else if (pattern.find_first_not_of(" \t", command_prefix.size()) == std::string::npos) {
    throw ConfigError("'pipe:' needs a command after it. Put the two in one pair of quotes");
  }
  std::vector<std::string> members;
  expand_remote(pattern, 0, members);
  return members;
}

std::string all_below(const std::string& folder) {
  return folder + (folder.ends_with('/') ? "*" : "/*");
}

// False for a pipe, a socket or a device.
bool add(const std::string& path, Matches& matches) {
  struct stat status{};
  // A broken link stays in the list, to be reported or skipped in its turn like any bad file.
  if (stat(path.c_str(), &status) != 0) status.st_mode = S_IFREG;
  if (S_ISDIR(status.st_mode)) matches.folders.push_back(path);
  if (S_ISREG(status.st_mode)) {
    const std::int64_t seconds = std::clamp<std::int64_t>(status.st_mtim.tv_sec, 0, 9'000'000'000);
    matches.files.push_back({path, static_cast<std::uint64_t>(status.st_size),
                             seconds * 1'000'000'000 + status.st_mtim.tv_nsec});
  }
  return S_ISDIR(status.st_mode) || S_ISREG(status.st_mode);
}

bool walk(const std::string& folder, std::vector<fs::path> above,
          const std::function<bool(std::vector<DataFile>)>& visit) {
  std::error_code error;
  fs::path real = fs::canonical(folder, error);
  if (!error && std::ranges::find(above, real) != above.end()) return true;
  above.push_back(std::move(real));
  Matches listing = list_folder(folder);
  return visit(std::move(listing.files)) &&
         std::ranges::all_of(listing.folders, [&](const std::string& below) {
           return below.ends_with("/lost+found") || walk(below, above, visit);
         });
}

// A remote pattern that was searched, as a wildcard.
std::string glob_for(const std::string& pattern) {
  return pattern.find_first_of("*?[") == std::string::npos ? all_below(pattern) : pattern;
}

}  // namespace

Matches expand_patterns(std::span<const std::string> patterns, const RemoteOptions& remote,
                        const std::stop_token& stop) {
  const std::string here = fs::current_path();
  const Schemes schemes(remote);
  Matches matches;
  std::unordered_set<std::string> seen;
  std::vector<std::size_t> typed;
  std::vector<std::string> globs;
  const auto add_remote = [&](const std::string& pattern) {
    for (const std::string& member : remote_members_of(pattern)) {
      std::optional<std::vector<std::string>> found = schemes.search(member, stop);
      if (found) globs.push_back(glob_for(member));
      for (std::string& name : std::move(found).value_or(std::vector{member})) {
        if (!seen.insert(name).second) continue;
        typed.push_back(matches.files.size());
        matches.files.push_back({std::move(name)});
      }
    }
  };
  const auto add_local = [&](const std::string& pattern) {
    Expansion found = paths_of(pattern, stop);
    globs = std::move(found.globs);
    for (const std::string& path : found.paths) {
      check_not_stopped(stop);
      if (seen.insert(absolute_path(path, here)).second && !add(path, matches)) {
        throw ConfigError(fmt::format("'{}' is neither a file nor a folder", path));
      }
    }
  };
  for (const std::string& pattern : patterns) {
    const Matches::Share before{matches.files.size(), matches.folders.size()};
    is_remote_pattern(pattern, schemes) ? add_remote(pattern) : add_local(pattern);
    matches.shares.push_back({matches.files.size() - before.files,
                              matches.folders.size() - before.folders, std::exchange(globs, {})});
  }
  schemes.look_up(matches.files, typed, stop);
  return matches;
}

void check_not_stopped(const std::stop_token& stop) {
  if (stop.stop_requested()) throw Cancelled("the search for the data was cancelled");
}

std::string dead_link_target(const DataFile& file) {
  if (file.size != 0 || file.modified != 0 || file.remote || exists(file.path)) return "";
  std::error_code no_link;
  return fs::read_symlink(file.path, no_link);
}

void drop_repeats(std::vector<DataFile>& files) {
  const std::string here = fs::current_path();
  std::unordered_set<std::string> seen;
  std::erase_if(files,
                [&](const DataFile& file) { return !seen.insert(full_name(file, here)).second; });
}

std::string escape_pattern(std::string_view path) {
  std::string escaped;
  for (const char letter : path) {
    if (std::string_view("*?[]{}\\").find(letter) != std::string_view::npos) escaped += '\\';
    escaped += letter;
  }
  if (is_url(path) || is_command(path)) escaped.insert(0, "./");
  return escaped;
}

std::string anchored_pattern(const std::string& pattern, const std::string& folder,
                             const RemoteOptions& remote) {
  if (pattern.empty() || pattern.starts_with('/')) return pattern;
  const std::string below = folder.ends_with('/') ? folder : folder + "/";
  if (exists(below + pattern)) return below + pattern;
  const bool names_its_root = pattern.starts_with('~') || native_path(pattern).starts_with('/') ||
                              pattern.find("://") != std::string::npos ||
                              Schemes(remote).serving(pattern) != nullptr;
  return names_its_root ? pattern : escape_pattern(below) + pattern;
}

Matches list_folder(const std::string& folder, const std::stop_token& stop) {
  Matches matches;
  std::vector<std::string> paths;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    check_not_stopped(stop);
    const std::string name = entry->path().filename();
    if (!name.starts_with('.') && name != "__MACOSX") {
      paths.push_back(entry->path());
    } else if (std::error_code unknown; entry->is_directory(unknown)) {
      matches.hidden_folders.push_back(entry->path());
    } else {
      ++matches.hidden_files;
    }
  }
  if (error) throw DataError({.file = folder}, "the folder cannot be listed: " + error.message());
  std::ranges::sort(paths);
  for (const std::string& path : paths) {
    check_not_stopped(stop);
    if (!add(path, matches)) ++matches.hidden_files;
  }
  return matches;
}

bool walk_folders(const std::string& folder,
                  const std::function<bool(std::vector<DataFile>)>& visit) {
  return walk(folder, {}, visit);
}

std::string absolute_path(const std::string& path, const std::string& folder) {
  std::string joined = path.starts_with('/') ? path : folder + "/" + path;
  const bool plain =
      joined.find("/.") == std::string::npos && joined.find("//") == std::string::npos;
  if (!plain) joined = fs::path(joined).lexically_normal();
  if (joined.size() > 1 && joined.ends_with('/')) joined.pop_back();
  return joined;
}

std::string full_name(const DataFile& file, const std::string& folder) {
  return file.remote ? private_name(file) : absolute_path(file.path, folder);
}

std::string lower_case_extension(const std::string& path) {
  const std::size_t dot = path.find_last_of("./");
  return dot != std::string::npos && path[dot] == '.' ? lower_case(path.substr(dot)) : "";
}

}  // namespace stoker::detail
