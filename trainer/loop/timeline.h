#pragma once

#include <deque>
#include <exception>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "stoker/runtime/trace.h"
#include "stoker/trainer/devices/device.h"

namespace stoker::detail {

/// A clone's part of a trace. The host only queues a GPU's work, so each span is also timed where
/// it runs, between two marks. One thread calls it at a time.
class Timeline {
 public:
  /// Both must outlive it. Without a trace it only does the work.
  Timeline(Trace* trace, Device& device, std::size_t clone)
      : trace_(trace),
        device_(&device),
        row_(device.place().str() + ", clone " + std::to_string(clone)) {}

  /// `name` must outlive it.
  template <class Work>
  void span(std::string_view name, DeviceOrder order, const Work& work) {
    const Trace::Scope on_host(trace_, name);
    std::unique_ptr<Mark> begin = is_recording() ? mark(order) : nullptr;
    work();
    if (std::unique_ptr<Mark> end = begin ? mark(order) : nullptr) {
      pending_.push_back({name, order, std::move(begin), std::move(end)});
    }
  }

  /// Adds the spans that the device has finished. It does not wait for the others.
  void collect() noexcept {
    try {
      for (; !pending_.empty() && pending_.front().end->time(); pending_.pop_front()) {
        const Pending& span = pending_.front();
        trace_->add({span.name, span.begin->time().value(), span.end->time().value(),
                     span.order == DeviceOrder::uploads ? row_ + ", uploads" : row_});
      }
    } catch (const std::exception&) {
      pending_.clear();
    }
  }

 private:
  struct Pending {
    std::string_view name;
    DeviceOrder order;
    std::unique_ptr<Mark> begin;
    std::unique_ptr<Mark> end;
  };

  bool is_recording() const {
    if (trace_ == nullptr) return false;
    const auto now = Trace::Clock::now();
    return trace_->covers(now, now);
  }

  // A device that has failed says so in the work itself.
  std::unique_ptr<Mark> mark(DeviceOrder order) noexcept {
    try {
      return device_->mark(order);
    } catch (const std::exception&) {
      return nullptr;
    }
  }

  Trace* trace_;
  Device* device_;
  std::string row_;
  std::deque<Pending> pending_;
};

}  // namespace stoker::detail
