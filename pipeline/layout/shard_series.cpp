#include "stoker/pipeline/layout/shard_series.h"

#include <algorithm>
#include <map>
#include <set>
#include <string_view>

#include <fmt/format.h>
#include <fnmatch.h>

#include "stoker/pipeline/formats/side_files.h"
#include "stoker/pipeline/io/file.h"
#include "stoker/pipeline/io/patterns.h"
#include "stoker/pipeline/io/text.h"
#include "stoker/pipeline/layout/ambiguity.h"

namespace stoker::detail {
namespace {

// A shard's path, in its parts.
struct ShardName {
  std::string path_of(std::size_t other) const {
    return fmt::format("{}{:0{}}{}", before, other, width, after);
  }

  std::string_view before;
  std::size_t number = 0;
  std::size_t width = 0;
  /// From "-of-" on.
  std::string_view after;
  std::size_t count = 0;
  /// What follows the count, from its first dot on.
  std::string_view ending;
};

std::optional<ShardName> shard_name(const DataFile& file) {
  constexpr std::string_view digits = "0123456789";
  constexpr std::size_t most_shards = 10'000'000;
  const std::string_view path = file.path;
  const std::size_t of = std::min(path.rfind("-of-"), path.rfind("_of_"));
  if (!can_seek(file) || of == std::string_view::npos || of + file_name(file).size() <= path.size())
    return std::nullopt;
  const std::size_t begin = path.find_last_not_of(digits, of - 1) + 1;
  const std::size_t end = std::min(path.find_first_not_of(digits, of + 4), path.size());
  const auto number = number_in<std::size_t>(path.substr(begin, of - begin));
  const auto count = number_in<std::size_t>(path.substr(of + 4, end - of - 4));
  if (!number || !count || *number > *count || *count == 0 || *count > most_shards)
    return std::nullopt;
  // Hugging Face once ended each shard's name with a hash of its own.
  const std::string_view rest = path.substr(end);
  const bool is_padded = path[begin] == '0' || of - begin == end - of - 4;
  return ShardName{
      path.substr(0, begin), *number, is_padded ? of - begin : 0,
      path.substr(of),       *count,  rest.substr(std::min(rest.find('.'), rest.size()))};
}

struct Series {
  ShardName first;
  std::set<std::size_t> numbers;
};

void check_complete(const Series& series, std::optional<std::span<const std::string>> globs,
                    const std::string& remedy) {
  const std::size_t count = series.first.count;
  const std::size_t start = series.numbers.contains(count) && !series.numbers.contains(0) ? 1 : 0;
  const auto would_match = [&](const std::string& path) {
    return !globs || std::ranges::any_of(*globs, [&](const std::string& glob) {
      return fnmatch(glob.c_str(), path.c_str(), FNM_PATHNAME | FNM_LEADING_DIR) == 0;
    });
  };
  if (globs && globs->empty()) return;
  for (std::size_t number = start; number < start + count; ++number) {
    if (series.numbers.contains(number)) continue;
    const std::string path = series.first.path_of(number);
    if (!would_match(path)) continue;
    throw DataError({.file = path},
                    fmt::format("this shard is missing: only {} of the {} were found. Fetch what "
                                "is missing, or {}",
                                series.numbers.size(), count, remedy));
  }
}

}  // namespace

bool is_in_series(const DataFile& file) {
  return shard_name(file).has_value();
}

void check_series(std::span<const DataFile> files,
                  std::optional<std::span<const std::string>> globs, const std::string& split) {
  const std::string remedy = fmt::format("pass --layout=plain{} to read the shards as they are.",
                                         split.empty() ? "" : " --split=" + shell_quoted(split));
  std::map<std::string, Series> all;
  for (const DataFile& file : files) {
    const std::optional<ShardName> name = shard_name(file);
    if (!name) continue;
    if (file.size == 0 && dead_link_target(file).empty()) {
      throw DataError(
          {.file = file.path},
          "this shard is empty, as a failed download leaves one. Fetch it again, or " + remedy);
    }
    const std::string ending = extension_when_unpacked({std::string(name->ending)});
    Series& series =
        all.try_emplace(std::string(name->before) + "/" + ending, Series{*name}).first->second;
    if (series.first.count != name->count) {
      throw DataError({.file = file.path},
                      fmt::format("it and {} are of two series with one name, as when old shards "
                                  "stay beside new ones. Delete one series, or {}",
                                  series.first.path_of(series.first.number), remedy));
    }
    series.numbers.insert(name->number);
  }
  for (const auto& [key, series] : all) check_complete(series, globs, remedy);
}

}  // namespace stoker::detail
