#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <span>
#include <unordered_map>
#include <vector>

namespace stoker::detail {

/// What decoders have learnt about files, to be quicker the next time: a JPEG's entry points. A
/// note is found by a hash of all the file's bytes, so a file that has changed has none.
///
/// Any thread may use it, also in a forked child. It never waits: a call that would does nothing.
class DecodingNotes {
 public:
  struct Key {
    std::uint64_t hash = 0;
    std::uint64_t size = 0;
    friend bool operator==(const Key&, const Key&) = default;
  };

  static Key key_of(std::span<const std::byte> file) noexcept;

  /// Leaves `note` alone if there is none.
  void find(const Key& key, std::vector<std::uint64_t>& note);
  /// Replaces a shorter note. A new one takes room for `longest` words, if the limit allows.
  void keep(const Key& key, std::span<const std::uint64_t> note, std::size_t longest);

  /// What is kept stays, since each file comes once an epoch, and any is as useful as another.
  void set_limit(std::size_t bytes) noexcept { limit_.store(bytes, std::memory_order_relaxed); }
  std::size_t bytes() const noexcept { return bytes_.load(std::memory_order_relaxed); }
  /// How often a note was found.
  std::uint64_t found() const noexcept { return found_.load(std::memory_order_relaxed); }

 private:
  struct Hash {
    std::size_t operator()(const Key& key) const noexcept { return key.hash; }
  };
  struct Shard {
    std::mutex mutex;
    std::unordered_map<Key, std::vector<std::uint64_t>, Hash> notes;
  };

  Shard& shard_of(const Key& key) noexcept { return shards_[(key.hash >> 32U) % shards_.size()]; }

  std::array<Shard, 256> shards_;
  std::atomic<std::size_t> limit_ = 0;
  std::atomic<std::size_t> bytes_ = 0;
  std::atomic<std::uint64_t> found_ = 0;
};

}  // namespace stoker::detail
