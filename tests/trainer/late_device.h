#pragma once

#include <atomic>
#include <cstring>
#include <limits>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "stoker/trainer/devices/device.h"

namespace stoker::testing {

/// As late as a device may be: it reads a copy's source only when made to, through a bare pointer
/// as hardware does, and the copy is not over until somebody has waited for it.
class LateDevice final : public detail::CpuDevice {
 public:
  std::unique_ptr<detail::DeviceCopy> upload(Tensors host) override {
    ++uploads;
    return std::make_unique<LateCopy>(*this, host.begin()->first, host.begin()->second, true);
  }
  std::unique_ptr<detail::DeviceCopy> download(Tensors tensors) override {
    downloaded_.push_back(tensors.begin()->second);
    return std::make_unique<LateCopy>(*this, tensors.begin()->first, downloaded_.back(), false);
  }

  int uploads = 0;
  std::atomic<int> unfinished = 0;

 private:
  class LateCopy final : public detail::DeviceCopy {
   public:
    LateCopy(LateDevice& device, std::string name, const at::Tensor& source, bool to_device)
        : device_(&device),
          name_(std::move(name)),
          source_(source.data_ptr()),
          copy_(source.new_full(source.sizes(), std::numeric_limits<float>::quiet_NaN())),
          to_device_(to_device) {
      ++device.unfinished;
    }

    Tensors claim() override {
      if (to_device_) run();
      return {{name_, copy_}};
    }

    void wait(const std::stop_token& /*stop*/) override {
      if (std::exchange(over_, true)) return;
      run();
      --device_->unfinished;
    }

   private:
    void run() {
      if (copy_.numel() > 0) std::memcpy(copy_.data_ptr(), source_, copy_.nbytes());
    }

    LateDevice* device_;
    std::string name_;
    const void* source_;
    at::Tensor copy_;
    bool to_device_;
    bool over_ = false;
  };

  std::vector<at::Tensor> downloaded_;
};

}  // namespace stoker::testing
