#include "stoker/pipeline/image/detail/rehearsal.h"

#include <algorithm>
#include <limits>
#include <vector>

#include <fmt/format.h>

#include "stoker/pipeline/image/detail/boxes.h"
#include "stoker/pipeline/image/detail/kinds.h"
#include "stoker/pipeline/image/detail/policies.h"
#include "stoker/pipeline/image/detail/view.h"
#include "stoker/runtime/error.h"

namespace stoker::image::detail {
namespace {

/// In the order of `Operation`'s alternatives.
// clang-format off
constexpr auto operation_names = std::to_array<std::string_view>({
    "RandomResizedCrop", "DistortedBoxCrop", "CenterCrop", "CentralFraction", "RandomCrop",
    "CropOrPad", "Pad", "Resize", "ResizeShortSide", "RandomFlip", "RandomBrightness",
    "RandomSaturation", "RandomContrast", "RandomHue", "Clamp", "Grayscale", "Normalize",
    "Standardize", "PixelOperation", "ColorJitter", "RandAugment", "TrivialAugmentWide",
    "RandomErasing", "ShrinkToFit", "RandomVerticalFlip", "Letterbox", "PadToMultiple",
    "RandomShortestSize", "ScaleJitter", "RandomZoomOut", "RandomIoUCrop", "RandomAffine",
    "RandomRotation", "RandomPerspective", "Mosaic", "DropSmallBoxes",
    "RandomPhotometricDistort", "GaussianBlur", "RandomGrayscale", "RandomSolarize",
    "RandomApply", "RandomChoice"});
// clang-format on
static_assert(operation_names.size() == std::variant_size_v<Operation>);

constexpr double tiny = 1e-6;
constexpr double huge = 1e6;

/// Takes an image of unknown size through a recipe, checking each operation's settings and place,
/// and keeping what is known of the result.
class Rehearsal {
 public:
  Rehearsal(std::span<const Operation> operations, int channels) : channels_(channels) {
    for (const Operation& operation : operations) add(operation);
  }

  Output output() const {
    const bool is_float = !on_floats_.empty();
    return {is_float ? DType::float32 : DType::uint8,
            is_float ? Layout::channels_first : Layout::channels_last, channels_, size_.height,
            size_.width};
  }

  /// The Normalize that no other operation on floats follows.
  const std::optional<Normalize>& closing() const { return closing_; }

  void require_fit_for_bytes() const {
    const std::string_view culprit = closing_ ? left_bytes_before_closing_ : left_bytes_;
    if (culprit.empty()) return;
    throw ConfigError(
        fmt::format("the image recipe cannot give uint8, since its {} can make values outside 0 "
                    "to 255, and only a closing Normalize can be left to the consumer. Choose "
                    "float16 or bfloat16",
                    culprit));
  }

 private:
  void add(const Operation& operation) {
    name_ = name_of(operation);
    const auto add_step = [this](const auto& step) {
      check_place(step);
      rehearse(step);
    };
    std::visit(add_step, operation);
    is_first_ = false;
  }

  template <class Step>
  void check_place(const Step& step) {
    if constexpr (OneOf<Step, Mosaic> ||
                  !(Geometric<Step> || Uint8Operation<Step> || Nesting<Step>)) {
      if (depth_ > 0) refuse("cannot stand within a RandomApply or a RandomChoice");
    }
    // Floats are worked on last, so geometry may follow only what it commutes with.
    if constexpr (Nesting<Step> || OneOf<Step, DropSmallBoxes>) {
      if (depth_ > deepest) refuse("is nested too deeply");
    } else if constexpr (Geometric<Step>) {
      refuse_after(erased_);
      refuse_after(OneOf<Step, RandomFlip, RandomVerticalFlip> ? users_own_ : changed_values_);
    } else if constexpr (OneOf<Step, RandomErasing>) {
      erased_ = name_;
    } else if constexpr (Uint8Operation<Step>) {
      refuse_after(erased_);
      refuse_after(on_floats_);
    } else {
      refuse_after(erased_);
      on_floats_ = name_;
      follow_range(step);
      if constexpr (OneOf<Step, RandomSaturation, RandomHue>) refuse_after(left_rgb_);
      if constexpr (!OneOf<Step, Grayscale>) changed_values_ = name_;
      if constexpr (OneOf<Step, Normalize, Standardize>) left_rgb_ = name_;
      if constexpr (OneOf<Step, PixelOperation>) users_own_ = name_;
    }
  }

