#include "stoker/pipeline/image/cache/folder_store.h"

#include <algorithm>
#include <bit>
#include <system_error>

#include <fmt/format.h>
#include <isa-l/crc.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/statvfs.h>

#include "stoker/pipeline/io/atomic_file.h"
#include "stoker/runtime/error.h"
#include "stoker/runtime/messages/units.h"

namespace stoker::detail {
namespace {

namespace fs = std::filesystem;

static_assert(std::endian::native == std::endian::little);

constexpr std::uint64_t format_version = 1;

std::string reason() {
  return std::generic_category().message(errno);
}

std::uint32_t crc32c(std::span<const std::byte> bytes, std::uint32_t before = 0) {
  // ISA-L only reads the bytes, whatever its signature says.
  auto* data = reinterpret_cast<unsigned char*>(const_cast<std::byte*>(bytes.data()));
  return ~crc32_iscsi(data, static_cast<int>(bytes.size()), ~before);
}

}  // namespace

// As it is stored. One that was never written reads as zeros.
struct FolderStore::Slot {
  std::size_t size() const noexcept { return std::size_t{height} * width * channels; }
  bool operator==(const Slot&) const = default;

  std::uint64_t offset = 0;
  std::int64_t label = 0;
  std::uint16_t part = 0;
  std::uint16_t height = 0;
  std::uint16_t width = 0;
  std::uint16_t channels = 0;
  std::uint32_t pixels_crc = 0;
  std::uint32_t crc = 0;
};

FolderStore::FolderStore(const fs::path& root, std::uint64_t key, const std::string& about,
                         CacheCounters& counters)
    : folder_(fs::absolute(root) / fmt::format("v{}-{:016x}", format_version, key)),
      key_(key),
      counters_(&counters) {
  static_assert(sizeof(Slot) == 32);
  for (std::atomic<int>& reader : readers_) reader = -1;
  // To write past this limit would bring a signal that ends the process.
  if (rlimit limit{}; getrlimit(RLIMIT_FSIZE, &limit) == 0) longest_file_ = limit.rlim_cur;

  std::error_code error;
  fs::create_directories(folder_, error);
  index_ = Descriptor(folder_ / "index", O_RDWR | O_CREAT);
  if (!index_.is_open()) {
    stop_storing(error ? error.message() : reason());
    index_ = Descriptor(folder_ / "index", O_RDONLY);
  }
  for (std::size_t part = 0; fs::is_regular_file(part_path(part), error); ++part) {
    if (const auto size = fs::file_size(part_path(part), error); !error) counters_->bytes += size;
  }
  try {
    if (storing_ && about.size() <= longest_file_ && !fs::exists(folder_ / "about.txt", error)) {
      write_atomically(folder_ / "about.txt", about);
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the first image meets the same cause.
  }
}

FolderStore::~FolderStore() {
  for (const std::atomic<int>& reader : readers_) {
    if (reader >= 0) close(reader);
  }
}

// It also covers what the slot is for, so that none passes in another place or another folder.
std::uint32_t FolderStore::crc_of(const Slot& slot, std::uint64_t number) const {
  const std::array purpose{format_version, key_, number};
  return crc32c(std::as_bytes(std::span(&slot, 1)).first(sizeof(Slot) - sizeof(slot.crc)),
                crc32c(std::as_bytes(std::span(purpose))));
}

std::optional<FolderStore::Slot> FolderStore::read_slot(std::uint64_t number, bool& damaged) const {
  Slot slot;
  const auto bytes = std::as_writable_bytes(std::span(&slot, 1));
  if (!transfer_all(pread, index_.number(), number * sizeof(Slot), bytes) || slot == Slot()) {
    return std::nullopt;
  }
  damaged = slot.crc != crc_of(slot, number) || slot.size() > INT32_MAX;
  return damaged ? std::nullopt : std::optional(slot);
}

fs::path FolderStore::part_path(std::size_t part) const {
  return folder_ / fmt::format("pixels-{}", part);
}

int FolderStore::reader_of(std::size_t part, Descriptor& for_now) const {
  // The name may be gone by now, or be another file's.
  if (part == own_part_number_) return own_part_.number();
  const bool kept = part < readers_.size();
  if (kept && readers_[part] >= 0) return readers_[part];
  for_now = Descriptor(part_path(part), O_RDONLY);
  int none = -1;
  return kept && readers_[part].compare_exchange_strong(none, for_now.number()) ? for_now.release()
                                                                                : for_now.number();
}

bool FolderStore::expect(std::uint64_t number) const {
  bool damaged = false;
  const std::optional<Slot> slot = read_slot(number, damaged);
  if (!slot) return false;
  Descriptor for_now;
  posix_fadvise(reader_of(slot->part, for_now), static_cast<off_t>(slot->offset),
                static_cast<off_t>(slot->size()), POSIX_FADV_WILLNEED);
  return true;
}

std::optional<image::LabelledImage> FolderStore::find(std::uint64_t number,
                                                      Scratch& scratch) const {
  bool damaged = false;
  if (const std::optional<Slot> slot = read_slot(number, damaged)) {
    const std::span pixels(scratch.room_for(static_cast<std::ptrdiff_t>(slot->size())),
                           slot->size());
    Descriptor for_now;
    damaged = !transfer_all(pread, reader_of(slot->part, for_now), slot->offset, pixels) ||
              crc32c(pixels) != slot->pixels_crc;
    if (!damaged) return {{{pixels, slot->height, slot->width, slot->channels}, slot->label}};
  }
  if (damaged) ++counters_->damaged;
  return std::nullopt;
}

void FolderStore::add(std::uint64_t number, const image::LabelledImage& image) {
  const image::Pixels& pixels = image.pixels;
  if (!storing_ || std::max(pixels.height, pixels.width) > UINT16_MAX) return;
  std::call_once(claimed_, [this] { claim_part(); });
  if (!storing_) return;

  Slot slot{.offset = own_part_end_.fetch_add(pixels.bytes.size()),
            .label = image.label,
            .part = static_cast<std::uint16_t>(own_part_number_),
            .height = static_cast<std::uint16_t>(pixels.height),
            .width = static_cast<std::uint16_t>(pixels.width),
            .channels = static_cast<std::uint16_t>(pixels.channels),
            .pixels_crc = crc32c(pixels.bytes)};
  slot.crc = crc_of(slot, number);
  const std::uint64_t place = number * sizeof(Slot);
  if (!may_grow_to(std::max(slot.offset + slot.size(), place + sizeof(Slot)), slot.size())) return;
  if (!transfer_all(pwrite, own_part_.number(), slot.offset, pixels.bytes) ||
      !transfer_all(pwrite, index_.number(), place, std::as_bytes(std::span(&slot, 1)))) {
    stop_storing(reason());
    return;
  }
  ++counters_->stored;
  counters_->bytes += slot.size();
}

// Takes the first part that no living process is adding to, so that there are only as many as there
// have been writers at once. Where the file system has no locks, only a new part is safe.
void FolderStore::claim_part() {
  for (std::size_t part = 0; part <= UINT16_MAX; ++part) {
    Descriptor file(part_path(part), O_RDWR | O_CREAT | O_EXCL);
    const bool is_new = file.is_open();
    if (!is_new && errno != EEXIST) break;
    if (!is_new) file = Descriptor(part_path(part), O_RDWR);
    if (!file.is_open()) continue;
    if (flock(file.number(), LOCK_EX | LOCK_NB) != 0 && (errno == EWOULDBLOCK || !is_new)) continue;
    const off_t end = lseek(file.number(), 0, SEEK_END);
    if (end < 0) continue;
    own_part_ = std::move(file);
    own_part_number_ = part;
    own_part_end_ = static_cast<std::uint64_t>(end);
    return;
  }
  stop_storing(reason());
}

// A cache that took the disk's last byte would make the run's checkpoints fail. A small one may go
// nearer to that than a large one.
bool FolderStore::may_grow_to(std::uint64_t end, std::size_t size) {
  constexpr std::uint64_t most_left_free = std::uint64_t{4} << 30U;
  struct statvfs disk{};
  if (end > longest_file_) {
    stop_storing("its files have reached the limit on their size (ulimit -f)");
  } else if (fstatvfs(own_part_.number(), &disk) == 0 && disk.f_blocks > 0) {
    const std::uint64_t left_free = std::min(counters_->bytes.load(), most_left_free);
    if (disk.f_bavail * disk.f_frsize < left_free + size) {
      stop_storing("the disk is down to the " + format_bytes(left_free) + " that it leaves free");
    }
  }
  return storing_;
}

void FolderStore::stop_storing(const std::string& reason) {
  storing_ = false;
  counters_->report(
      fmt::format("The cache cannot add to {}: {}. What it lacks is decoded in each epoch.",
                  folder_.string(), reason));
}

}  // namespace stoker::detail
