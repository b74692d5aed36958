#pragma once

#include <chrono>
#include <exception>
#include <memory>
#include <utility>

#include "stoker/pipeline/core/batch.h"
#include "stoker/trainer/devices/device.h"
#include "stoker/trainer/devices/tensor_view.h"

namespace stoker::detail {

inline Tensors views_of(const Batch& batch) {
  Tensors views;
  for (const auto& [name, array] : batch.fields()) views.emplace(name, as_tensor(array));
  return views;
}

/// Brings one clone's rows to its device, a step ahead where it can. One thread calls it at a time.
///
/// Invariant: rows stay referenced, and so out of their pool, until their copy is over.
class Feed {
 public:
  /// The device must outlive the feed.
  explicit Feed(Device& device) : device_(&device) {}

  /// Starts to copy the rows that the next `take` will be given, unless that has begun already.
  void stage(const Batch& rows) {
    if (staged_) return;
    const Stopwatch held_up(waited_);
    staged_ = std::make_unique<Upload>(*device_, rows);
  }

  bool is_staged() const noexcept { return staged_ != nullptr; }

  /// This step's rows, for the calling thread to compute on. It does not wait for the copy.
  Tensors take(const Batch& rows) {
    stage(rows);
    taken_ = std::move(staged_);
    const Stopwatch held_up(waited_);
    return taken_->copy().claim();
  }

  /// How long copies have held up the clone since the last call.
  double take_waited_seconds() noexcept { return std::exchange(waited_, 0); }

  /// Lets go of the rows that were taken. It waits for their copy, which costs nothing once any
  /// result of computing on them has reached the host.
  void release() {
    waited_ += taken_->copy().stall_seconds();
    taken_.reset();
  }

 private:
  class Stopwatch {
   public:
    explicit Stopwatch(double& seconds) : seconds_(&seconds) {}
    Stopwatch(const Stopwatch&) = delete;
    Stopwatch& operator=(const Stopwatch&) = delete;
    ~Stopwatch() { *seconds_ += std::chrono::duration<double>(Clock::now() - began_).count(); }

   private:
    using Clock = std::chrono::steady_clock;
    double* seconds_;
    Clock::time_point began_ = Clock::now();
  };

  class Upload {
   public:
    Upload(Device& device, Batch rows) : rows_(std::move(rows)) {
      copy_ = device.upload(views_of(rows_));
    }
    Upload(const Upload&) = delete;
    Upload& operator=(const Upload&) = delete;
    ~Upload() {
      try {
        copy_->wait({});
      } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): see below.
        // A device that has failed copies no more, and reports the failure at its next use.
      }
    }

    DeviceCopy& copy() { return *copy_; }

   private:
    Batch rows_;
    std::unique_ptr<DeviceCopy> copy_;
  };

  Device* device_;
  std::unique_ptr<Upload> staged_;
  std::unique_ptr<Upload> taken_;
  double waited_ = 0;
};

}  // namespace stoker::detail
