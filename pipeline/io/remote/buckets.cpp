#include "stoker/pipeline/io/remote/buckets.h"

#include <algorithm>
#include <chrono>
#include <map>
#include <set>
#include <utility>

#include <fmt/format.h>

#include "stoker/pipeline/io/remote/background_call.h"
#include "stoker/runtime/buffer.h"

namespace stoker::detail {
namespace {

using Entry = ObjectStore::Entry;

struct Bucket {
  std::shared_ptr<ObjectStore> store;
  std::uint64_t retries = 0;
  std::shared_ptr<BufferPool> pool =
      std::make_shared<BufferPool>(PoolOptions{.max_idle_bytes = std::size_t{16} << 20U});
};

// Each request is a range. Once the reads go straight on, the ranges grow, and the next is asked
// for while the last is being used.
class ObjectStream final : public ReadStream {
 public:
  ObjectStream(Bucket bucket, Entry entry, std::uint64_t begin, std::uint64_t end,
               std::stop_token stop)
      : bucket_(std::move(bucket)),
        entry_(std::move(entry)),
        next_(begin),
        end_(std::min(end, entry_.size)),
        stop_(std::move(stop)) {}

  std::size_t read(std::span<std::byte> out) override {
    if (held_.empty()) {
      const bool goes_on = range_ > 0;
      if (!pending_) ask(out.size());
      if (!pending_) return 0;
      held_ = pending_->get(stop_);
      pending_.reset();
      if (goes_on) ask(out.size());
    }
    const std::size_t count = std::min(out.size(), held_.size());
    std::ranges::copy(held_.span().first(count), out.begin());
    held_ = count == held_.size() ? Buffer() : held_.slice(count, held_.size() - count);
    return count;
  }

  std::size_t size_bytes() const override { return (pending_ ? 2 : 1) * range_; }

 private:
  void ask(std::size_t wanted) {
    constexpr std::size_t shortest = std::size_t{64} << 10U;
    constexpr std::size_t longest_ahead = std::size_t{2} << 20U;
    constexpr std::size_t longest = std::size_t{16} << 20U;
    if (next_ >= end_) return;
    range_ = std::clamp(std::max(wanted, std::min(4 * range_, longest_ahead)), shortest, longest);
    const std::size_t size = std::min<std::uint64_t>(range_, end_ - next_);
    pending_.emplace(
        [store = bucket_.store, entry = entry_, offset = next_,
         bytes = bucket_.pool->acquire(size)] {
          store->read(entry, offset, bytes.span());
          return bytes;
        },
        bucket_.retries);
    next_ += size;
  }

  Bucket bucket_;
  Entry entry_;
  std::uint64_t next_;
  std::uint64_t end_;
  std::stop_token stop_;
  std::size_t range_ = 0;
  Buffer held_;
  std::optional<BackgroundCall<Buffer>> pending_;
};

// An object's own headers give its time in whole seconds. So one that was just written could be
// written again unnoticed, and has no version yet.
std::string version_of(const Entry& entry) {
  using namespace std::chrono;
  const auto written = duration_cast<seconds>(nanoseconds(entry.modified));
  if (system_clock::now().time_since_epoch() < written + seconds(2)) return "";
  return fmt::format("{}-{}", entry.size, written.count());
}

class StoredObject final : public RemoteFile {
 public:
  StoredObject(Bucket bucket, Entry entry, const std::string& name)
      : RemoteFile({.size = entry.size,
                    .has_ranges = true,
                    .version = version_of(entry),
                    .shown_name = name}),
        bucket_(std::move(bucket)),
        entry_(std::move(entry)) {}

  std::unique_ptr<ReadStream> open(std::uint64_t begin, std::uint64_t end,
                                   const std::stop_token& stop) const override {
    return std::make_unique<ObjectStream>(bucket_, entry_, begin, end, stop);
  }

 private:
  Bucket bucket_;
  Entry entry_;
};

class BucketFileSystem final : public FileSystem {
 public:
  BucketFileSystem(std::string_view scheme, const RemoteOptions& options)
      : scheme_(scheme), timeout_seconds_(options.timeout.count()), retries_(options.retries) {}

  std::string_view scheme() const override { return scheme_; }

  std::vector<std::shared_ptr<const RemoteFile>> stat(std::span<const std::string> names,
                                                      const std::stop_token& stop) const override {
    std::vector<std::shared_ptr<const RemoteFile>> files;
    for (const std::string& name : names) {
      const Place place = place_of(name, stop);
      const std::optional<Entry> entry = look_up(place, stop);
      if (!entry || entry->is_folder) throw ConfigError(fmt::format("no file matches '{}'", name));
      files.push_back(std::make_shared<StoredObject>(place.bucket, *entry, name));
    }
    return files;
  }

