#include "stoker/pipeline/formats/shard_index.h"

#include <algorithm>
#include <array>
#include <cstring>

#include <fmt/format.h>
#include <sys/stat.h>

#include "stoker/pipeline/formats/wire.h"
#include "stoker/pipeline/io/crc.h"
#include "stoker/pipeline/io/file.h"

namespace stoker::detail {
namespace {

constexpr std::string_view index_magic = "stoker-index 1\n";

std::uint64_t nanoseconds_of(const timespec& time) {
  return (static_cast<std::uint64_t>(time.tv_sec) * 1'000'000'000) + time.tv_nsec;
}

// Throws DataError if the numbers end early.
std::optional<StoredIndex> parse_checked(std::string_view bytes) {
  StoredIndex stored{std::string(bytes.substr(0, bytes.find('\n')))};
  bytes.remove_prefix(std::min(stored.format.size() + 1, bytes.size()));
  WireReader numbers(bytes);
  const auto next = [&numbers] { return numbers.varint(); };
  stored.stamp = {next(), next(), next(), next()};
  stored.index.passed_over = next();
  const std::uint64_t count = next();
  if (count > bytes.size() / 2) return std::nullopt;
  stored.index.places.reserve(count);
  for (std::uint64_t end = 0; stored.index.places.size() < count;) {
    const std::uint64_t gap = next();
    const std::uint64_t length = next();
    if (gap > stored.stamp.size - end || length > stored.stamp.size - end - gap)
      return std::nullopt;
    stored.index.places.push_back({end + gap, length});
    end += gap + length;
  }
  return numbers.at_end() ? std::optional(std::move(stored)) : std::nullopt;
}

}  // namespace

ShardStamp ShardStamp::of(const DataFile& file) {
  struct stat status{};
  if (stat(file.path.c_str(), &status) != 0) throw DataError("the file cannot be opened");
  const File opened(file);
  std::array<std::byte, 1024> memory{};
  const std::span piece =
      std::span(memory).first(std::min<std::uint64_t>(memory.size(), file.size));
  std::uint32_t sample = 0;
  for (const std::uint64_t half : {0, 1, 2}) {
    opened.read((file.size - piece.size()) * half / 2, piece);
    sample = crc32c(piece, sample);
  }
  return {file.size, nanoseconds_of(status.st_mtim), nanoseconds_of(status.st_ctim), sample};
}

std::optional<StoredIndex> StoredIndex::parse(std::string_view bytes) {
  std::uint32_t check = 0;
  if (!bytes.starts_with(index_magic) || bytes.size() < index_magic.size() + sizeof(check))
    return std::nullopt;
  std::memcpy(&check, &bytes[bytes.size() - sizeof(check)], sizeof(check));
  bytes.remove_suffix(sizeof(check));
  if (check != crc32c(std::as_bytes(std::span(bytes)))) return std::nullopt;
  try {
    return parse_checked(bytes.substr(index_magic.size()));
  } catch (const DataError&) {
    return std::nullopt;
  }
}

std::string StoredIndex::serialize() const {
  std::string bytes = std::string(index_magic) + format + '\n';
  for (const std::uint64_t number : {stamp.size, stamp.modified, stamp.changed, stamp.sample,
                                     index.passed_over, std::uint64_t{index.places.size()}})
    append_varint(bytes, number);
  for (std::uint64_t end = 0; const ShardIndex::Place& place : index.places) {
    append_varint(bytes, place.offset - end);
    append_varint(bytes, place.length);
    end = place.offset + place.length;
  }
  append_raw(bytes, crc32c(std::as_bytes(std::span(bytes))));
  return bytes;
}

void throw_moved_record(const DataFile& file, std::uint64_t offset) {
  throw Error(fmt::format(
      "{} has changed or been damaged since its records were listed: the one at byte {} is not "
      "there. Fetch the file again, or touch it to have them listed again.",
      file.path, offset));
}

std::string name_of_index(std::string_view shard_name) {
  return fmt::format(".{}.stoker-index", shard_name);
}

}  // namespace stoker::detail
