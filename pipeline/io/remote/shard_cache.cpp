#include "stoker/pipeline/io/remote/shard_cache.h"

#include <algorithm>
#include <cstring>
#include <fstream>
#include <utility>

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <unistd.h>

#include "stoker/pipeline/io/crc.h"
#include "stoker/pipeline/io/descriptor.h"
#include "stoker/runtime/error.h"
#include "stoker/runtime/state/state.h"

namespace stoker::detail {
namespace {

namespace fs = std::filesystem;

class KeptStream final : public ReadStream {
 public:
  KeptStream(ShardCache& cache, const RemoteFile& origin, const std::string& key,
             std::uint64_t begin, std::uint64_t end, std::stop_token stop)
      : cache_(&cache),
        origin_(&origin),
        key_(&key),
        position_(begin),
        end_(std::min(end, *origin.facts().size)),
        stop_(std::move(stop)) {}

  std::size_t read(std::span<std::byte> out) override {
    if (position_ >= end_) return 0;
    if (held_.empty()) {
      const Buffer block = block_at(position_ / ShardCache::block_size);
      const std::size_t skipped = position_ % ShardCache::block_size;
      held_ = block.slice(skipped, block.size() - skipped);
    }
    const auto count = std::min<std::uint64_t>({out.size(), held_.size(), end_ - position_});
    std::ranges::copy(held_.span().first(count), out.begin());
    held_ = held_.slice(count, held_.size() - count);
    position_ += count;
    return count;
  }

  std::size_t size_bytes() const override {
    return ShardCache::block_size + (transfer_ ? transfer_->size_bytes() : 0);
  }

 private:
  Buffer block_at(std::uint64_t index) {
    constexpr std::uint64_t each = ShardCache::block_size;
    const std::uint64_t file_size = *origin_->facts().size;
    const std::size_t size = std::min(each, file_size - index * each);
    if (std::optional<Buffer> kept = cache_->load(*key_, index, size)) {
      transfer_.reset();
      return std::move(*kept);
    }
    if (!transfer_) {
      transfer_ =
          origin_->open(index * each, std::min((end_ + each - 1) / each * each, file_size), stop_);
    }
    Buffer block(size);
    for (std::span<std::byte> rest = block.span(); !rest.empty();) {
      const std::size_t got = transfer_->read(rest);
      if (got == 0) throw Error("the file has become shorter than it was when it was listed");
      rest = rest.subspan(got);
    }
    cache_->store(*key_, index, block.span());
    return block;
  }

  ShardCache* cache_;
  const RemoteFile* origin_;
  const std::string* key_;
  std::uint64_t position_;
  std::uint64_t end_;
  std::stop_token stop_;
  Buffer held_;
  std::unique_ptr<ReadStream> transfer_;
};

class KeptFile final : public RemoteFile {
 public:
  KeptFile(std::shared_ptr<ShardCache> cache, std::shared_ptr<const RemoteFile> origin,
           std::string key)
      : RemoteFile(origin->facts()),
        cache_(std::move(cache)),
        origin_(std::move(origin)),
        key_(std::move(key)) {
    if (std::optional<std::string> head = origin_->kept_head()) keep_head(std::move(*head));
  }

  std::unique_ptr<ReadStream> open(std::uint64_t begin, std::uint64_t end,
                                   const std::stop_token& stop) const override {
    return std::make_unique<KeptStream>(*cache_, *origin_, key_, begin, end, stop);
  }

 private:
  std::shared_ptr<ShardCache> cache_;
  std::shared_ptr<const RemoteFile> origin_;
  std::string key_;
};

// Another process may be changing the folder, so what cannot be read counts as nothing.
std::vector<fs::directory_entry> entries_of(const fs::path& folder) {
  std::vector<fs::directory_entry> entries;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    entries.push_back(*entry);
  }
  return entries;
}

std::uint64_t bytes_in_folder(const fs::path& folder) {
  std::uint64_t bytes = 0;
  for (const fs::directory_entry& block : entries_of(folder)) {
    std::error_code gone;
    const std::uint64_t size = block.file_size(gone);
    bytes += gone ? 0 : size;
  }
  return bytes;
}

}  // namespace