  // One name is looked up by itself, since its folder may be huge, or closed to listing. A second
  // in the same folder is as a rule one of a range, for which a listing is quicker.
  std::optional<std::vector<std::string>> list(const std::string& prefix,
                                               const std::stop_token& stop) const override {
    const Place place = place_of(prefix, stop);
    const std::size_t slash = place.key.rfind('/');
    const std::string folder = slash == std::string::npos ? "" : place.key.substr(0, slash);
    const bool may_be_file = !place.key.empty() && !place.key.ends_with('/');
    const auto is_file = [&] {
      const std::optional<Entry> entry = look_up(place, stop);
      return entry && !entry->is_folder;
    };
    if (may_be_file && visited_.insert(place.root + folder).second && is_file())
      return std::vector{prefix};
    try {
      std::vector<std::string> names;
      const std::vector<Entry>& beside = listing(place, folder, !may_be_file, stop);
      for (auto entry = std::ranges::lower_bound(beside, place.key, {}, &Entry::key);
           entry != beside.end() && entry->key.starts_with(place.key); ++entry) {
        if (!entry->is_folder) names.push_back(place.root + entry->key);
        if (!entry->is_folder || !may_be_file) continue;
        for (const Entry& below : listing(place, entry->key, /*at_any_depth=*/true, stop)) {
          if (!below.is_folder) names.push_back(place.root + below.key);
        }
      }
      return names;
    } catch (const Cancelled&) {
      throw;
    } catch (const Error&) {
      if (may_be_file && is_file()) return std::vector{prefix};
      throw;
    }
  }

 private:
  struct Place {
    Bucket bucket;
    /// The name up to its key.
    std::string root;
    std::string key;
  };

  Place place_of(const std::string& name, const std::stop_token& stop) const {
    const std::size_t slash = std::min(name.find('/', scheme_.size()), name.size());
    const std::string authority = name.substr(scheme_.size(), slash - scheme_.size());
    if (scheme_ != "hdfs://" && authority.find_first_of(":@") != std::string::npos) {
      throw ConfigError(fmt::format(
          "a name such as {}bucket/key has neither keys nor a server in it. Give those in the "
          "environment, as in AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_ENDPOINT_URL.",
          scheme_));
    }
    if (!buckets_.contains(authority)) {
      const auto open = [&module = arrow_module(scheme_), authority, timeout = timeout_seconds_,
                         scheme = std::string(scheme_.substr(0, scheme_.find(':')))] {
        return module.open_store(scheme, authority, timeout);
      };
      buckets_[authority] = {BackgroundCall<std::shared_ptr<ObjectStore>>(open, retries_).get(stop),
                             retries_};
    }
    return {buckets_[authority], name.substr(0, slash) + "/",
            name.substr(std::min(slash + 1, name.size()))};
  }

  std::optional<Entry> look_up(const Place& place, const std::stop_token& stop) const {
    const std::string name = place.root + place.key;
    if (const auto known = entries_.find(name); known != entries_.end()) return known->second;
    const auto ask = [store = place.bucket.store, key = place.key] { return store->stat(key); };
    return entries_[name] = BackgroundCall<std::optional<Entry>>(ask, retries_).get(stop);
  }

  // Sorted by key.
  const std::vector<Entry>& listing(const Place& place, const std::string& folder,
                                    bool at_any_depth, const std::stop_token& stop) const {
    const std::pair key(place.root + folder, at_any_depth);
    if (const auto known = listings_.find(key); known != listings_.end()) return known->second;
    const auto ask = [store = place.bucket.store, folder, at_any_depth] {
      return store->list(folder, at_any_depth);
    };
    std::vector<Entry> found = BackgroundCall<std::vector<Entry>>(ask, retries_).get(stop);
    std::ranges::sort(found, {}, &Entry::key);
    for (const Entry& entry : found) {
      if (!entry.is_folder) entries_[place.root + entry.key] = entry;
    }
    return listings_[key] = std::move(found);
  }

  std::string_view scheme_;
  double timeout_seconds_;
  std::uint64_t retries_;

  // One search has one thread.
  mutable std::map<std::string, Bucket> buckets_;
  mutable std::set<std::string> visited_;
  mutable std::map<std::string, std::optional<Entry>> entries_;
  mutable std::map<std::pair<std::string, bool>, std::vector<Entry>> listings_;
};

}  // namespace

std::shared_ptr<const FileSystem> bucket_file_system(std::string_view scheme,
                                                     const RemoteOptions& options) {
  return std::make_shared<BucketFileSystem>(scheme, options);
}

}  // namespace stoker::detail
