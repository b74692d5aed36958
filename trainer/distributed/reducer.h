#pragma once

#include <functional>
#include <memory>
#include <stop_token>
#include <string_view>

#include "stoker/trainer/devices/device.h"
#include "stoker/trainer/workers.h"

namespace stoker::detail {

/// Sums parts of a gradient over the workers. One thread calls it at a time, and calls `start` and
/// `finish` with the device's exchange stream as its current one.
class Reducer {
 public:
  virtual ~Reducer() = default;

  virtual std::string_view name() const = 0;
  /// Begins to sum `part` in place. It calls `then`, here or in `finish`, once the work that the
  /// stream is given will see the sum.
  virtual void start(const at::Tensor& part, std::function<void()> then) = 0;
  /// Follows a step's last `start`.
  virtual void finish(const std::stop_token& stop) = 0;

  /// Tells it that every worker has called `finish`, so that the sums can no longer be held up by
  /// a worker's host.
  virtual void note_all_finished() {}
  /// Throws Error if a sum has failed. Whatever the device has computed since is then wrong.
  virtual void check() const {}
};

/// On NCCL if every worker can use it, and else through the host's memory. All workers call it.
/// Null for a worker that is alone. The device must outlive it.
std::unique_ptr<Reducer> make_reducer(const Workers& workers, Device& device);

/// Null, on all workers alike, if one has no GPU or no NCCL, or two share a GPU.
std::unique_ptr<Reducer> make_nccl_reducer(const Workers& workers, const Device& device);

}  // namespace stoker::detail
