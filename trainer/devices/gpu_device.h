#pragma once

// All computing is on the calling thread's current stream, which for clones is the default one.

#include <atomic>
#include <bit>
#include <mutex>
#include <unordered_map>

#include <ATen/ops/empty.h>
#include <c10/core/StreamGuard.h>

#include "stoker/trainer/devices/device.h"
#include "stoker/trainer/devices/gpu_streams.h"

namespace stoker::detail {

inline at::Tensor pinned_empty(at::IntArrayRef shape, at::ScalarType type) {
  return at::empty(shape, at::TensorOptions(type).pinned_memory(true));
}

// The pool calls this only when it grows or shrinks, so the lock is off the fast path.
class PinnedAllocator final : public Allocator {
 public:
  explicit PinnedAllocator(at::Device place) : place_(place) {}

  void* allocate(std::size_t size) override {
    // A pipeline thread has chosen no GPU, and would otherwise open a context on the first.
    const c10::DeviceGuard guard(place_);
    at::Tensor bytes =
        pinned_empty({static_cast<std::int64_t>(std::max<std::size_t>(size, 1))}, at::kByte);
    void* memory = bytes.data_ptr();
    const std::scoped_lock lock(mutex_);
    owners_.emplace(memory, std::move(bytes));
    overhead_ += rounding(size);
    return memory;
  }

  void deallocate(void* memory, std::size_t size) noexcept override {
    const std::scoped_lock lock(mutex_);
    owners_.erase(memory);
    overhead_ -= rounding(size);
  }

  std::size_t overhead() const noexcept override { return overhead_; }

 private:
  // libtorch pins only powers of two.
  static std::size_t rounding(std::size_t size) noexcept { return std::bit_ceil(size) - size; }

  at::Device place_;
  std::mutex mutex_;
  std::unordered_map<void*, at::Tensor> owners_;
  std::atomic<std::size_t> overhead_ = 0;
};

inline c10::Event timing_event(at::DeviceType type) {
  return {type, c10::EventFlag::BACKEND_DEFAULT};
}

class GpuCopy final : public DeviceCopy {
 public:
  /// The copies have been queued on `carrier`.
  GpuCopy(Tensors copies, c10::Stream carrier) : copies_(std::move(copies)), carrier_(carrier) {}

  Tensors claim() override {
    const c10::Stream user = current_stream(carrier_.device());
    if (carrier_ != user) {
      needed_.record(user);
      done_.block(user);
      resumed_.record(user);
      // The allocator would hand this memory to the next upload as soon as the host lets go of it,
      // which can be long before the GPU has computed on it.
      for (const auto& [name, copy] : copies_) {
        if (!copy.is_cpu()) copy.record_stream(user);
      }
    }
    return copies_;
  }

  void wait(const std::stop_token& stop) override { await_event(done_, stop); }

  double stall_seconds() const override {
    const bool known = resumed_.was_marked_for_recording() && resumed_.query();
    return known ? needed_.elapsedTime(resumed_) / 1000 : 0;
  }

 private:
  Tensors copies_;
  c10::Stream carrier_;
  c10::Event done_ = event_on(carrier_);
  c10::Event needed_ = timing_event(carrier_.device_type());
  c10::Event resumed_ = timing_event(carrier_.device_type());
};

// Events give only the time between two of them, so the host has waited for the `origin`.
class GpuMark final : public Mark {
 public:
  using Clock = std::chrono::steady_clock;

  GpuMark(const c10::Stream& stream, const GpuMark* origin)
      : event_(timing_event(stream.device_type())), origin_(origin) {
    event_.record(stream);
    if (origin == nullptr) event_.synchronize();
    made_ = Clock::now();
  }

  std::optional<Clock::time_point> time() const override {
    if (!event_.query()) return std::nullopt;
    const std::chrono::duration<double, std::milli> since(origin_->event_.elapsedTime(event_));
    return origin_->made_ + std::chrono::duration_cast<Clock::duration>(since);
  }

 private:
  c10::Event event_;
  const GpuMark* origin_;
  Clock::time_point made_;
};

class GpuDevice final : public Device {
 public:
  /// `place` is from `open_gpu`.
  explicit GpuDevice(at::Device place) : place_(place), streams_(side_streams(place)) {}

  at::Device place() const override { return place_; }
  void adopt_thread() override { backend_.setDevice(place_); }

  at::Generator make_generator() override {
    return at::globalContext()
        .getAcceleratorHooksInterface(place_.type())
        .getNewGenerator(place_.index());
  }

  std::shared_ptr<Allocator> host_allocator() override {
    return std::make_shared<PinnedAllocator>(place_);
  }

  std::unique_ptr<DeviceCopy> upload(Tensors host) override {
    // Memory allocated under this guard is memory that no queued kernel still uses.
    const c10::StreamGuard guard(streams_.uploads);
    for (auto& [name, tensor] : host) {
      tensor = at::empty(tensor.sizes(), tensor.options().device(place_))
                   .copy_(tensor, /*non_blocking=*/true);
    }
    return std::make_unique<GpuCopy>(std::move(host), streams_.uploads);
  }

  std::unique_ptr<DeviceCopy> download(Tensors tensors) override {
    const c10::DeviceGuard guard(place_);
    for (auto& [name, tensor] : tensors) {
      tensor =
          pinned_empty(tensor.sizes(), tensor.scalar_type()).copy_(tensor, /*non_blocking=*/true);
    }
    return std::make_unique<GpuCopy>(std::move(tensors), current_stream(place_));
  }

  void drain() override {
    for (const c10::Stream& stream :
         {backend_.getDefaultStream(place_), current_stream(place_), streams_.uploads}) {
      await_event(event_on(stream));
    }
  }

  std::unique_ptr<Mark> mark(DeviceOrder order) override {
    const c10::Stream stream =
        order == DeviceOrder::uploads ? streams_.uploads : current_stream(place_);
    const std::scoped_lock lock(marking_);
    if (!origin_) origin_.emplace(streams_.uploads, nullptr);
    return std::make_unique<GpuMark>(stream, &*origin_);
  }

  std::optional<c10::Stream> exchange_stream() const override { return streams_.exchange; }

 private:
  at::Device place_;
  c10::impl::VirtualGuardImpl backend_{place_.type()};
  SideStreams streams_;
  std::mutex marking_;
  std::optional<GpuMark> origin_;
};

}  // namespace stoker::detail
