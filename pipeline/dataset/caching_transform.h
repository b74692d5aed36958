#pragma once

#include <cstddef>
#include <functional>

#include "stoker/pipeline/transform.h"

namespace stoker::detail {

/// A transform that keeps some of its work from one epoch to the next, for one pipeline.
class CachingTransform : public Transform {
 public:
  using Fetch = std::function<void(Record&, const Identity&)>;

  /// Whether its writers may wait for a disk.
  virtual bool uses_files() const noexcept = 0;
  /// Tells it how to read a record that was left unfetched, should its copy be damaged.
  virtual void fall_back_on(Fetch fetch) = 0;

  /// Opens the store. It precedes the calls below, the writers, and any reading of records.
  virtual void start() = 0;
  /// Whether the record's bytes can stay in their file. Any thread may ask.
  virtual bool expects(const Identity& identity) const = 0;

  virtual std::size_t held_bytes() const noexcept = 0;
  /// `spare` is what all that is held, this cache too, leaves of the budget for the queues.
  virtual void leave_room(std::size_t spare, std::size_t batch_bytes) noexcept = 0;
};

}  // namespace stoker::detail
