#include "stoker/pipeline/formats/index_store.h"

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <system_error>
#include <utility>

#include <fmt/format.h>

#include "stoker/pipeline/io/atomic_file.h"
#include "stoker/pipeline/io/file.h"
#include "stoker/runtime/state/state.h"

namespace stoker::detail {
namespace {

// A smaller file is listed as quickly as its index would be written.
constexpr std::uint64_t smallest_kept = std::uint64_t{1} << 20U;

std::filesystem::path index_folder(const std::string& given) {
  if (given == "none") return {};
  if (!given.empty()) return given;
  for (const auto& [variable, below] : {std::pair("XDG_CACHE_HOME", "stoker/indexes"),
                                        std::pair("HOME", ".cache/stoker/indexes")}) {
    const char* value = std::getenv(variable);
    if (value != nullptr && value[0] == '/') return std::filesystem::path(value) / below;
  }
  return {};
}

// A file's times move in ticks, so a second write within the same one would not show.
bool is_too_fresh(const ShardStamp& stamp) {
  const auto age =
      std::chrono::system_clock::now().time_since_epoch() - std::chrono::nanoseconds(stamp.changed);
  return std::chrono::abs(age) < std::chrono::milliseconds(10);
}

}  // namespace

IndexStore::IndexStore(std::string format, std::uint64_t framing, const OpenOptions& options)
    : format_(std::move(format)),
      framing_(framing),
      max_record_size_(options.limits.max_record_size),
      folder_(index_folder(options.index_dir)) {}

std::optional<ShardStamp> IndexStore::stamp_of(const DataFile& file) {
  try {
    if (file.remote) return std::nullopt;
    const ShardStamp stamp = ShardStamp::of(file);
    return is_too_fresh(stamp) ? std::nullopt : std::optional(stamp);
  } catch (const Error&) {
    return std::nullopt;  // The reader reports it in its turn.
  }
}

std::filesystem::path IndexStore::shared_path(const DataFile& file) const {
  std::error_code ignored;
  const std::string path = std::filesystem::canonical(file.path, ignored);
  return folder_ / fmt::format("{:016x}{:016x}", stable_hash(path, 0), stable_hash(path, 1));
}

std::optional<StoredIndex> IndexStore::read(const std::filesystem::path& path,
                                            std::uint64_t shard_size) const {
  std::error_code missing;
  const std::uintmax_t size = std::filesystem::file_size(path, missing);
  if (missing || size > (shard_size / 4) + 1024) return std::nullopt;
  std::optional<StoredIndex> stored;
  try {
    stored = StoredIndex::parse(File(path.string(), 0, size).head(size));
  } catch (const Error&) {
    return std::nullopt;
  }
  // A reader has its own way of measuring a record against the limit, and its own message.
  const auto is_near_limit = [this](const ShardIndex::Place& place) {
    return place.length > max_record_size_ / 2;
  };
  if (!stored || stored->format != format_ ||
      std::ranges::any_of(stored->index.places, is_near_limit))
    return std::nullopt;
  return stored;
}

void IndexStore::write_beside(const std::filesystem::path& shard, const std::filesystem::path& path,
                              std::string format, ShardIndex index) {
  const ShardStamp stamp = ShardStamp::of({shard, std::filesystem::file_size(shard)});
  write_atomically(
      path,
      StoredIndex{std::move(format), {.size = stamp.size, .sample = stamp.sample}, std::move(index)}
          .serialize());
  std::filesystem::last_write_time(path, std::filesystem::last_write_time(shard));
}

std::optional<ShardIndex> IndexStore::find(const DataFile& file, const ShardStamp& stamp) const {
  const std::filesystem::path shard = file.path;
  const std::filesystem::path beside =
      shard.parent_path() / name_of_index(shard.filename().string());
  auto stored = read(beside, file.size);
  std::error_code ignored;
  if (stored && stored->stamp == ShardStamp{.size = stamp.size, .sample = stamp.sample} &&
      std::filesystem::last_write_time(beside, ignored) ==
          std::filesystem::last_write_time(shard, ignored)) {
    return std::move(stored->index);
  }
  if (folder_.empty() || file.size < smallest_kept) return std::nullopt;
  stored = read(shared_path(file), file.size);
  if (stored && stored->stamp == stamp) return std::move(stored->index);
  return std::nullopt;
}

void IndexStore::keep(const DataFile& file, const ShardStamp& stamp,
                      const ShardIndex& index) const {
  if (folder_.empty() || file.size < smallest_kept || !index.bad_records.empty()) return;
  if (stamp_of(file) != stamp || find(file, stamp))
    return;  // Another worker may have been quicker.
  std::error_code ignored;
  std::filesystem::create_directories(folder_, ignored);
  try {
    write_atomically(shared_path(file), StoredIndex{format_, stamp, index}.serialize());
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the next reader makes its own.
  }
}

}  // namespace stoker::detail
