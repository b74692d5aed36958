#pragma once

// Streams and events, through libtorch's device-neutral types alone. So this builds with no CUDA
// toolkit, and the tests' simulated accelerator runs the same code as CUDA does.

#include <algorithm>
#include <chrono>
#include <mutex>
#include <stop_token>
#include <thread>
#include <unordered_map>

#include <ATen/Context.h>
#include <ATen/DeviceAccelerator.h>
#include <c10/core/DeviceGuard.h>
#include <c10/core/Event.h>
#include <c10/core/impl/VirtualGuardImpl.h>

#include "stoker/runtime/error.h"

namespace stoker::detail {

/// CUDA, unless the process has registered another accelerator with libtorch.
inline at::DeviceType gpu_type() {
  return c10::is_privateuse1_backend_registered() ? at::kPrivateUse1 : at::kCUDA;
}

/// Also starts libtorch's allocator for the device, which streams and events do not do.
inline at::Device open_gpu(int gpu) {
  at::globalContext().lazyInitDevice(gpu_type());
  return {gpu_type(), static_cast<at::DeviceIndex>(gpu)};
}

/// The calling thread's.
inline c10::Stream current_stream(at::Device place) {
  return c10::impl::VirtualGuardImpl(place.type()).getStream(place);
}

struct SideStreams {
  c10::Stream uploads;
  c10::Stream exchange;
};

/// They are the same for the life of the process. libtorch reuses freed memory only on the stream
/// that allocated it, so every further stream would strand the batches that it had carried.
inline SideStreams side_streams(at::Device place) {
  static std::mutex mutex;
  static std::unordered_map<at::Device, SideStreams> streams;
  const std::scoped_lock lock(mutex);
  if (!streams.contains(place)) {
    const c10::impl::VirtualGuardImpl backend(place.type());
    streams.emplace(place,
                    SideStreams{backend.getStreamFromGlobalPool(place),
                                backend.getStreamFromGlobalPool(place, /*isHighPriority=*/true)});
  }
  return streams.at(place);
}

/// An event after the work that `stream` has been given so far.
inline c10::Event event_on(const c10::Stream& stream) {
  c10::Event event(stream.device_type());
  event.record(stream);
  return event;
}

/// What `later` is given from now on runs after what `earlier` has been given so far.
inline void follow(const c10::Stream& later, const c10::Stream& earlier) {
  event_on(earlier).block(later);
}

/// libtorch's own wait keeps a core busy, and cannot be cancelled. This one sleeps between looks,
/// for a thirtieth of the time that it has waited.
inline void await_event(const c10::Event& event, const std::stop_token& stop = {}) {
  using Clock = std::chrono::steady_clock;
  // A thread that has chosen no GPU would open a context on the first.
  const c10::DeviceGuard guard(at::Device(event.device_type(), event.device_index()));
  for (const Clock::time_point began = Clock::now(); !event.query();) {
    if (stop.stop_requested()) throw Cancelled("the wait for the GPU was cancelled");
    std::this_thread::sleep_for(std::clamp<Clock::duration>(
        (Clock::now() - began) / 30, std::chrono::microseconds(10), std::chrono::milliseconds(1)));
  }
}

}  // namespace stoker::detail
