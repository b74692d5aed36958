#pragma once

// A simulated accelerator on libtorch's PrivateUse1 key, with the CPU's kernels behind it. Loading
// the library installs it, unless CUDA has a GPU.
//
// It is as late as a card may be: a stream does its work only when the host waits for that work.
// The host cannot touch its memory. Where a card would only sometimes go wrong, because two streams
// use the same memory in no certain order, it always throws.

#include <cstddef>

#include "stoker/trainer/distributed/nccl.h"

namespace stoker::simulator {

inline constexpr int device_count = 3;

bool is_installed();

/// What the host has asked for since the last `take_counts`.
struct Counts {
  /// The times that a thread needed work which was not done yet.
  std::size_t waits = 0;
  /// Those of them that keep a core busy on CUDA.
  std::size_t spinning_waits = 0;
  std::size_t bytes_to_device = 0;
  std::size_t bytes_to_host = 0;
  std::size_t bytes_between_devices = 0;
  /// Of the copies to and from the host, those whose memory there is not pinned.
  std::size_t pageable_bytes = 0;
  /// Memory that the devices' allocators have had to add to what they held.
  std::size_t bytes_reserved = 0;
  std::size_t nccl_sums = 0;
  /// Communicators that were aborted with a sum still on their stream.
  std::size_t nccl_sums_cut_off = 0;
};

Counts take_counts();

struct Faults {
  /// Streams do not wait for events, as if the program had not told them to.
  bool ignores_stream_waits = false;
  /// Likewise for `record_stream`.
  bool ignores_record_stream = false;
  /// NCCL's sums never end.
  bool link_is_down = false;
  /// NCCL says so when it is asked.
  bool link_reports_it = false;
};

void set_faults(const Faults& faults);

/// Does all the work that the streams have been given.
void finish_all();

/// NCCL for workers that are threads of this process.
detail::Nccl nccl();

}  // namespace stoker::simulator
