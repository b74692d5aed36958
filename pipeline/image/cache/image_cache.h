#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "stoker/pipeline/core/catalog.h"
#include "stoker/pipeline/dataset/cache.h"
#include "stoker/pipeline/dataset/caching_transform.h"
#include "stoker/pipeline/image/cache/downscaler.h"
#include "stoker/pipeline/image/cache/store.h"
#include "stoker/pipeline/image/detail/labelled.h"

namespace stoker::detail {

/// One pipeline's cache: a labelled transform whose images come from a store where they can.
///
/// A miss is decoded and capped just as what the store holds was, and the recipe sees only that. So
/// what is in the store, which depends on timing, cannot reach the batches.
class ImageCache final : public CachingTransform {
 public:
  ImageCache(Cache cache, std::shared_ptr<const Catalog> catalog,
             std::shared_ptr<const image::detail::LabelledTransform> transform);

  std::vector<Field> fields(const DataInfo& data) const override;
  RowWriter writer(const DataInfo& data) const override;

  bool uses_files() const noexcept override { return !cache_.options().folder.empty(); }
  void fall_back_on(Fetch fetch) override { fetch_ = std::move(fetch); }
  void start() override;
  bool expects(const Identity& identity) const override {
    return store_->expect(number_of(identity));
  }
  std::size_t held_bytes() const noexcept override { return store_->held_bytes(); }
  void leave_room(std::size_t spare, std::size_t batch_bytes) noexcept override;

 private:
  class Loader;

  std::shared_ptr<Store> store_in_memory() const;
  std::uint64_t number_of(const Identity& identity) const noexcept;

  Cache cache_;
  std::shared_ptr<const Catalog> catalog_;
  std::shared_ptr<const image::detail::LabelledTransform> transform_;
  Cap cap_;
  // Arrays of pixels are loaded before `start`, whose stamp could thus be that of newer data.
  std::optional<std::uint64_t> stamp_before_loading_;
  Fetch fetch_;
  std::shared_ptr<Store> store_;
};

}  // namespace stoker::detail
