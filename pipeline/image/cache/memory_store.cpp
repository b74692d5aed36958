#include "stoker/pipeline/image/cache/memory_store.h"

#include <algorithm>
#include <bit>
#include <new>
#include <utility>

#include "stoker/runtime/messages/units.h"
#include "stoker/runtime/random.h"

namespace stoker::detail {
namespace {

constexpr std::size_t smallest_slab = 4096;
constexpr std::size_t largest_slab = std::size_t{32} << 20U;

}  // namespace

// The pixels follow it.
struct alignas(16) MemoryStore::Entry {
  std::array<StageQueue, fan_out> children{};
  std::uint64_t number = 0;
  image::LabelledImage image;
};

const MemoryStore::Entry* MemoryStore::entry_of(std::uint64_t number) const noexcept {
  std::uint64_t path = scatter(number);
  const Entry* entry = roots_[path % roots_.size()].load(std::memory_order_acquire);
  for (path /= roots_.size(); entry != nullptr && entry->number != number; path /= fan_out) {
    entry = entry->children[path % fan_out].load(std::memory_order_acquire);
  }
  return entry;
}

std::optional<image::LabelledImage> MemoryStore::find(std::uint64_t number,
                                                      Scratch& /*scratch*/) const {
  const Entry* entry = entry_of(number);
  return entry != nullptr ? std::optional(entry->image) : std::nullopt;
}

void MemoryStore::add(std::uint64_t number, const image::LabelledImage& image) {
  if (expect(number)) return;  // Two epochs can be under way at once.
  const std::span<const std::byte> pixels = image.pixels.bytes;
  constexpr std::size_t unit = alignof(Entry);
  std::byte* const memory = allocate(sizeof(Entry) + (pixels.size() + unit - 1) / unit * unit);
  if (memory == nullptr) return;
  auto* const entry = new (memory) Entry{.number = number, .image = image};
  std::ranges::copy(pixels, memory + sizeof(Entry));
  entry->image.pixels.bytes = {memory + sizeof(Entry), pixels.size()};

  std::uint64_t path = scatter(number);
  StageQueue* link = &roots_[path % roots_.size()];
  for (path /= roots_.size();; path /= fan_out) {
    Entry* there = nullptr;
    if (link->compare_exchange_strong(there, entry)) break;
    if (there->number == number) return;
    link = &there->children[path % fan_out];
  }
  ++counters_->stored;
}

void MemoryStore::limit_memory(std::size_t bytes) noexcept {
  for (std::size_t known = limit_; bytes < known && !limit_.compare_exchange_weak(known, bytes);) {
  }
}

// Slabs grow with the store, so that neither a small data set nor a small budget is wasted on one.
std::byte* MemoryStore::allocate(std::size_t size) {
  const std::scoped_lock lock(allocating_);
  if (size > unused_.size()) {
    const std::size_t slab = std::bit_floor(
        std::clamp<std::size_t>(std::min(held_ / 2, limit_ / 32), smallest_slab, largest_slab));
    if (size > slab / 4) return allocate_slab(size);
    std::byte* const memory = allocate_slab(slab);
    if (memory == nullptr) return nullptr;
    unused_ = {memory, slab};
  }
  return std::exchange(unused_, unused_.subspan(size)).data();
}

std::byte* MemoryStore::allocate_slab(std::size_t size) {
  if (held_ + size > limit_) {
    if (!std::exchange(reported_full_, true)) {
      counters_->report(
          "The cache is full at " + format_bytes(held_) +
          ", so the other images are decoded in each epoch. Raise memory_budget, lower "
          "cache_image_size, or cache in a folder.");
    }
    return nullptr;
  }
  try {
    // A pool would round any other size up.
    slabs_.push_back(std::has_single_bit(size) ? huge_pages_.acquire(size) : Buffer(size));
  } catch (const std::bad_alloc&) {
    limit_ = 0;
    return nullptr;
  }
  counters_->bytes = held_ += size;
  return slabs_.back().data();
}

}  // namespace stoker::detail