  template <class Step>
  void follow_range(const Step& step) {
    closing_.reset();
    if constexpr (OneOf<Step, Normalize>) {
      closing_ = step;
      left_bytes_before_closing_ = left_bytes_;
    }
    if constexpr (OneOf<Step, Clamp>) {
      if (step.low >= 0 && step.high <= 255) left_bytes_ = {};
      if (step.low > 255 || step.high < 0) left_bytes_ = name_;
    } else if constexpr (!OneOf<Step, RandomSaturation, RandomHue, Grayscale>) {
      left_bytes_ = name_;
    }
  }

  void rehearse(const RandomResizedCrop& crop) {
    check("area", crop.area, tiny, 1);
    check("ratio", crop.ratio, tiny, huge);
    set_size(crop.size);
  }

  void rehearse(const DistortedBoxCrop& crop) {
    check("area", crop.area, tiny, 1);
    check("ratio", crop.ratio, tiny, huge);
    check("min_covered", crop.min_covered, 0, 1);
    check("attempts", crop.attempts, 1, huge);
    size_ = {};
  }

  void rehearse(const CenterCrop& crop) { crop.pads ? set_size(crop.size) : crop_to(crop.size); }
  void rehearse(const RandomCrop& crop) { crop.pads ? set_size(crop.size) : crop_to(crop.size); }
  void rehearse(const Letterbox& box) { set_size(box.size); }
  void rehearse(const CropOrPad& crop) { set_size(crop.size); }
  void rehearse(const Resize& resize) { set_size(resize.size); }

  void rehearse(const ShrinkToFit& shrink) {
    const Size before = size_;
    set_size(shrink.size);
    forget_size();
    if (before.height != 0) set_size(shrunk_to_fit(before, shrink.size));
  }

  void rehearse(const CentralFraction& crop) {
    check("fraction", crop.fraction, tiny, 1);
    if (size_known()) set_size(central_fraction(size_, crop).size);
  }

  void rehearse(const Pad& pad) {
    check("pixels", pad.pixels, 0, max_side);
    if (size_known()) set_size({size_.height + (2 * pad.pixels), size_.width + (2 * pad.pixels)});
    short_side_ = unbounded;
  }

  void rehearse(const ResizeShortSide& resize) {
    check("side", resize.side, 1, max_side);
    if (resize.max_side != 0) check("max_side", resize.max_side, resize.side, max_side);
    if (size_known() && resize.max_side <= resize.side) {
      set_size(with_short_side(size_, resize.side, resize.rounding));
    } else {
      size_ = {};
      short_side_ = resize.side;
    }
  }

  void rehearse(const PadToMultiple& pad) {
    check("multiple", pad.multiple, 1, max_side);
    const auto side = [&](int pixels) {
      return (pixels + pad.multiple - 1) / pad.multiple * pad.multiple;
    };
    size_known() ? set_size({side(size_.height), side(size_.width)}) : forget_size();
  }

  void rehearse(const RandomShortestSize& resize) {
    if (resize.sides.empty()) refuse("has no sides");
    for (const int side : resize.sides) check("sides", side, 1, max_side);
    check("max_side", resize.max_side, 0, max_side);
    forget_size();
  }

  void rehearse(const ScaleJitter& jitter) {
    set_size(jitter.size);
    check("factor", jitter.factor, tiny, huge);
    forget_size();
  }

  void rehearse(const RandomZoomOut& zoom) {
    check("factor", zoom.factor, 1, huge);
    check("probability", zoom.probability, 0, 1);
    forget_size();
  }

  void rehearse(const RandomIoUCrop& crop) {
    check("sides", crop.sides, tiny, 1);
    check("ratio", crop.ratio, tiny, huge);
    check("attempts", crop.attempts, 1, 1000);
    if (crop.thresholds.empty()) refuse("has no thresholds");
    for (const double threshold : crop.thresholds) check("thresholds", threshold, 0, huge);
    forget_size();
  }

