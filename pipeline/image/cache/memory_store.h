#pragma once

#include <array>
#include <atomic>
#include <mutex>
#include <span>
#include <vector>

#include "stoker/pipeline/image/cache/counters.h"
#include "stoker/pipeline/image/cache/store.h"
#include "stoker/runtime/buffer.h"

namespace stoker::detail {

/// Images in slabs of memory, each behind a header that is also a node of a hash trie. The trie
/// needs no size in advance, and no memory beside the slabs.
///
/// Invariant: an entry is complete before a link to it is set, and a link is set only once. So
/// readers take no lock. Writers take one only to get their memory.
class MemoryStore final : public Store {
 public:
  /// The counters must outlive it.
  explicit MemoryStore(CacheCounters& counters) : counters_(&counters) {}

  bool expect(std::uint64_t number) const override { return entry_of(number) != nullptr; }
  std::optional<image::LabelledImage> find(std::uint64_t number, Scratch& scratch) const override;
  void add(std::uint64_t number, const image::LabelledImage& image) override;

  std::size_t held_bytes() const noexcept override { return held_; }
  void limit_memory(std::size_t bytes) noexcept override;

 private:
  struct Entry;
  using StageQueue = std::atomic<Entry*>;
  static constexpr std::size_t fan_out = 8;

  const Entry* entry_of(std::uint64_t number) const noexcept;
  std::byte* allocate(std::size_t size);
  std::byte* allocate_slab(std::size_t size);

  CacheCounters* counters_;
  std::array<StageQueue, 512> roots_{};
  std::atomic<std::size_t> limit_ = SIZE_MAX;
  std::atomic<std::size_t> held_ = 0;

  std::mutex allocating_;
  BufferPool huge_pages_{{.max_idle_bytes = 0}};
  std::vector<Buffer> slabs_;
  std::span<std::byte> unused_;
  bool reported_full_ = false;
};

}  // namespace stoker::detail
