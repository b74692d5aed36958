#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <span>
#include <variant>
#include <vector>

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

/// Red, green and blue. A grey image takes its brightness.
using Colour = std::array<std::uint8_t, 3>;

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

// Geometry: operations that move pixels. A sample's masks, boxes and key points move with them, and
// where an image gets a `fill`, a mask gets 255.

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

/// A box of `size` at a random place. A smaller image is a DataError, unless it `pads`.
struct RandomCrop {
  Size size;
  /// Puts a smaller image at a random place, as torchvision's `pad_if_needed` does.
  bool pads = false;
  Colour fill = {};
};

/// Centres the image on `size`, cutting what is too much and filling what is missing with black.
struct CropOrPad {
  Size size;
};

/// Adds pixels on every side.
struct Pad {
  int pixels = 0;
  Colour fill = {};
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

/// Swaps top and bottom.
struct RandomVerticalFlip {
  double probability = 0.5;
};

/// Scales the image until it just fits `size`, with its aspect ratio kept, and fills the rest.
struct Letterbox {
  Size size;
  Colour fill = {114, 114, 114};
  /// If not, the image lies at the top left.
  bool centred = true;
  Filter filter = Filter::antialiased;
};

/// Adds rows at the bottom and columns at the right, until both sides are multiples.
struct PadToMultiple {
  int multiple = 32;
  Colour fill = {};
};

/// torchvision's: the shorter side becomes one of `sides`, or less if the longer would then pass
/// `max_side`. With 0 there is no such limit.
struct RandomShortestSize {
  std::vector<int> sides;
  int max_side = 0;
  Filter filter = Filter::antialiased;
};

/// torchvision's: scales by the factor that fits the image into `size`, times a random one.
struct ScaleJitter {
  Size size;
  Range factor = {0.1, 2};
  Filter filter = Filter::antialiased;
};

/// torchvision's: puts the image anywhere on a canvas whose sides are `factor` times as long.
struct RandomZoomOut {
  Colour fill = {};
  Range factor = {1, 4};
  double probability = 0.5;
};

/// SSD's crop, as torchvision has it. It draws one of the `thresholds`, of which 1 means no crop,
/// and then a window whose intersection over union with some box reaches that. Boxes whose centres
/// lie outside are dropped. It is only for samples that have boxes.
struct RandomIoUCrop {
  /// As shares of the image's sides.
  Range sides = {0.3, 1};
  /// Width over height.
  Range ratio = {0.5, 2};
  std::vector<double> thresholds = {0, 0.1, 0.3, 0.5, 0.7, 0.9, 1};
  int attempts = 40;
};

/// torchvision's, about the image's centre. Angles are in degrees, and turn clockwise.
struct RandomAffine {
  Range degrees;
  /// The largest shifts, as shares of the width and of the height.
  double translate_x = 0;
  double translate_y = 0;
  Range scale = {1, 1};
  Range shear_x;
  Range shear_y;
  /// If not, each pixel is the nearest one.
  bool bilinear = false;
  Colour fill = {};
};

/// torchvision's, about the image's centre. Angles are in degrees, and turn anticlockwise.
struct RandomRotation {
  Range degrees;
  /// Makes the result large enough for the whole image.
  bool expands = false;
  bool bilinear = false;
  Colour fill = {};
};

/// torchvision's: moves each corner inwards by up to `distortion` of half of each side.
struct RandomPerspective {
  double distortion = 0.5;
  double probability = 0.5;
  bool bilinear = true;
  Colour fill = {};
};

/// Joins the image and three others on a canvas of twice `side` each way, as YOLO's does. The
/// longer side of each becomes `side`, and they meet at a random point of the canvas's middle half.
/// Otherwise the image lies alone in the middle. It must come first, and needs `make_input`, which
/// draws the others.
struct Mosaic {
  int side = 640;
  double probability = 1;
  Colour fill = {114, 114, 114};
};

/// torchvision's SanitizeBoundingBoxes: drops the objects whose boxes are now smaller than this.
struct DropSmallBoxes {
  double min_side = 1;
  double min_area = 1;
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

/// SSD's, as torchvision has it. Each of the four changes, and a random order of the channels, has
/// this `probability`.
struct RandomPhotometricDistort {
  Range brightness = {0.875, 1.125};
  Range contrast = {0.5, 1.5};
  Range saturation = {0.5, 1.5};
  Range hue = {-0.05, 0.05};
  double probability = 0.5;
};

/// Blurs by an odd `kernel_size` of weights along each axis. The image is mirrored beyond its
/// edges.
struct GaussianBlur {
  int kernel_size = 9;
  Range sigma = {0.1, 2};
};

/// Makes the channels equal, and keeps their number.
struct RandomGrayscale {
  double probability = 0.1;
};

/// Inverts the levels from `threshold` up.
struct RandomSolarize {
  double threshold = 128;
  double probability = 0.5;
};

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

struct RandomApply;
struct RandomChoice;

/// Later releases may add alternatives.
using Operation = std::variant<
    RandomResizedCrop, DistortedBoxCrop, CenterCrop, CentralFraction, RandomCrop, CropOrPad, Pad,
    Resize, ResizeShortSide, RandomFlip, RandomBrightness, RandomSaturation, RandomContrast,
    RandomHue, Clamp, Grayscale, Normalize, Standardize, PixelOperation, ColorJitter, RandAugment,
    TrivialAugmentWide, RandomErasing, ShrinkToFit, RandomVerticalFlip, Letterbox, PadToMultiple,
    RandomShortestSize, ScaleJitter, RandomZoomOut, RandomIoUCrop, RandomAffine, RandomRotation,
    RandomPerspective, Mosaic, DropSmallBoxes, RandomPhotometricDistort, GaussianBlur,
    RandomGrayscale, RandomSolarize, RandomApply, RandomChoice>;

// These two may hold geometry, operations on whole levels, and each other.

/// Applies all of its operations, or none.
struct RandomApply {
  std::vector<Operation> operations;
  double probability = 0.5;
};

/// Applies one of its operations, by their `weights`. Without those each is as likely.
struct RandomChoice {
  std::vector<Operation> operations;
  std::vector<double> weights;
};

}  // namespace stoker::image