  void rehearse(const RandomAffine& affine) {
    check("degrees", affine.degrees, -huge, huge);
    check("translate_x", affine.translate_x, 0, 1);
    check("translate_y", affine.translate_y, 0, 1);
    check("scale", affine.scale, 1e-3, 1e3);
    check("shear_x", affine.shear_x, -89, 89);
    check("shear_y", affine.shear_y, -89, 89);
  }

  void rehearse(const RandomRotation& rotation) {
    check("degrees", rotation.degrees, -huge, huge);
    if (rotation.expands) forget_size();
  }

  void rehearse(const RandomPerspective& perspective) {
    check("distortion", perspective.distortion, 0, 1);
    check("probability", perspective.probability, 0, 1);
  }

  void rehearse(const Mosaic& mosaic) {
    if (!is_first_) refuse("must come first");
    check("side", mosaic.side, 1, 4096);
    check("probability", mosaic.probability, 0, 1);
    set_size({2 * mosaic.side, 2 * mosaic.side});
  }

  void rehearse(const DropSmallBoxes& drop) {
    check("min_side", drop.min_side, 0, huge);
    check("min_area", drop.min_area, 0, huge);
  }

  void rehearse(const RandomPhotometricDistort& distort) {
    check("brightness", distort.brightness, 0, huge);
    check("contrast", distort.contrast, 0, huge);
    check("saturation", distort.saturation, 0, huge);
    check("hue", distort.hue, -0.5, 0.5);
    check("probability", distort.probability, 0, 1);
  }

  void rehearse(const GaussianBlur& blur) {
    check("kernel_size", blur.kernel_size, 1, 1001);
    if (blur.kernel_size % 2 == 0) refuse("needs an odd kernel_size");
    check("sigma", blur.sigma, tiny, huge);
  }

  void rehearse(const RandomSolarize& solarize) {
    check("threshold", solarize.threshold, 0, 256);
    check("probability", solarize.probability, 0, 1);
  }

  void rehearse(const RandomApply& apply) {
    check("probability", apply.probability, 0, 1);
    const Size inside = size_after(apply.operations);
    inside == size_ || apply.probability == 1 ? take_size(inside) : forget_size();
  }

  void rehearse(const RandomChoice& choice) {
    if (choice.operations.empty()) refuse("has no operations");
    for (const double weight : choice.weights) check("weights", weight, 0, huge);
    if (!choice.weights.empty() && (choice.weights.size() != choice.operations.size() ||
                                    std::ranges::max(choice.weights) == 0))
      refuse("needs a weight for each operation, and one above 0");
    std::vector<Size> sizes;
    sizes.reserve(choice.operations.size());
    for (const Operation& one : choice.operations) sizes.push_back(size_after({&one, 1}));
    std::ranges::count(sizes, sizes[0]) == std::ssize(sizes) ? take_size(sizes[0]) : forget_size();
  }

  Size size_after(std::span<const Operation> operations) const {
    Rehearsal inside = *this;
    ++inside.depth_;
    for (const Operation& operation : operations) inside.add(operation);
    return inside.size_;
  }

  void take_size(Size size) { size.height != 0 ? set_size(size) : forget_size(); }

  void forget_size() {
    size_ = {};
    short_side_ = unbounded;
  }

  void rehearse(const RandomVerticalFlip& flip) { check("probability", flip.probability, 0, 1); }
  void rehearse(const RandomGrayscale& grey) { check("probability", grey.probability, 0, 1); }
  void rehearse(const RandomFlip& flip) { check("probability", flip.probability, 0, 1); }
  void rehearse(const RandomBrightness& step) { check("max_delta", step.max_delta, 0, huge); }
  void rehearse(const RandomSaturation& step) { check("factor", step.factor, 0, huge); }
  void rehearse(const RandomContrast& step) { check("factor", step.factor, 0, huge); }
  void rehearse(const RandomHue& step) { check("max_delta", step.max_delta, 0, 0.5); }
  void rehearse(const Grayscale& /*step*/) { channels_ = 1; }
  void rehearse(const Standardize& /*step*/) {}
  void rehearse(const TrivialAugmentWide& /*step*/) {}

