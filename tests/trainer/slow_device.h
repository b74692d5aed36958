#pragma once

#include <chrono>
#include <memory>
#include <thread>
#include <utility>

#include "stoker/trainer/devices/device.h"

namespace stoker::testing {

/// A CPU behind a slow bus, for one clone. Uploads run beside the clone, one after another.
class SlowDevice final : public detail::CpuDevice {
 public:
  explicit SlowDevice(std::chrono::milliseconds each_upload) : each_upload_(each_upload) {}

  std::unique_ptr<detail::DeviceCopy> upload(Tensors host) override {
    for (const auto& [name, tensor] : host) uploaded_bytes += tensor.nbytes();
    bus_free_ = std::max(bus_free_, Clock::now()) + each_upload_;
    return std::make_unique<Copy>(std::move(host), bus_free_);
  }

  std::size_t uploaded_bytes = 0;

 private:
  using Clock = std::chrono::steady_clock;

  class Copy final : public detail::DeviceCopy {
   public:
    Copy(Tensors tensors, Clock::time_point over) : tensors_(std::move(tensors)), over_(over) {}
    Tensors claim() override {
      wait({});
      return tensors_;
    }
    void wait(const std::stop_token& /*stop*/) override { std::this_thread::sleep_until(over_); }

   private:
    Tensors tensors_;
    Clock::time_point over_;
  };

  std::chrono::milliseconds each_upload_;
  Clock::time_point bus_free_;
};

}  // namespace stoker::testing
