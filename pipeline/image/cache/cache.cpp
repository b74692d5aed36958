#include "stoker/pipeline/dataset/cache.h"

#include <utility>

#include "stoker/pipeline/image/cache/counters.h"
#include "stoker/pipeline/image/cache/shared_store_slot.h"
#include "stoker/runtime/error.h"

namespace stoker {

Cache::Cache(CacheOptions options)
    : options_(std::move(options)), counters_(std::make_shared<detail::CacheCounters>()) {
  if (options_.image_size < 0) throw ConfigError("cache_image_size cannot be negative");
  if (options_.outlives_pipeline) store_slot_ = std::make_shared<detail::SharedStoreSlot>();
}

CacheStatistics Cache::statistics() const {
  return counters_->statistics();
}

}  // namespace stoker