  void rehearse(const ColorJitter& jitter) {
    check("brightness", jitter.brightness, 0, huge);
    check("contrast", jitter.contrast, 0, huge);
    check("saturation", jitter.saturation, 0, huge);
    check("hue", jitter.hue, 0, 0.5);
  }

  void rehearse(const RandAugment& policy) {
    check("num_ops", policy.num_ops, 0, 100);
    check("magnitude", policy.magnitude, 0, max_magnitude);
  }

  void rehearse(const RandomErasing& erasing) {
    check("probability", erasing.probability, 0, 1);
    check("area", erasing.area, 0, 1);
    check("ratio", erasing.ratio, tiny, huge);
  }

  void rehearse(const Clamp& clamp) {
    check("high", clamp.high, clamp.low, std::numeric_limits<double>::infinity());
  }

  void rehearse(const Normalize& normalize) {
    for (const float mean : normalize.mean) check("mean", mean, -huge, huge);
    for (const float deviation : normalize.deviation) check("deviation", deviation, tiny, huge);
    const auto differ = [](const auto& three) {
      return three[0] != three[1] || three[0] != three[2];
    };
    if (channels_ == 1 && (differ(normalize.mean) || differ(normalize.deviation))) {
      refuse("has numbers for red, green and blue, but the image is grey. Make the three equal");
    }
  }

  void rehearse(const PixelOperation& operation) {
    if (!operation.apply) refuse("has no function to apply");
  }

  bool size_known() const { return size_.height != 0; }

  void set_size(Size size) {
    check("height", size.height, 1, max_side);
    check("width", size.width, 1, max_side);
    check("height times width", static_cast<double>(area(size)), 1, usual_max_pixels);
    size_ = size;
    short_side_ = std::min(size.height, size.width);
  }

  void crop_to(Size size) {
    if (size_known() && (size.height > size_.height || size.width > size_.width)) {
      refuse(fmt::format("cannot cut {} x {} pixels out of {} x {}", size.height, size.width,
                         size_.height, size_.width));
    }
    if (std::min(size.height, size.width) > short_side_) {
      refuse(fmt::format("cannot cut {} x {} pixels out of an image whose short side is {}",
                         size.height, size.width, short_side_));
    }
    set_size(size);
  }

  /// Written so that NaN fails.
  void check(std::string_view setting, double value, double low, double high) const {
    if (value >= low && value <= high) return;
    refuse(fmt::format("needs its {} between {} and {}, not {}", setting, low, high, value));
  }

  void check(std::string_view setting, Range range, double low, double high) const {
    check(fmt::format("{}.low", setting), range.low, low, high);
    check(fmt::format("{}.high", setting), range.high, range.low, high);
  }

  void refuse_after(std::string_view earlier) const {
    if (!earlier.empty()) refuse(fmt::format("must come before {}", earlier));
  }

  [[noreturn]] void refuse(std::string_view problem) const {
    throw ConfigError(fmt::format("the image recipe's {} {}", name_, problem));
  }

  static constexpr int unbounded = std::numeric_limits<int>::max();

  static constexpr int deepest = 16;

  std::string_view name_;
  bool is_first_ = true;
  int depth_ = 0;
  int channels_;
  Size size_;
  /// Some images will have a short side of no more than this.
  int short_side_ = unbounded;
  // The latest operation of each kind that others cannot follow.
  std::string_view on_floats_;
  std::string_view erased_;
  std::string_view changed_values_;
  std::string_view left_rgb_;
  std::string_view users_own_;
  /// The operation that has taken values out of the range of uint8, if any.
  std::string_view left_bytes_;
  std::string_view left_bytes_before_closing_;
  std::optional<Normalize> closing_;
};

}  // namespace

Rehearsed rehearse(std::span<const Operation> operations, int channels, bool as_bytes) {
  const Rehearsal rehearsal(operations, channels);
  if (as_bytes) rehearsal.require_fit_for_bytes();
  return {rehearsal.output(), rehearsal.closing()};
}

std::string_view name_of(const Operation& operation) {
  return operation_names.at(operation.index());
}

}  // namespace stoker::image::detail
