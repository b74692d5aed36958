#pragma once

#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <ATen/autocast_mode.h>

#include "stoker/trainer/precision.h"

// Settings of libtorch's that hold for a scope.

namespace stoker::detail {

/// Gives the calling thread `count` of libtorch's threads, and returns how many it had.
inline int use_threads(int count) {
  // Asking first also sets off the thread's lazy set-up, which would undo our choice if it came
  // later.
  const int before = at::get_num_threads();
  if (count != before) at::set_num_threads(count);
  return before;
}

/// A thread that runs a large operation grows an OpenMP team for life. The caller's must not, when
/// all it does is set up or save.
class SingleThreaded {
 public:
  SingleThreaded() = default;
  SingleThreaded(const SingleThreaded&) = delete;
  SingleThreaded& operator=(const SingleThreaded&) = delete;
  ~SingleThreaded() { use_threads(before_); }

 private:
  int before_ = use_threads(1);
};

/// cuDNN's autotuner keeps its results for each thread, and every evaluation has new threads. It
/// would time all the layers again at each validation, and again for the short last batch.
class WithoutAutotuning {
 public:
  WithoutAutotuning() {
    if (was_on_) at::globalContext().setBenchmarkCuDNN(false);
  }
  WithoutAutotuning(const WithoutAutotuning&) = delete;
  WithoutAutotuning& operator=(const WithoutAutotuning&) = delete;
  ~WithoutAutotuning() {
    if (was_on_) at::globalContext().setBenchmarkCuDNN(true);
  }

 private:
  bool was_on_ = at::globalContext().benchmarkCuDNN();
};

/// PyTorch's autocast, for a forward pass on a clone's own thread.
class Autocast {
 public:
  Autocast(at::DeviceType device, Precision precision) : device_(device) {
    if (precision == Precision::float32) return;
    at::autocast::set_autocast_cache_enabled(false);  // It would outlast the update.
    at::autocast::set_autocast_dtype(device,
                                     precision == Precision::float16 ? at::kHalf : at::kBFloat16);
    at::autocast::set_autocast_enabled(device, true);
  }
  Autocast(const Autocast&) = delete;
  Autocast& operator=(const Autocast&) = delete;
  ~Autocast() { at::autocast::set_autocast_enabled(device_, false); }

 private:
  at::DeviceType device_;
};

}  // namespace stoker::detail
