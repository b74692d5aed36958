#include "stoker/pipeline/image/detail/float_ops.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <utility>

#include "stoker/pipeline/image/kernels/colour.h"

namespace stoker::image::detail {
namespace {

float draw(Range range, Random& random) {
  return static_cast<float>(random.uniform(range.low, range.high));
}

Affine same_for_all(double scale, double bias) {
  Affine affine;
  affine.scale.fill(static_cast<float>(scale));
  affine.bias.fill(static_cast<float>(bias));
  return affine;
}

}  // namespace

/// Applies steps to an image. Clamps and affine steps are owed rather than done, until a pass that
/// is needed anyway can do them: the true values are owed_(clamp(stored)).
class FloatOps::Painter {
 public:
  explicit Painter(const Planes& image) : image_(image) {}

  void operator()(const Affine& affine) { owed_ = owed_.then(affine); }

  void operator()(const Clamp& limits) {
    settle_clamp();
    clamp_ = {std::exchange(owed_, {}), limits};
  }

  void operator()(const Saturation& saturation) {
    if (image_.channels == 3) scale_saturation(image_, take_owed(), saturation.factor);
  }

  void operator()(const Hue& hue) {
    if (image_.channels == 3) turn_hue(image_, take_owed(), hue.turns);
  }

  void operator()(const Grayscale& /*step*/) {
    if (image_.channels == 1) return;
    grayscale(image_, take_owed());
    image_.values = plane(0);
    image_.channels = 1;
  }

  void operator()(const Contrast& contrast) {
    Affine stretch = same_for_all(contrast.factor, 0);
    for (int c = 0; c < image_.channels; ++c) {
      stretch.bias[c] = static_cast<float>(true_moments(c).mean * (1 - contrast.factor));
    }
    (*this)(stretch);
  }

  void operator()(const Standardize& /*step*/) {
    double mean = 0;
    double mean_square = 0;
    for (int c = 0; c < image_.channels; ++c) {
      const Moments channel = true_moments(c);
      mean += channel.mean / image_.channels;
      mean_square += (channel.variance + (channel.mean * channel.mean)) / image_.channels;
    }
    const double least_variance = 1 / static_cast<double>(image_.values.size());
    const double deviation = std::sqrt(std::max(mean_square - (mean * mean), least_variance));
    (*this)(same_for_all(1 / deviation, -mean / deviation));
  }

  void operator()(const UsersOwn& step) {
    settle();
    Random random{step.key};
    step.operation->apply(image_, random);
  }

  /// Stores the true values.
  void settle() {
    if (clamp_) {
      clamp(image_, clamp_->before, clamp_->limits, owed_);
    } else if (owed_ != Affine{}) {
      constexpr float infinity = std::numeric_limits<float>::infinity();
      clamp(image_, {}, {-infinity, infinity}, owed_);
    }
    clamp_.reset();
    owed_ = {};
  }

 private:
  struct OwedClamp {
    Affine before;
    Clamp limits;
  };

  void settle_clamp() {
    if (clamp_) settle();
  }

  Affine take_owed() {
    settle_clamp();
    return std::exchange(owed_, {});
  }

  std::span<float> plane(int channel) const {
    const std::size_t size = image_.values.size() / image_.channels;
    return image_.values.subspan(channel * size, size);
  }

  Moments true_moments(int channel) {
    settle_clamp();
    const Moments stored = moments(plane(channel));
    const double scale = owed_.scale[channel];
    return {(stored.mean * scale) + owed_.bias[channel], stored.variance * scale * scale};
  }

  Planes image_;
  std::optional<OwedClamp> clamp_;
  Affine owed_;
};

void FloatOps::add(const RandomBrightness& brightness, Random& random) {
  add(same_for_all(1, draw({-brightness.max_delta, brightness.max_delta}, random)));
}

void FloatOps::add(const RandomSaturation& saturation, Random& random) {
  steps_.emplace_back(Saturation{draw(saturation.factor, random)});
}

void FloatOps::add(const RandomContrast& contrast, Random& random) {
  steps_.emplace_back(Contrast{draw(contrast.factor, random)});
}

void FloatOps::add(const RandomHue& hue, Random& random) {
  steps_.emplace_back(Hue{draw({-hue.max_delta, hue.max_delta}, random)});
}

void FloatOps::add(const Clamp& clamp, Random& /*random*/) {
  steps_.emplace_back(clamp);
}

void FloatOps::add(const Grayscale& grayscale, Random& /*random*/) {
  steps_.emplace_back(grayscale);
}

void FloatOps::add(const Normalize& normalize, Random& /*random*/) {
  Affine affine;
  for (std::size_t c = 0; c < 3; ++c) {
    affine.scale[c] = 1 / normalize.deviation[c];
    affine.bias[c] = -normalize.mean[c] * affine.scale[c];
  }
  add(affine);
}

void FloatOps::add(const Standardize& standardize, Random& /*random*/) {
  steps_.emplace_back(standardize);
}

void FloatOps::add(const PixelOperation& operation, Random& random) {
  steps_.emplace_back(UsersOwn{&operation, random.next()});
}

void FloatOps::add(const Affine& affine) {
  if (steps_.empty()) {
    opening_ = opening_.then(affine);
  } else {
    steps_.emplace_back(affine);
  }
}

void FloatOps::finish(Planes image) const {
  Painter painter(image);
  for (const Step& step : steps_) std::visit(painter, step);
  painter.settle();
}

}  // namespace stoker::image::detail
