#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <stop_token>
#include <utility>

#include <ATen/CPUGeneratorImpl.h>
#include <c10/core/Stream.h>

#include "stoker/runtime/buffer.h"
#include "stoker/trainer/model.h"

namespace stoker::detail {

/// A copy between the host and a device, which may still be under way.
class DeviceCopy {
 public:
  virtual ~DeviceCopy() = default;

  /// The copies. What this thread asks of the device from now on happens after they are complete,
  /// but the host may read them only after `wait`.
  virtual Tensors claim() = 0;

  /// Sleeps until the copy is over, or throws Cancelled. Until then its source must stay as it is.
  virtual void wait(const std::stop_token& stop) = 0;

  /// How long the device stood idle at `claim`. It is 0 until the device has got past that.
  virtual double stall_seconds() const { return 0; }
};

/// A device's two orders of work, which run beside each other.
enum class DeviceOrder : std::uint8_t { computing, uploads };

/// A place in one of them.
class Mark {
 public:
  virtual ~Mark() = default;
  /// When the device got there, or nothing if it has not yet.
  virtual std::optional<std::chrono::steady_clock::time_point> time() const = 0;
};

/// A device is where clones compute. The clones on one device share it, and call it from their own
/// threads.
///
/// A device does the work that threads give it in the order given. Only uploads, and what is put on
/// its `exchange_stream`, run beside that work.
class Device {
 public:
  virtual ~Device() = default;

  virtual at::Device place() const = 0;
  /// Readies the calling thread, which will use no other device's memory but to copy it.
  virtual void adopt_thread() = 0;
  virtual at::Generator make_generator() = 0;
  /// The host memory from which uploads need not block. Null if any will do.
  virtual std::shared_ptr<Allocator> host_allocator() = 0;

  virtual std::unique_ptr<DeviceCopy> upload(Tensors host) = 0;
  /// Copies what the tensors will hold once the work given so far is done.
  virtual std::unique_ptr<DeviceCopy> download(Tensors tensors) = 0;
  /// Sleeps until the clones' work and the calling thread's own are done.
  virtual void drain() = 0;
  /// Marks the end of the work given so far. A device that works synchronously returns null.
  virtual std::unique_ptr<Mark> mark(DeviceOrder /*order*/) { return nullptr; }
  /// Where gradients are summed beside the backward pass. Empty where work is done as it is given.
  virtual std::optional<c10::Stream> exchange_stream() const { return std::nullopt; }
};

/// The CPU computes on a batch where it lies, so nothing is copied or waited for.
class CpuDevice : public Device {
 public:
  at::Device place() const override { return at::kCPU; }
  void adopt_thread() override {}
  at::Generator make_generator() override { return at::make_generator<at::CPUGeneratorImpl>(); }
  std::shared_ptr<Allocator> host_allocator() override { return nullptr; }

  std::unique_ptr<DeviceCopy> upload(Tensors host) override {
    return std::make_unique<InPlace>(std::move(host));
  }
  std::unique_ptr<DeviceCopy> download(Tensors tensors) override {
    return std::make_unique<InPlace>(std::move(tensors));
  }
  void drain() override {}

 private:
  class InPlace final : public DeviceCopy {
   public:
    explicit InPlace(Tensors tensors) : tensors_(std::move(tensors)) {}
    Tensors claim() override { return tensors_; }
    void wait(const std::stop_token& /*stop*/) override {}

   private:
    Tensors tensors_;
  };
};

}  // namespace stoker::detail
