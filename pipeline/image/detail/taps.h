#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "stoker/pipeline/image/detail/geometry.h"

namespace stoker::image::detail {

/// A resize along one axis: for each output pixel, the weights of a run of source pixels.
/// Mirroring is only another order of the outputs, so it costs nothing.
class Taps {
 public:
  /// For an axis that shows at least one pixel. One pixel of the source stands for `shrunk` of
  /// those that the axis counts.
  void compute(const Axis& axis, Filter filter, int shrunk);
  /// Leaves `length` pixels as they are.
  void keep(int length);
  /// Becomes `count` of another's outputs. Its `source_start` counts from the other's.
  void take_part(const Taps& whole, int first, int count);

  /// Whether weights can be negative, so that results can leave the range of the source.
  bool overshoots() const noexcept { return overshoots_; }

  /// The source pixels that any output needs.
  int source_start() const noexcept { return source_start_; }
  int source_length() const noexcept { return source_length_; }

  int outputs() const noexcept { return static_cast<int>(starts_.size()); }
  /// The length of every run. Shorter ones are filled with zeros, so that loops are predictable.
  int run() const noexcept { return run_; }
  /// Counted from `source_start`.
  int start(int output) const noexcept { return starts_[output]; }
  std::span<const int> starts() const noexcept { return starts_; }
  const float* weights(int output) const noexcept {
    return weights_.data() + (std::ptrdiff_t{output} * run_);
  }

 private:
  template <class Kernel>
  void fill(const Axis& axis, int offset, const Kernel& kernel);
  void pick_nearest(const Axis& axis, int shrunk);

  bool overshoots_ = false;
  int source_start_ = 0;
  int source_length_ = 0;
  int run_ = 0;
  std::vector<int> starts_;
  std::vector<float> weights_;
};

}  // namespace stoker::image::detail
