#include "stoker/pipeline/image/recipe.h"

#include <algorithm>
#include <limits>
#include <utility>

#include <fmt/format.h>

#include "stoker/pipeline/image/detail/boxes.h"
#include "stoker/pipeline/image/detail/kinds.h"
#include "stoker/pipeline/image/detail/policies.h"
#include "stoker/pipeline/image/detail/view.h"
#include "stoker/runtime/error.h"

namespace stoker::image {
namespace {

using detail::Geometric;
using detail::OneOf;

/// In the order of `Operation`'s alternatives.
constexpr auto operation_names = std::to_array<std::string_view>({"RandomResizedCrop",
                                                                  "DistortedBoxCrop",
                                                                  "CenterCrop",
                                                                  "CentralFraction",
                                                                  "RandomCrop",
                                                                  "CropOrPad",
                                                                  "Pad",
                                                                  "Resize",
                                                                  "ResizeShortSide",
                                                                  "RandomFlip",
                                                                  "RandomBrightness",
                                                                  "RandomSaturation",
                                                                  "RandomContrast",
                                                                  "RandomHue",
                                                                  "Clamp",
                                                                  "Grayscale",
                                                                  "Normalize",
                                                                  "Standardize",
                                                                  "PixelOperation",
                                                                  "ColorJitter",
                                                                  "RandAugment",
                                                                  "TrivialAugmentWide",
                                                                  "RandomErasing",
                                                                  "ShrinkToFit"});
static_assert(operation_names.size() == std::variant_size_v<Operation>);

constexpr double tiny = 1e-6;
constexpr double huge = 1e6;

/// Takes an image of unknown size through a recipe, checking each operation's settings and place,
/// and keeping what is known of the result.
class Rehearsal {
 public:
  Rehearsal(std::span<const Operation> operations, int channels) : channels_(channels) {
    for (const Operation& operation : operations) {
      name_ = operation_names.at(operation.index());
      std::visit(
          [this](const auto& step) {
            check_place(step);
            rehearse(step);
          },
          operation);
    }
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
  template <class Step>
  void check_place(const Step& step) {
    // Geometry is done first wherever it stands, so it may follow only what it commutes with.
    if constexpr (Geometric<Step>) {
      refuse_after(erased_);
      refuse_after(uint8_operation_);
      refuse_after(OneOf<Step, RandomFlip> ? users_own_ : changed_values_);
    } else if constexpr (OneOf<Step, RandomErasing>) {
      erased_ = name_;
    } else if constexpr (detail::Uint8Operation<Step>) {
      refuse_after(erased_);
      refuse_after(on_floats_);
      uint8_operation_ = name_;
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
  void rehearse(const RandomCrop& crop) { crop_to(crop.size); }
  void rehearse(const CropOrPad& crop) { set_size(crop.size); }
  void rehearse(const Resize& resize) { set_size(resize.size); }

  void rehearse(const ShrinkToFit& shrink) {
    const Size before = size_;
    set_size(shrink.size);
    size_ = {};
    short_side_ = unbounded;
    if (before.height != 0) set_size(detail::shrunk_to_fit(before, shrink.size));
  }

  void rehearse(const CentralFraction& crop) {
    check("fraction", crop.fraction, tiny, 1);
    if (size_known()) set_size(detail::central_fraction(size_, crop).size);
  }

  void rehearse(const Pad& pad) {
    check("pixels", pad.pixels, 0, detail::max_side);
    if (size_known()) set_size({size_.height + (2 * pad.pixels), size_.width + (2 * pad.pixels)});
    short_side_ = unbounded;
  }

  void rehearse(const ResizeShortSide& resize) {
    check("side", resize.side, 1, detail::max_side);
    if (resize.max_side != 0) check("max_side", resize.max_side, resize.side, detail::max_side);
    if (size_known() && resize.max_side <= resize.side) {
      set_size(detail::with_short_side(size_, resize.side, resize.rounding));
    } else {
      size_ = {};
      short_side_ = resize.side;
    }
  }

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
    check("magnitude", policy.magnitude, 0, detail::max_magnitude);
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
    check("height", size.height, 1, detail::max_side);
    check("width", size.width, 1, detail::max_side);
    check("height times width", static_cast<double>(detail::area(size)), 1,
          detail::usual_max_pixels);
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

  std::string_view name_;
  int channels_;
  Size size_;
  /// Some images will have a short side of no more than this.
  int short_side_ = unbounded;
  // The latest operation of each kind that others cannot follow.
  std::string_view uint8_operation_;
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

void check_decoding(const Decoding& decoding, std::span<const Operation> operations) {
  if (decoding.max_pixels < 1) {
    throw ConfigError(fmt::format("max_pixels must be at least 1, not {}", decoding.max_pixels));
  }
  if (const int bits = decoding.bits_in_use; bits != 0 && (bits < 8 || bits > 16))
    throw ConfigError(fmt::format("bits_in_use must be from 8 to 16, not {}", bits));
  if (!decoding.palette_indices) return;
  if (decoding.background || decoding.bits_in_use != 0)
    throw ConfigError("palette indices are no colours, so they take no background or bits_in_use");
  const auto blends = [](const auto& step) {
    if constexpr (requires { step.filter; }) {
      return step.filter != Filter::nearest;
    } else {
      return false;
    }
  };
  for (const Operation& operation : operations) {
    if (!std::visit(blends, operation)) continue;
    throw ConfigError(
        fmt::format("the image recipe's {} would blend palette indices. Give it the filter nearest",
                    operation_names.at(operation.index())));
  }
}

}  // namespace

Recipe::Recipe(std::initializer_list<Operation> operations)
    : Recipe(std::vector<Operation>(operations)) {}

Recipe::Recipe(std::vector<Operation> operations) : operations_(std::move(operations)) {
  output(3);  // Throws now what no image could get past.
}

Recipe Recipe::then(Operation operation) const {
  Recipe longer = *this;
  longer.operations_.push_back(std::move(operation));
  longer.output(3);
  return longer;
}

Recipe Recipe::with_dtype(DType dtype) const {
  if (dtype != DType::uint8 && dtype != DType::float16 && dtype != DType::bfloat16 &&
      dtype != DType::float32) {
    throw ConfigError("an image recipe can give float32, float16, bfloat16 or uint8");
  }
  Recipe copy = *this;
  copy.dtype_ = dtype;
  copy.output(3);
  return copy;
}

Recipe Recipe::with_layout(Layout layout) const {
  Recipe copy = *this;
  copy.layout_ = layout;
  return copy;
}

Recipe Recipe::with_decoding(const Decoding& decoding) const {
  Recipe copy = *this;
  copy.decoding_ = decoding;
  copy.output(3);
  return copy;
}

std::optional<Normalize> Recipe::deferred_normalize() const {
  if (dtype_ != DType::uint8) return std::nullopt;
  return Rehearsal(operations_, 3).closing();
}

Recipe Recipe::keeping_grey() const {
  Recipe copy = *this;
  copy.keeps_grey_ = true;
  return copy;
}

Output Recipe::output(int channels) const {
  if (channels != 1 && channels != 3) {
    throw ConfigError(fmt::format("images are decoded to 1 or 3 channels, not {}", channels));
  }
  check_decoding(decoding_, operations_);
  const Rehearsal rehearsal(operations_, channels);
  if (dtype_ == DType::uint8) rehearsal.require_fit_for_bytes();
  Output output = rehearsal.output();
  output.dtype = dtype_.value_or(output.dtype);
  output.layout = layout_.value_or(output.layout);
  return output;
}

}  // namespace stoker::image
