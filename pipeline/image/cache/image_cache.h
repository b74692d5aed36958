#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "stoker/pipeline/core/catalog.h"
#include "stoker/pipeline/dataset/cache/cache.h"
#include "stoker/pipeline/dataset/cache/store.h"
#include "stoker/pipeline/image/cache/downscaler.h"
#include "stoker/pipeline/image/detail/labelled.h"

namespace stoker::detail {

/// One pipeline's cache: a labelled transform whose images come from a store where they can.
///
/// A miss is decoded and capped just as what the store holds was, and the recipe sees only that. So
/// what is in the store, which depends on timing, cannot reach the batches.
class ImageCache final : public Transform {
 public:
  using Fetch = std::function<void(Record&, const Identity&)>;

  ImageCache(Cache cache, std::shared_ptr<const Catalog> catalog,
             std::shared_ptr<const image::detail::LabelledTransform> transform);

  std::vector<Field> fields(const DataInfo& data) const override;
  RowWriter writer(const DataInfo& data) const override;

  /// Whether its writers may wait for a disk.
  bool uses_files() const noexcept { return !cache_.options().folder.empty(); }
  /// How to read a record that was left unfetched, should its image turn out to be damaged.
  void fall_back_on(Fetch fetch) { fetch_ = std::move(fetch); }

  /// Opens the store. It precedes the calls below, the writers, and any reading of records.
  void start();
  /// Whether the record's bytes can stay in their file. Any thread may ask.
  bool expects(const Identity& identity) const { return store_->expect(number_of(identity)); }

  std::size_t held_bytes() const noexcept { return store_->held_bytes(); }
  /// `spare` is what all that is held, this cache too, leaves of the budget for the queues.
  void leave_room(std::size_t spare, std::size_t batch_bytes) noexcept;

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
