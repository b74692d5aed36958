#pragma once

#include <cstddef>
#include <memory>
#include <stop_token>
#include <vector>

#include "stoker/trainer/distributed/reducer.h"

namespace stoker::detail {

/// Sums the buckets of a gradient over this worker's devices and then over the workers, and gives
/// every device the result. On GPUs all of that runs on their exchange streams, beside the backward
/// pass. One thread calls it at a time.
///
/// A bucket has 4M, times the number of clones on GPUs, since each costs a copy for every device.
/// Within a process the sum goes by peer copies, which the simulator can check. Several NCCL
/// communicators in one process can deadlock with an allocation or a free.
class Exchange {
 public:
  /// The devices must outlive it. All workers call it.
  Exchange(const std::vector<Device*>& devices, const Workers& workers);
  Exchange(const Exchange&) = delete;
  Exchange& operator=(const Exchange&) = delete;
  ~Exchange();

  /// Begins to sum a bucket in place, as it will be once the devices have done their work so far.
  /// `parts` has each device's copy of it.
  void start(const std::vector<at::Tensor>& parts);
  /// What the devices are given from now on sees the sums of all the buckets.
  void finish(const std::stop_token& stop);

  /// Null for a worker that is alone.
  Reducer* reducer() const { return reducer_.get(); }

 private:
  std::vector<c10::Stream> streams_;
  std::unique_ptr<Reducer> reducer_;
  std::size_t started_ = 0;  // It counts within the present step.
};

}  // namespace stoker::detail
