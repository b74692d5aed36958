#include "stoker/pipeline/image/cache/image_cache.h"

#include <algorithm>
#include <optional>
#include <string>

#include <fmt/format.h>

#include "stoker/pipeline/image/cache/data_stamp.h"
#include "stoker/pipeline/image/cache/folder_store.h"
#include "stoker/pipeline/image/cache/memory_store.h"
#include "stoker/pipeline/image/cache/shared_store_slot.h"
#include "stoker/pipeline/image/codecs/flattening.h"
#include "stoker/runtime/state/state.h"

namespace stoker::detail {

// One writer's way to its images. Each is valid until the next is loaded.
class ImageCache::Loader {
 public:
  Loader(const ImageCache& owner, const DataInfo& data)
      : owner_(&owner), data_(&data), reader_(data), counters_(owner.cache_.counters_.get()) {}

  image::LabelledImage load(const Record& record, const Identity& identity) {
    const std::uint64_t number = owner_->number_of(identity);
    std::optional<image::LabelledImage> image = owner_->store_->find(number, scratch_);
    if (image) {
      // A folder can hold a blank copy of a picture that is refused for being converted to that.
      if (owner_->uses_files() && may_be_blank(image->pixels)) image = decode(record, identity);
      ++counters_->hits;
      // Such a label is not in the image's file: a new class folder changes it.
      if (data_->encoding->has_label_beside()) image->label = record.label;
    } else {
      image = decode(record, identity);
      ++counters_->misses;
      owner_->store_->add(number, *image);
    }
    return *image;
  }

 private:
  static bool may_be_blank(const image::Pixels& pixels) {
    return image::detail::may_be_blank(
        image::detail::View::dense(reinterpret_cast<const std::uint8_t*>(pixels.bytes.data()),
                                   {pixels.height, pixels.width}, pixels.channels),
        {.has_alpha = true, .bits = 16});
  }

  image::LabelledImage decode(Record record, const Identity& identity) {
    if (record.unfetched > 0) owner_->fetch_(record, identity);
    if (!downscaler_) downscaler_.emplace(owner_->cap_);
    image::LabelledImage image = reader_.read(record);
    image.pixels = downscaler_->decode(image.pixels, scratch_);
    return image;
  }

  const ImageCache* owner_;
  const DataInfo* data_;
  image::detail::LabelledReader reader_;
  CacheCounters* counters_;
  Store::Scratch scratch_;
  std::optional<Downscaler> downscaler_;
};

ImageCache::ImageCache(Cache cache, std::shared_ptr<const Catalog> catalog,
                       std::shared_ptr<const image::detail::LabelledTransform> transform)
    : cache_(std::move(cache)),
      catalog_(std::move(catalog)),
      transform_(std::move(transform)),
      cap_(cap_for(transform_->recipe(), transform_->channels(catalog_->info()),
                   cache_.options().image_size)) {
  cache_.counters_->image_size = cap_.side;
  if (uses_files() && !catalog_->info().shape.empty()) {
    stamp_before_loading_ = data_stamp(*catalog_);
  }
}

std::vector<Field> ImageCache::fields(const DataInfo& data) const {
  return transform_->fields(data);
}

RowWriter ImageCache::writer(const DataInfo& data) const {
  return transform_->writer_from(
      data, std::bind_front(&Loader::load, std::make_shared<Loader>(*this, data)));
}

std::shared_ptr<Store> ImageCache::store_in_memory() const {
  SharedStoreSlot* const store_slot = cache_.store_slot_.get();
  if (store_slot == nullptr) return std::make_shared<MemoryStore>(*cache_.counters_);
  const std::scoped_lock lock(store_slot->mutex);
  if (std::string cap = describe(cap_); store_slot->catalog != catalog_ || store_slot->cap != cap) {
    store_slot->store = std::make_shared<MemoryStore>(*cache_.counters_);
    store_slot->catalog = catalog_;
    store_slot->cap = std::move(cap);
  }
  return store_slot->store;
}

void ImageCache::start() {
  if (!uses_files()) {
    store_ = store_in_memory();
    return;
  }
  const std::uint64_t stamp = data_stamp(*catalog_);
  if (const bool stamped = has_stamp(*catalog_);
      !stamped || stamp != stamp_before_loading_.value_or(stamp)) {
    cache_.counters_->report(
        stamped ? "The data changed as the run started, so this run caches in memory."
                : "Nothing would show a change of this remote data, so this run caches in memory.");
    store_ = std::make_unique<MemoryStore>(*cache_.counters_);
    return;
  }
  const std::string settings = describe(cap_);
  store_ = std::make_unique<FolderStore>(
      cache_.options().folder, stable_hash(settings, stamp),
      fmt::format("Stoker's cache of decoded images. It is safe to remove.\n{}\n{}\n",
                  catalog_->name(), settings),
      *cache_.counters_);
}

// The queues keep enough for a few batches at each stage, but never more than the cache gets. The
// store remembers its lowest limit, since a window that has drained at an epoch's end fills again.
void ImageCache::leave_room(std::size_t spare, std::size_t batch_bytes) noexcept {
  const std::size_t shared = spare + held_bytes();
  store_->limit_memory(shared - std::clamp(8 * batch_bytes, shared / 8, shared / 2));
}

// Dense when the files are of about one length, though no length is known in advance.
std::uint64_t ImageCache::number_of(const Identity& identity) const noexcept {
  return identity.record * catalog_->files().size() + identity.file;
}

}  // namespace stoker::detail
