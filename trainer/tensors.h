#pragma once

// Batches as libtorch's tensors. This header is all there is to it: link stoker::pipeline and your
// own libtorch.

#include <chrono>
#include <exception>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <utility>

#include "stoker/pipeline/core/batch.h"
#include "stoker/runtime/flow.h"
#include "stoker/runtime/stages/next_iterator.h"
#include "stoker/trainer/devices/feed.h"
#include "stoker/trainer/devices/gpu_device.h"

namespace stoker {

/// Each field as a tensor on the batch's own memory, which it keeps alive.
inline Tensors as_tensors(const Batch& batch) {
  return detail::views_of(batch);
}

/// A running pipeline whose batches arrive as tensors on a device. One thread takes them.
///
///     auto flow = read("photos").shuffle().map(image::imagenet_train()).batch(64);
///     for (Tensors& batch : TensorStream(std::move(flow), device))
///       step(batch["image"], batch["label"]);
///
/// Nothing is copied on the host. For a GPU the pipeline writes into pinned memory, and the next
/// batch crosses on a stream of its own while the current stream works on this one. libtorch rounds
/// pinned blocks up to powers of two, and the memory budget counts that.
class TensorStream {
 public:
  /// Starts the pipeline. Throws ConfigError for a device that is neither the CPU nor CUDA's.
  explicit TensorStream(Flow<Batch> batches, at::Device device = at::kCPU, RunOptions run = {})
      : TensorStream(std::move(batches), open(device), std::move(run)) {}

  /// Stoker's own, and no part of the interface.
  TensorStream(Flow<Batch> batches, std::shared_ptr<detail::Device> device, RunOptions run)
      : device_(std::move(device)), stream_(start(std::move(batches), run)) {
    if (device_) feed_.emplace(*device_);
  }

  TensorStream(TensorStream&&) = default;
  TensorStream& operator=(TensorStream&& other) noexcept {
    std::swap(device_, other.device_);
    std::swap(feed_, other.feed_);
    std::swap(stream_, other.stream_);
    std::swap(ahead_, other.ahead_);
    std::swap(error_ahead_, other.error_ahead_);
    std::swap(cancelled_, other.cancelled_);
    return *this;
  }
  ~TensorStream() = default;

  /// Does as `Stream::next`. The tensors stay valid for as long as you keep them. If the device
  /// fails, as when it is out of memory, the next call tries the same batch again.
  std::optional<Tensors> next() {
    if (cancelled_.stop_requested()) throw Cancelled("the pipeline was cancelled");
    if (error_ahead_) std::rethrow_exception(std::exchange(error_ahead_, nullptr));
    if (!ahead_) ahead_ = stream_.next();
    if (!ahead_) return std::nullopt;
    Tensors tensors = device_ ? feed_->take(*ahead_) : as_tensors(*ahead_);
    ahead_.reset();
    if (device_) look_ahead();
    return tensors;
  }

  /// Returns the position after the last batch that `next` returned, as `Stream::save` does.
  std::string save() const { return stream_.save(ahead_ ? 1 : 0); }
  /// Any thread may call these two.
  Statistics statistics() const { return stream_.statistics(); }
  void cancel() {
    cancelled_.request_stop();
    stream_.cancel();
  }

  detail::NextIterator<TensorStream, Tensors> begin() { return {*this}; }
  static std::default_sentinel_t end() noexcept { return {}; }

 private:
  static std::shared_ptr<detail::Device> open(at::Device device) {
    if (device.is_cpu()) return nullptr;
    if (device.type() != detail::gpu_type()) {
      throw ConfigError("a TensorStream serves the CPU and CUDA, but not " + device.str() +
                        ". Take the batches on the CPU, and move them with `to`.");
    }
    if (!at::globalContext().getAcceleratorHooksInterface(device.type()).isAvailable()) {
      throw ConfigError("there is no GPU that this libtorch can use");
    }
    if (!device.has_index()) device = c10::impl::VirtualGuardImpl(device.type()).getDevice();
    return std::make_shared<detail::GpuDevice>(detail::open_gpu(device.index()));
  }

  Stream<Batch> start(Flow<Batch> batches, RunOptions& run) const {
    if (device_ && !run.allocator) run.allocator = device_->host_allocator();
    return std::move(batches).start(run);
  }

  void look_ahead() {
    try {
      ahead_ = stream_.next_for(std::chrono::seconds(0)).value;
      if (ahead_) feed_->stage(*ahead_);
    } catch (...) {
      if (!ahead_) error_ahead_ = std::current_exception();  // A copy is tried again instead.
    }
  }

  std::shared_ptr<detail::Device> device_;  // It is null for the CPU.
  std::optional<detail::Feed> feed_;
  Stream<Batch> stream_;
  std::optional<Batch> ahead_;  // Taken from the stream, but not yet given.
  std::exception_ptr error_ahead_;
  std::stop_source cancelled_;
};

}  // namespace stoker
