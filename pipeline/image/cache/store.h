#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "stoker/pipeline/image/detail/scratch.h"
#include "stoker/pipeline/image/labelled.h"

namespace stoker::detail {

/// Where a cache keeps decoded images, by their record's number. Nothing is ever evicted: each
/// epoch needs every record once, so making room for one would only turn a later hit into a miss.
///
/// Any number of threads may call it. A store that fails says so in its counters, and does not
/// throw.
class Store {
 public:
  using Scratch = image::detail::Scratch<std::byte>;

  virtual ~Store() = default;

  /// Whether `find` is likely to succeed. If so, the image is got ready for it.
  virtual bool expect(std::uint64_t number) const = 0;
  /// The pixels lie in `scratch`, or in memory that lasts as long as the store.
  virtual std::optional<image::LabelledImage> find(std::uint64_t number,
                                                   Scratch& scratch) const = 0;
  /// Keeps a copy, if there is room.
  virtual void add(std::uint64_t number, const image::LabelledImage& image) = 0;

  /// What it takes of the memory budget.
  virtual std::size_t held_bytes() const noexcept { return 0; }
  /// It will not grow beyond the lowest limit that it is given.
  virtual void limit_memory(std::size_t /*bytes*/) noexcept {}
};

}  // namespace stoker::detail
