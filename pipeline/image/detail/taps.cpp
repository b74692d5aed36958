#include "stoker/pipeline/image/detail/taps.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace stoker::image::detail {
namespace {

/// Source pixels from `begin` up to, but without, `end`.
struct Reach {
  int begin;
  int end;
};

/// The part of the source that an axis cuts out. In a shrunk source, it can begin within a pixel.
struct Window {
  Window(const Axis& axis, int shrunk)
      : offset(axis.offset / shrunk),
        length(((axis.offset + axis.length + shrunk - 1) / shrunk) - offset),
        origin(static_cast<double>(axis.offset % shrunk) / shrunk),
        scale(static_cast<double>(axis.length) / axis.scaled / shrunk) {}

  /// In whole pixels.
  int offset;
  int length;
  /// Where the first output pixel begins, from `offset`, and the width of each.
  double origin;
  double scale;
};

struct Triangle {
  static constexpr double radius = 1;
  static float at(float x) { return 1 - x; }
};

/// Keys's cubic with a = -0.5.
struct Cubic {
  static constexpr double radius = 2;
  static float at(float x) {
    if (x < 1) return (((1.5F * x) - 2.5F) * x * x) + 1;
    return (((((-0.5F * x) + 2.5F) * x) - 4) * x) + 2;
  }
};

/// Pillow's filters: a curve on the output pixel's centre, which is widened when shrinking.
template <class Curve>
class Antialiased {
 public:
  explicit Antialiased(const Window& window)
      : window_(window),
        radius_(Curve::radius * std::max(window.scale, 1.0)),
        narrowing_(static_cast<float>(Curve::radius / radius_)) {}

  Reach reach(int output) const {
    // The pixels whose own centres lie under the curve.
    const double begin = centre(output) - radius_ + 0.5;
    const double end = centre(output) + radius_ + 0.5;
    return {std::max(static_cast<int>(begin), 0), std::min(static_cast<int>(end), window_.length)};
  }

  void weigh(int output, Reach reach, float* weights) const {
    auto distance = static_cast<float>(reach.begin + 0.5 - centre(output));
    const int count = reach.end - reach.begin;
    float total = 0;
    for (int i = 0; i < count; ++i) {
      weights[i] = Curve::at(std::abs(distance++) * narrowing_);
      total += weights[i];
    }
    for (int i = 0; i < count; ++i) weights[i] /= total;
  }

 private:
  double centre(int output) const { return window_.origin + ((output + 0.5) * window_.scale); }

  Window window_;
  double radius_;
  float narrowing_;
};

/// TensorFlow 1's bilinear filter, with its float32 positions.
class TwoNeighbours {
 public:
  TwoNeighbours(const Axis& axis, const Window& window, int shrunk)
      : length_(window.length),
        origin_(static_cast<float>(window.origin + (0.5 / shrunk) - 0.5)),
        scale_(static_cast<float>(axis.length) / static_cast<float>(axis.scaled * shrunk)) {}

  Reach reach(int output) const {
    const int left = std::min(static_cast<int>(position(output)), length_ - 1);
    return {left, std::min(left + 2, length_)};
  }

  void weigh(int output, Reach reach, float* weights) const {
    weights[0] = 1;
    if (reach.end - reach.begin == 1) return;
    weights[1] = position(output) - static_cast<float>(reach.begin);
    weights[0] -= weights[1];
  }

 private:
  float position(int output) const {
    return std::max(origin_ + (static_cast<float>(output) * scale_), 0.0F);
  }

  int length_;
  float origin_;
  float scale_;
};

}  // namespace

template <class Kernel>
void Taps::fill(const Axis& axis, int offset, const Kernel& kernel) {
  const int last = axis.first + axis.count - 1;
  const Reach all{kernel.reach(axis.first).begin, kernel.reach(last).end};
  source_start_ = offset + all.begin;
  source_length_ = all.end - all.begin;

  run_ = 0;
  for (int output = axis.first; output <= last; ++output) {
    const Reach reach = kernel.reach(output);
    run_ = std::max(run_, reach.end - reach.begin);
  }

  starts_.resize(axis.count);
  weights_.assign(starts_.size() * run_, 0);
  for (int i = 0; i < axis.count; ++i) {
    const int output = axis.mirrored ? last - i : axis.first + i;
    const Reach reach = kernel.reach(output);
    // Near the end the zeros go first, so that no run leaves the source.
    const int start = std::min(reach.begin, all.end - run_);
    starts_[i] = start - all.begin;
    kernel.weigh(output, reach, &weights_[(std::ptrdiff_t{i} * run_) + reach.begin - start]);
  }
}

void Taps::pick_nearest(const Axis& axis, int shrunk) {
  const Window window(axis, shrunk);
  keep(axis.count);
  // Pillow adds up its steps, and their rounding decides a centre that falls between two pixels.
  double centre = window.origin + (window.scale / 2);
  for (int output = 0; output < axis.first; ++output) centre += window.scale;
  const int begin = std::min(static_cast<int>(centre), window.length - 1);
  for (int& start : starts_) {
    start = std::min(static_cast<int>(centre), window.length - 1) - begin;
    centre += window.scale;
  }
  source_start_ = window.offset + begin;
  source_length_ = starts_.back() + 1;
  if (axis.mirrored) std::ranges::reverse(starts_);
}

void Taps::keep(int length) {
  overshoots_ = false;
  source_start_ = 0;
  source_length_ = length;
  run_ = 1;
  starts_.resize(length);
  std::iota(starts_.begin(), starts_.end(), 0);
  weights_.assign(length, 1);
}

void Taps::take_part(const Taps& whole, int first, int count) {
  overshoots_ = whole.overshoots_;
  run_ = whole.run_;
  const std::span<const int> starts = whole.starts().subspan(first, count);
  source_start_ = std::min(starts.front(), starts.back());
  source_length_ = std::max(starts.front(), starts.back()) + run_ - source_start_;
  starts_.assign(starts.begin(), starts.end());
  for (int& start : starts_) start -= source_start_;
  weights_.assign(whole.weights(first), whole.weights(first + count));
}

void Taps::compute(const Axis& axis, Filter filter, int shrunk) {
  const Window window(axis, shrunk);
  overshoots_ = filter == Filter::bicubic;
  switch (filter) {
    case Filter::antialiased:
      fill(axis, window.offset, Antialiased<Triangle>(window));
      break;
    case Filter::bicubic:
      fill(axis, window.offset, Antialiased<Cubic>(window));
      break;
    case Filter::tf1_bilinear:
      fill(axis, window.offset, TwoNeighbours(axis, window, shrunk));
      break;
    case Filter::nearest:
      pick_nearest(axis, shrunk);
      break;
  }
}

}  // namespace stoker::image::detail
