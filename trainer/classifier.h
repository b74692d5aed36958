#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "stoker/pipeline/core/array.h"
#include "stoker/pipeline/image/operations.h"
#include "stoker/trainer/task.h"

namespace stoker {

/// What a run has held out of its data. See `InputOptions::validation_split`.
struct RunSplit {
  double validation_split = 0;
  std::string split_by;
  /// The data's own name for the split that was divided, if it has any.
  std::string name;
  /// Hashes by which the data's files are known again.
  std::string files;
};

/// An image classifier.
struct ClassifierOptions {
  /// One of `model_names()`, unless there is a `model_file`.
  std::string model_name;
  /// A TorchScript module from NCHW images to logits, or to a tuple of those and auxiliary ones.
  ///
  /// It trains from the weights in the file, and gets float32 images. Its parameters and buffers
  /// are what checkpoints hold and what moves to a GPU, and a tensor that is a plain attribute is
  /// neither. Weight decay applies to the parameters with two or more axes. Its random operations
  /// are keyed by seed, step and clone, so a run repeats and resumes to the bit. A traced module
  /// stays in the mode that it was traced in, so script one that has dropout or batch norm.
  std::filesystem::path model_file;
  std::int64_t num_classes = 0;
  int channels = 3;
  /// The side of its square images.
  int image_size = 0;

  /// These, down to `split`, are only stored, so that the weights can be given the same input
  /// again. See `InputOptions`.
  std::string preprocessing_name;
  std::int64_t labels_offset = 0;
  /// By label, once the offset is subtracted. Can be empty.
  std::vector<std::string> class_names;
  std::string interpolation;
  bool exif_orientation = false;
  bool use_grayscale = false;
  std::string resize;
  std::optional<bool> flip;
  std::vector<double> mean;
  std::vector<double> std;
  double crop_pct = 0;
  std::string background;
  int bits_in_use = 0;
  std::optional<RunSplit> split;

  /// These two shape training alone, and are not stored. A `dropout_keep_prob` of 1 is no dropout,
  /// and by default it is the model's own.
  std::optional<double> dropout_keep_prob;
  double label_smoothing = 0;

  /// These three say how the batches arrive, and are not stored: the weights are the same either
  /// way.
  bool channels_last = false;
  /// Applied on the device. See `Input::normalize`.
  std::optional<image::Normalize> normalize;
  /// The model's label for each of the batches' labels. Empty if they are the same.
  std::vector<std::int64_t> label_map;
};

/// The built-in models. All adapt to the data's channels, size and classes, and compute with the
/// channels last. Their own image sizes and recipes are given in brackets:
///
/// - `lenet` (28, `lenet`) and `cifarnet` (32, `cifarnet`) have TF-Slim's structure and names.
/// - `inception_v3` (299, `inception`) is torchvision's, with its auxiliary head.
/// - `mobilenet_v2`, `mobilenet_v2_035` and `mobilenet_v2_140` (224, `inception`) are
///   torchvision's, at the widths 1, 0.35 and 1.4.
/// - `resnet18`, `resnet34`, `resnet50`, `resnet101` and `resnet152` (224, `imagenet`) are
///   torchvision's.
/// - `resnet_v1_50`, `_101`, `_152` and `_200` (224, `vgg`) are the same under Slim's names.
/// - `resnet_v2_50`, `_101`, `_152` and `_200` (224, `vgg`) are timm's `resnetv2`, with
///   pre-activation.
///
/// Weight decay applies to convolution and dense weights, but not to depthwise ones. In `cifarnet`
/// it applies only to the two hidden dense layers.
std::vector<std::string> model_names();

/// A task on the fields `image` and `label` (int64), with softmax cross-entropy as its loss, and
/// the metrics `accuracy` and `recall_5`. Images of any type become float32 on the device. In a
/// batch from `Samples::mix` the loss takes both labels by their weights, and the metrics the
/// heavier. In training an auxiliary head's loss counts 0.4 times. Its outputs are the logits, and
/// its embeddings the last layer's input, or a TorchScript module's logits.
///
/// Throws ConfigError for an unknown model or a setting out of range.
///
/// With a `label_smoothing` of e and C classes, the target is `onehot * (1 - e) + e / C`.
std::unique_ptr<Task> make_classifier(ClassifierOptions options);

/// The options in a classifier's `Checkpoint::task`. Throws ConfigError if it is another task's.
ClassifierOptions parse_classifier(std::string_view description);

namespace detail {
/// The shape of each of a task's variables.
std::map<std::string, Shape> shapes_of(const Task& task);
}  // namespace detail

}  // namespace stoker
