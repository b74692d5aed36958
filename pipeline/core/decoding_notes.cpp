#include "stoker/pipeline/core/decoding_notes.h"

#include <isa-l/crc64.h>

namespace stoker::detail {

DecodingNotes::Key DecodingNotes::key_of(std::span<const std::byte> file) noexcept {
  return {crc64_ecma_refl(0, reinterpret_cast<const unsigned char*>(file.data()), file.size()),
          file.size()};
}

void DecodingNotes::find(const Key& key, std::vector<std::uint64_t>& note) {
  Shard& shard = shard_of(key);
  const std::unique_lock lock(shard.mutex, std::try_to_lock);
  if (!lock.owns_lock()) return;
  const auto kept = shard.notes.find(key);
  if (kept == shard.notes.end()) return;
  note = kept->second;
  found_.fetch_add(1, std::memory_order_relaxed);
}

void DecodingNotes::keep(const Key& key, std::span<const std::uint64_t> note, std::size_t longest) {
  constexpr std::size_t overhead = 96;  // The map's node and bucket, and the heap's headers.
  Shard& shard = shard_of(key);
  const std::unique_lock lock(shard.mutex, std::try_to_lock);
  if (!lock.owns_lock()) return;
  auto kept = shard.notes.find(key);
  if (kept == shard.notes.end()) {
    const std::size_t cost = overhead + (longest * sizeof(std::uint64_t));
    if (bytes() + cost > limit_.load(std::memory_order_relaxed)) return;
    kept = shard.notes.try_emplace(key).first;
    kept->second.reserve(longest);
    bytes_.fetch_add(cost, std::memory_order_relaxed);
  }
  if (note.size() > kept->second.size()) kept->second.assign(note.begin(), note.end());
}

}  // namespace stoker::detail
