#pragma once

#include <array>
#include <functional>
#include <span>
#include <variant>

#include "stoker/runtime/random.h"

/// The operations that recipes are made of. They are plain values; `Recipe` checks them.
namespace stoker::image {

struct Size {
  int height = 0;
  int width = 0;

  friend bool operator==(const Size&, const Size&) = default;
};

/// What a random number is drawn from, uniformly unless said otherwise.
struct Range {
  double low = 0;
  double high = 0;
};

enum class Filter {  // NOLINT(performance-enum-size): the type must not change as filters are added
  /// Bilinear, widened when shrinking so that every pixel counts, as in Pillow and torchvision.
  antialiased,
  /// TensorFlow 1's bilinear: two taps and no half-pixel offset. Slim's models were trained on it.
  tf1_bilinear,
  /// Pillow's and torchvision's bicubic, antialiased too. Its results are kept within 0 to 255.
  bicubic,
  /// Pillow's nearest neighbour. It makes no new values, so it suits masks.
  nearest,
};

/// Libraries disagree on how to round a size or an offset, and a model notices a shift of a pixel.
enum class Rounding : bool {
  down,
  /// Halves go to the even neighbour.
  nearest,
};

// Geometry: operations that move pixels.

/// torchvision's RandomResizedCrop: a random box, resized to `size`. After ten boxes that do not
/// fit, it takes the largest central one with an allowed ratio.
struct RandomResizedCrop {
  Size size;
  /// As a share of the image's area.
  Range area = {0.08, 1};
  /// Width over height, drawn on a logarithmic scale.
  Range ratio = {3.0 / 4, 4.0 / 3};
  Filter filter = Filter::antialiased;
};

/// TensorFlow's sample_distorted_bounding_box, with the whole image as the object. When all
/// attempts fail, the image stays whole.
struct DistortedBoxCrop {
  Range area = {0.05, 1};
  Range ratio = {0.75, 1.33};
  /// Boxes that hold less than this share of the image are drawn again.
  double min_covered = 0.1;
  int attempts = 100;
};

/// The middle of the image. A smaller image is a DataError, unless it `pads`.
struct CenterCrop {
  Size size;
  /// How the offset is rounded: `nearest` in torchvision, `down` in Slim.
  Rounding rounding = Rounding::nearest;
  /// Surrounds a smaller image with black, as torchvision does.
  bool pads = false;
};

/// TensorFlow's central_crop: keeps `fraction` of each side.
struct CentralFraction {
  double fraction = 0.875;
};

/// A box of `size` at a random place. A smaller image is a DataError.
struct RandomCrop {
  Size size;
};

/// Centres the image on `size`, cutting what is too much and filling what is missing with black.
struct CropOrPad {
  Size size;
};

/// Adds black pixels on every side.
struct Pad {
  int pixels = 0;
};

/// Stretches the image to `size`, whatever its aspect ratio.
struct Resize {
  Size size;
  Filter filter = Filter::antialiased;
};

/// Shrinks an image that does not fit into `size` until it does, and keeps its aspect ratio.
struct ShrinkToFit {
  Size size;
  Filter filter = Filter::antialiased;
};

/// Scales the image so that its shorter side has `side` pixels.
struct ResizeShortSide {
  int side = 0;
  /// If set, the side is drawn from `side` to `max_side`, both included.
  int max_side = 0;
  Filter filter = Filter::antialiased;
  /// How the longer side is rounded: `down` in torchvision, `nearest` in Slim.
  Rounding rounding = Rounding::down;
};

/// Swaps left and right.
struct RandomFlip {
  double probability = 0.5;
};

// Augmentation: torchvision's operations, which work on whole levels from 0 to 255 as they do on
// an image of Pillow's. What a shear, a shift or a rotation uncovers is black, and what it moves
// is taken from the nearest pixel.

/// Multiplies the first three by a number from 1 - x (but at least 0) to 1 + x, and turns the hue
/// by up to x of a full turn, in a random order. A part at 0 is left out.
struct ColorJitter {
  double brightness = 0;
  double contrast = 0;
  double saturation = 0;
  double hue = 0;
};

/// Applies `num_ops` operations, each drawn from these fourteen: none, shear and shift along either
/// axis, rotation, brightness, saturation, contrast, sharpness, posterize, solarize, autocontrast
/// and equalize.
struct RandAugment {
  int num_ops = 2;
  /// From 0 to 30.
  int magnitude = 9;
};

/// Applies one of RandAugment's operations, at a random magnitude out of a wider range.
struct TrivialAugmentWide {};

// Values: operations on floats, which run from 0 to 255 until `Normalize` or `Standardize`. They
// follow TensorFlow's definitions. Only `Clamp` clamps.

/// Adds one number from [-max_delta, max_delta) to every value.
struct RandomBrightness {
  double max_delta = 32;
};

/// Multiplies the HSV saturation, up to full saturation. Leaves a grey image alone.
struct RandomSaturation {
  Range factor = {0.5, 1.5};
};

/// Multiplies each value's distance from the mean of its channel.
struct RandomContrast {
  Range factor = {0.5, 1.5};
};

/// Turns the HSV hue by a number from [-max_delta, max_delta), where 1 is a full turn. Leaves a
/// grey image alone.
struct RandomHue {
  double max_delta = 0.2;
};

struct Clamp {
  float low = 0;
  float high = 255;
};

/// Leaves one channel: 0.2989 R + 0.5870 G + 0.1140 B.
struct Grayscale {};

/// (x - mean) / deviation for each channel. An image of one channel needs three equal numbers.
struct Normalize {
  std::array<float, 3> mean = {0, 0, 0};
  std::array<float, 3> deviation = {1, 1, 1};
};

/// Gives each image the mean 0 and the deviation 1, as TensorFlow's per_image_standardization does.
struct Standardize {};

/// One image as floats, a whole channel after another (CHW).
struct Planes {
  std::span<float> values;
  int channels = 0;
  int height = 0;
  int width = 0;
};

/// An operation of your own, which changes the values in place.
///
/// Each `Preprocessor` has a copy of `apply`, and several of them run at once. The result must
/// depend on the two arguments alone. Throw DataError to refuse the image.
struct PixelOperation {
  std::function<void(const Planes& image, Random& random)> apply;
};

/// torchvision's RandomErasing: sets a random box of the output to 0, which after `Normalize` is
/// the mean colour. Where that is left to the consumer, the box gets the nearest levels to the
/// mean. After ten boxes that do not fit, nothing is erased.
struct RandomErasing {
  double probability = 0.5;
  /// As a share of the image's area.
  Range area = {0.02, 0.33};
  /// Height over width, as in torchvision, drawn on a logarithmic scale.
  Range ratio = {0.3, 3.3};
};

/// Later releases may add alternatives.
using Operation = std::variant<RandomResizedCrop, DistortedBoxCrop, CenterCrop, CentralFraction,
                               RandomCrop, CropOrPad, Pad, Resize, ResizeShortSide, RandomFlip,
                               RandomBrightness, RandomSaturation, RandomContrast, RandomHue, Clamp,
                               Grayscale, Normalize, Standardize, PixelOperation, ColorJitter,
                               RandAugment, TrivialAugmentWide, RandomErasing, ShrinkToFit>;

}  // namespace stoker::image