ShardCache::ShardCache(const std::string& folder, std::uint64_t most_bytes)
    : folder_(fs::absolute(folder) / "shards-v1"),
      most_bytes_(most_bytes),
      began_(fs::file_time_type::clock::now()) {
  std::error_code error;
  fs::create_directories(folder_, error);
  if (error) {
    throw ConfigError(fmt::format("cannot make the shard_cache {}: {}", folder, error.message()));
  }
}

std::shared_ptr<const RemoteFile> ShardCache::keep(std::shared_ptr<const RemoteFile> file,
                                                   const std::string& name) {
  if (!file->can_seek() || file->facts().version.empty()) return file;
  const std::string identity =
      fmt::format("{}\n{}\n{}", name, *file->facts().size, file->facts().version);
  std::string key = fmt::format("{:016x}{:016x}", stable_hash(identity), stable_hash(identity, 1));
  std::error_code absent;
  fs::last_write_time(folder_ / key, fs::file_time_type::clock::now(), absent);
  const std::scoped_lock lock(mutex_);
  own_keys_.insert(key);
  return std::make_shared<KeptFile>(shared_from_this(), std::move(file), std::move(key));
}

std::optional<Buffer> ShardCache::load(const std::string& key, std::uint64_t block,
                                       std::size_t size) const {
  std::ifstream file(folder_ / key / std::to_string(block), std::ios::binary);
  if (!file) return std::nullopt;
  Buffer bytes(size);
  std::uint32_t check = 0;
  file.read(reinterpret_cast<char*>(bytes.data()), static_cast<std::streamsize>(size));
  file.read(reinterpret_cast<char*>(&check), sizeof(check));
  if (!file || check != crc32c(bytes.span())) return std::nullopt;
  return bytes;
}

// The check value makes it safe to leave the flushing to the system.
void ShardCache::store(const std::string& key, std::uint64_t block,
                       std::span<const std::byte> bytes) {
  const fs::path path = folder_ / key / std::to_string(block);
  const std::uint32_t check = crc32c(bytes);
  std::error_code error;
  if (!fs::exists(path, error) && !reserve(bytes.size() + sizeof(check))) return;
  fs::create_directories(path.parent_path(), error);
  const fs::path partial = fmt::format("{}.{}", path.string(), gettid());
  std::ofstream file(partial, std::ios::binary);
  file.write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
  file.write(reinterpret_cast<const char*>(&check), sizeof(check));
  file.close();
  if (file) fs::rename(partial, path, error);
  if (!file || error) fs::remove(partial, error);
}

bool ShardCache::reserve(std::uint64_t bytes) {
  const std::scoped_lock lock(mutex_);
  if (is_full_) return false;
  const Descriptor counter(folder_ / "used", O_RDWR | O_CREAT);
  if (!counter.is_open()) return false;
  flock(counter.number(), LOCK_EX);
  std::uint64_t used = 0;
  const bool is_counted = pread(counter.number(), &used, sizeof(used), 0) == sizeof(used);
  if (!is_counted || used + bytes > most_bytes_) used = drop_stale_files(bytes);
  is_full_ = used + bytes > most_bytes_;
  if (!is_full_) used += bytes;
  return pwrite(counter.number(), &used, sizeof(used), 0) == sizeof(used) && !is_full_;
}

// Returns what is left. It frees a tenth of the whole at once, since to count takes a while.
std::uint64_t ShardCache::drop_stale_files(std::uint64_t wanted) {
  struct Kept {
    fs::file_time_type named;
    fs::path path;
    std::uint64_t bytes = 0;
  };
  std::vector<Kept> stale;
  std::uint64_t used = 0;
  for (const fs::directory_entry& entry : entries_of(folder_)) {
    std::error_code gone;
    const Kept kept{entry.last_write_time(gone), entry.path(), bytes_in_folder(entry.path())};
    used += kept.bytes;
    if (kept.bytes > 0 && kept.named < began_ && !own_keys_.contains(kept.path.filename()))
      stale.push_back(kept);
  }
  if (used + wanted <= most_bytes_) return used;
  std::ranges::sort(stale, {}, &Kept::named);
  for (const Kept& kept : stale) {
    if (used + std::max(wanted, most_bytes_ / 10) <= most_bytes_) break;
    std::error_code error;
    fs::remove_all(kept.path, error);
    used -= error ? 0 : kept.bytes;
  }
  return used;
}

}  // namespace stoker::detail
