#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "stoker/pipeline/core/array.h"
#include "stoker/pipeline/image/operations.h"

namespace stoker::image {

/// CHW or HWC.
enum class Layout : bool { channels_first, channels_last };

/// How a file becomes the pixels that a recipe's operations start from.
struct Decoding {
  /// Decodes a JPEG at 1/2, 1/4 or 1/8 of the size, where what is resized stays as large as the
  /// result. It is faster for large pictures, and changes pixels slightly.
  bool dct_scaling = false;
  /// libjpeg's less accurate inverse DCT, for the pixels that TensorFlow gives. It is slower.
  bool fast_idct = false;
  /// Turns and mirrors a JPEG, PNG or WebP as its EXIF tag says, as a viewer does. A TIFF is
  /// always turned.
  bool exif_orientation = false;
  /// For masks: gives the numbers that the file stores, as grey levels, where decoding would turn
  /// them into colours. With 3 channels, each holds the number. It reads a GIF, a palette or grey
  /// PNG, BMP, PGM or PBM of up to 8 bits, and such a TIFF of 8. Any other file is a DataError.
  /// Resizes must be `Filter::nearest`. Masks that come as an image's targets need none of this.
  bool palette_indices = false;
  /// A larger image is a DataError, from its header. A 200-megapixel camera stays just below. A
  /// side may have 1,048,576 pixels.
  ///
  /// A size that the file's data is too short to fill is refused too, before any memory is taken.
  /// That cannot be told of a WebP, a compressed TIFF or an arithmetic JPEG, and the empty part of
  /// a GIF's screen or of a run-length BMP needs no data. So lower this limit for files that you do
  /// not trust.
  std::int64_t max_pixels = 200'000'000;
  /// The RGB colour that transparent pixels are blended on. Without one the alpha is dropped, and a
  /// picture that only its alpha shows is a DataError.
  std::optional<std::array<std::uint8_t, 3>> background;
  /// How many of a 16-bit image's bits are in use, from 8 to 16. With 0 the high byte is taken, and
  /// a picture that this leaves blank is a DataError.
  int bits_in_use = 0;
  /// Lets a pipeline remember where it can enter each JPEG, for quicker crops in later epochs.
  bool entry_points = true;
};

/// What a recipe makes of an image.
struct Output {
  DType dtype = DType::uint8;
  Layout layout = Layout::channels_last;
  int channels = 0;
  /// 0 where it varies by image.
  int height = 0;
  int width = 0;

  friend bool operator==(const Output&, const Output&) = default;
};

/// What is done to each image after decoding. An immutable value that any thread may read.
///
///     const Recipe recipe{RandomResizedCrop{.size = {160, 160}}, RandomFlip{}, Standardize{}};
///     const Recipe clamped = cifarnet_train().then(Clamp{-3, 3});
///     const Recipe compact = imagenet_train().with_dtype(DType::float16);
///
/// Operations apply in the order given, which must be: geometry and augmentation on whole levels,
/// operations on floats, `RandomErasing`. Geometry may also follow `Grayscale`, and a flip any
/// operation on floats but a `PixelOperation`. Saturation and hue come before `Normalize` and
/// `Standardize`. Any other order, and any setting out of range, is a ConfigError.
///
/// Resizing what is already resized or padded takes a second pass, and the pixels are rounded to
/// uint8 between the two. So does a `tf1_bilinear` or `nearest` resize after a flip.
///
/// **Agreement with the originals.** Evaluation was compared at each recipe's own size with
/// torchvision on Pillow, and with TensorFlow 2.19 and its accurate DCT. The pictures were 60
/// photographs of 500 x 375 pixels, and some of several megapixels. A level is 1/255 of the range.
///
/// | Recipe | Mean difference | Largest difference |
/// |---|---|---|
/// | `imagenet` | 0.27 levels | 1 level, since only Pillow rounds after each axis |
/// | `inception`, `vgg` | Below 0.00001 levels | Below 0.0001 levels |
/// | `cifarnet` | Below 0.000001 deviations | Below 0.00001 deviations |
/// | `lenet` | 0 | 0 |
///
/// Augmentation was compared with torchvision 0.25 on Pillow 12.3:
///
/// - The 14 operations of RandAugment and TrivialAugment give the same bytes at every magnitude.
///   `ColorJitter` uses three of them.
/// - Nearest-neighbour resizing gives the same pixels.
/// - Bicubic resizing is within 1 level, and below 0.02 on average. Like Pillow's, it gives whole
///   levels, also as floats.
/// - `ColorJitter`'s hue is within 1 level of torchvision's on tensors. Pillow rounds hues to 8
///   bits, and Stoker does not.
/// - Affine maps, rotation, perspective, blur, grey and solarising are within 1 level of v2's on
///   tensors, except where a pixel's centre falls on a border. Boxes and key points are within
///   0.001 pixels.
/// - A rotation that expands gives the same pixels. Stoker's boxes follow those pixels, whereas
///   torchvision's lie up to a pixel beside its own.
///
/// The tests make these comparisons on small images, and also compare TensorFlow's colour
/// operations and the distributions of the random boxes. The scripts in tests/reference record
/// their expected values.
///
/// On one kind of processor the output is the same bit for bit. Between instruction sets, floats
/// may differ in their last bits, so a value near a half may round to the other level.
class Recipe {
 public:
  /// Decodes, and does nothing else.
  Recipe() = default;
  Recipe(std::initializer_list<Operation> operations);
  explicit Recipe(std::vector<Operation> operations);

