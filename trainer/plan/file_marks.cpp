#include "stoker/trainer/plan/file_marks.h"

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <map>
#include <set>
#include <sstream>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include "stoker/pipeline/formats/image_folder.h"
#include "stoker/pipeline/formats/read_plan.h"
#include "stoker/pipeline/input/holdout.h"
#include "stoker/pipeline/io/patterns.h"
#include "stoker/runtime/sources.h"
#include "stoker/runtime/state/state.h"

namespace stoker::detail {
namespace {

constexpr std::size_t marked_images = 128;
constexpr std::size_t reads_at_once = 8;

struct FileMark {
  std::uint32_t content = 0;
  /// 0 where compression hides it.
  std::uint64_t size = 0;
  /// A hash of a shard's name, or of an image's name and its folder's.
  std::uint32_t name = 0;
  /// A hash of the whole path.
  std::uint32_t place = 0;
};

bool has_image_files(const Catalog& data) {
  return is_image_folder(data);
}

std::uint32_t short_hash(std::string_view text) {
  return static_cast<std::uint32_t>(stable_hash(text));
}

std::uint32_t name_mark(const DataFile& file, bool is_image) {
  const std::filesystem::path path = file.path;
  return short_hash(
      (is_image ? path.parent_path().filename() / path.filename() : path.filename()).native());
}

// The images are chosen by their names, so that a copy or a part of the data yields the same ones.
std::vector<FileMark> read_marks(const Catalog& data, std::uint32_t highest_name) {
  const bool images = has_image_files(data);
  std::vector<std::pair<std::uint32_t, std::size_t>> chosen;
  for (std::size_t number = 0; const DataFile& file : data.files()) {
    if (const std::uint32_t name = name_mark(file, images); name <= highest_name)
      chosen.emplace_back(name, number);
    ++number;
  }
  std::ranges::sort(chosen);
  if (images) chosen.resize(std::min(chosen.size(), marked_images));
  if (chosen.empty()) return {};

  const std::string here = std::filesystem::current_path();
  const auto read = [&](const std::pair<std::uint32_t, std::size_t>& one, Context& context) {
    const DataFile& file = data.files()[one.second];
    return FileMark{.content = static_cast<std::uint32_t>(content_key(file, context.stop_token())),
                    .size = compression_of(file) == Compression::none ? file.size : 0,
                    .name = one.first,
                    .place = short_hash(full_name(file, here))};
  };
  // The run itself reports a file that cannot be read.
  std::vector<FileMark> marks;
  for (const FileMark& mark : from_values(std::move(chosen))
                                  .map(read, {reads_at_once, Execution::blocking})
                                  .start({.on_error = OnError::skip, .max_errors = UINT64_MAX})) {
    marks.push_back(mark);
  }
  return marks;
}

std::vector<FileMark> parse_marks(std::string_view text) {
  std::istringstream numbers{std::string(text)};
  numbers >> std::hex;
  std::vector<FileMark> marks;
  for (FileMark mark; numbers >> mark.content >> mark.size >> mark.name >> mark.place;)
    marks.push_back(mark);
  return marks;
}

bool is_same_file(const FileMark& a, const FileMark& b) {
  return a.content == b.content && (a.size == b.size || a.size == 0 || b.size == 0);
}

// A few pictures in common, as a test set often has, do not make it the same data.
bool shares_images(const std::vector<FileMark>& then, double marked_share, const Catalog& data) {
  const std::uint32_t highest = then.size() < marked_images ? UINT32_MAX : then.back().name;
  const std::vector<FileMark> now = read_marks(data, highest);
  const auto known = std::ranges::count_if(now, [&](const FileMark& image) {
    return std::ranges::any_of(then, [&](const FileMark& marked) {
      return marked.place == image.place ||
             (marked.name == image.name && is_same_file(marked, image));
    });
  });
  const auto expected =
      std::min(marked_share * static_cast<double>(now.size()), static_cast<double>(then.size()));
  return static_cast<double>(known) > expected / 2;
}

FileComparison compare_shards(const std::vector<FileMark>& then, const Catalog& data) {
  std::multimap<std::uint32_t, FileMark> unmatched;
  std::set<std::uint32_t> places;
  for (const FileMark& shard : then) {
    unmatched.emplace(shard.content, shard);
    places.insert(shard.place);
  }
  FileComparison result;
  std::vector<FileMark> changed;
  for (const FileMark& shard : read_marks(data, UINT32_MAX)) {
    result.shared |= places.contains(shard.place);
    const auto [first, last] = unmatched.equal_range(shard.content);
    const auto same = [&](const auto& marked) { return is_same_file(marked.second, shard); };
    auto match = std::find_if(first, last, [&](const auto& marked) {
      return same(marked) && marked.second.name == shard.name;
    });
    if (match == last) match = std::find_if(first, last, same);
    if (match == last) {
      changed.push_back(shard);
      continue;
    }
    result.shared = true;
    result.renamed |= match->second.name != shard.name;
    unmatched.erase(match);
  }
  bool gained = false;
  for (const FileMark& shard : changed) {
    const auto before = unmatched.find(shard.content);
    const bool shorter = before != unmatched.end() && shard.size < before->second.size;
    gained |= !shorter;
    if (before != unmatched.end() && !shorter) unmatched.erase(before);
  }
  result.cut_anew = gained && !unmatched.empty();
  return result;
}

}  // namespace

std::string file_marks(const Catalog& data) {
  std::string text;
  for (const FileMark& mark : read_marks(data, UINT32_MAX))
    text += fmt::format("{:x} {:x} {:x} {:x} ", mark.content, mark.size, mark.name, mark.place);
  return text;
}

FileComparison compare_files(std::string_view marks, double marked_share, const Catalog& data) {
  const std::vector<FileMark> then = parse_marks(marks);
  if (has_image_files(data)) return {.shared = shares_images(then, marked_share, data)};
  return compare_shards(then, data);
}

}  // namespace stoker::detail
