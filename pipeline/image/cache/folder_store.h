#pragma once

#include <array>
#include <atomic>
#include <filesystem>
#include <mutex>
#include <string>

#include "stoker/pipeline/image/cache/counters.h"
#include "stoker/pipeline/image/cache/store.h"
#include "stoker/pipeline/io/descriptor.h"

namespace stoker::detail {

/// Images in files that any number of processes read and add to at once. The index is read as it is
/// needed, so it takes no memory and no time at the start, and what one process adds the others
/// find at once.
///
/// Invariant: nothing is believed that has not just passed its CRC. Locks and the order of writes
/// only save work, so no crash and no other process can make a wrong image come out.
///
/// Version 1 of the format, of which tests/data/cache-v1 is an example, is a sub-folder `v1-KEY`,
/// with the key as 16 hexadecimal digits. `pixels-0`, `pixels-1` and so on hold images back to
/// back, as uint8 in HWC order. A writer appends to the first of them on which it gets `flock`.
/// `index` has a slot of 32 bytes for each record, whose number is `record * files + file`. A slot
/// of zeros is empty, and numbers are little-endian. An image with a side above 65,535 is not
/// stored.
///
///     8 bytes  The image's offset in its file
///     8        Its label, signed
///     2        That file's number
///     2, 2, 2  The height, width and channels
///     4        The CRC-32C of the pixels
///     4        The CRC-32C of the version, the key and the slot's number, as 8 bytes each,
///              and then of the 28 bytes above
class FolderStore final : public Store {
 public:
  /// Uses the sub-folder of `root` for `key`, which stands for all that the images depend on.
  /// `about` is left there for people to read. The counters must outlive the store.
  FolderStore(const std::filesystem::path& root, std::uint64_t key, const std::string& about,
              CacheCounters& counters);
  ~FolderStore() override;

  bool expect(std::uint64_t number) const override;
  std::optional<image::LabelledImage> find(std::uint64_t number, Scratch& scratch) const override;
  void add(std::uint64_t number, const image::LabelledImage& image) override;

 private:
  struct Slot;

  std::uint32_t crc_of(const Slot& slot, std::uint64_t number) const;
  std::optional<Slot> read_slot(std::uint64_t number, bool& damaged) const;
  std::filesystem::path part_path(std::size_t part) const;
  int reader_of(std::size_t part, Descriptor& for_now) const;
  void claim_part();
  bool may_grow_to(std::uint64_t end, std::size_t size);
  void stop_storing(const std::string& reason);

  std::filesystem::path folder_;
  std::uint64_t key_;
  CacheCounters* counters_;
  Descriptor index_;
  // The first parts stay open, each from its first read on. The process needs descriptors for its
  // data too, so the others are opened for each read.
  mutable std::array<std::atomic<int>, 64> readers_;

  std::atomic<bool> storing_ = true;
  std::uint64_t longest_file_ = UINT64_MAX;
  std::once_flag claimed_;
  Descriptor own_part_;
  std::atomic<std::size_t> own_part_number_ = SIZE_MAX;  // Set once `own_part_` is.
  std::atomic<std::uint64_t> own_part_end_ = 0;
};

}  // namespace stoker::detail