  /// A copy with one more operation at its end.
  [[nodiscard]] Recipe then(Operation operation) const;

  /// A copy for which `keeps_grey` is true.
  [[nodiscard]] Recipe keeping_grey() const;

  /// A copy that gives float32, float16, bfloat16 or uint8. By default a recipe gives float32 if it
  /// has an operation on floats, and else uint8.
  ///
  /// With uint8, a `Normalize` that ends the operations on floats is left to the consumer. Throws
  /// ConfigError if the values before it can leave the range from 0 to 255.
  [[nodiscard]] Recipe with_dtype(DType dtype) const;

  /// By default channels come first if the recipe has an operation on floats, and else last.
  [[nodiscard]] Recipe with_layout(Layout layout) const;

  /// Throws ConfigError for a setting out of range, or if a resize would blend `palette_indices`.
  [[nodiscard]] Recipe with_decoding(const Decoding& decoding) const;

  const Decoding& decoding() const noexcept { return decoding_; }

  /// What is left to the consumer of uint8 output, if anything.
  std::optional<Normalize> deferred_normalize() const;

  /// Whether data that is known to be grey should stay one channel, rather than become RGB.
  bool keeps_grey() const noexcept { return keeps_grey_; }

  std::span<const Operation> operations() const noexcept { return operations_; }

  /// The result for images decoded to 1 or 3 `channels`. Throws ConfigError if the recipe cannot
  /// work on that many.
  Output output(int channels) const;

 private:
  std::vector<Operation> operations_;
  bool keeps_grey_ = false;
  std::optional<DType> dtype_;
  std::optional<Layout> layout_;
  Decoding decoding_;
};

/// torchvision's ImageNet recipe: random resized crop, flip, and ImageNet's means and deviations.
Recipe imagenet_train(int size = 224);
/// Resizes the short side to size * 256 / 224, and takes the centre.
Recipe imagenet_eval(int size = 224);

/// Slim's recipe for Inception, MobileNet and NASNet, in its fast mode. Values run from -1 to 1.
Recipe inception_train(int size = 299);
Recipe inception_eval(int size = 299);

/// Slim's recipe for VGG and its ResNets, which subtracts the means. `size` is at most 256.
Recipe vgg_train(int size = 224);
Recipe vgg_eval(int size = 224);

/// Slim's recipe for CIFAR, which standardises each image. Keeps grey.
Recipe cifarnet_train(int size = 32);
Recipe cifarnet_eval(int size = 32);

/// Slim's recipe for MNIST, for training and evaluation: crop or pad, (x - 128) / 128. Keeps grey.
Recipe lenet(int size = 28);

/// A random resized crop of a quarter of the area or more, a flip, and ImageNet's statistics.
Recipe segmentation_train(int size = 512);
/// The whole image in a letterbox.
Recipe segmentation_eval(int size = 512);

/// torchvision's recipe for SSD: photometric distortion, zoom out, IoU crop, resize and flip.
/// Values run from 0 to 1, since torchvision's detectors normalise by themselves.
Recipe detection_train(int size = 512);
/// YOLO's: a mosaic, scaled by up to a half and shifted by up to a tenth, and then distorted and
/// flipped.
Recipe detection_mosaic(int size = 512, double probability = 1);
/// Stretches the whole image.
Recipe detection_eval(int size = 512);

/// CLIP's: a bicubic crop of 90% of the area or more, and its own statistics.
Recipe clip_train(int size = 224);
Recipe clip_eval(int size = 224);

/// SimCLR's two views, and DINOv2's two large and eight small ones.
std::vector<Recipe> simclr_views(int size = 224);
std::vector<Recipe> dino_views(int size = 224);

/// Decodes only: RGB, uint8, HWC.
Recipe none();

struct RecipeOptions {
  /// The output's height and width, or 0 for the size that goes with the name. `none` has none.
  int image_size = 0;
  bool is_training = true;
};

/// One of the recipes above, by its name ("inception") or a model's ("mobilenet_v2"). An unknown
/// name is a ConfigError that suggests the nearest one.
Recipe named_recipe(std::string_view name, const RecipeOptions& options = {});

/// The views that training has under the name "simclr" or "dino", of which `named_recipe` gives the
/// first. Any other name has none, and nor has evaluation.
std::vector<Recipe> named_views(std::string_view name, const RecipeOptions& options = {});

}  // namespace stoker::image
