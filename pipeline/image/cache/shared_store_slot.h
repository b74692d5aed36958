#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "stoker/pipeline/core/catalog.h"
#include "stoker/pipeline/image/cache/store.h"

namespace stoker::detail {

/// Where a store in memory waits for the next pipeline, with what its images were made from.
struct SharedStoreSlot {
  std::mutex mutex;
  std::shared_ptr<const Catalog> catalog;
  std::string cap;
  std::shared_ptr<Store> store;
};

}  // namespace stoker::detail
