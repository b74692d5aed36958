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

std::vector<std::string> model_names();

/// A task on the fields `image` and `label` (int64), with softmax cross-entropy as its loss, and
/// the metrics `accuracy` and `recall_5`. Images of any type become float32 on the device. In a
/// batch from `Samples::mix` the loss takes both labels by their weights, and the metrics the
/// heavier. In training an auxiliary head's loss counts 0.4 times. Its outputs are the logits, and
/// its embeddings the last layer's input, or a TorchScript module's logits.
///
/// Throws ConfigError for an unknown model or a setting out of range.
std::unique_ptr<Task> make_classifier(ClassifierOptions options);

/// The options in a classifier's `Checkpoint::task`. Throws ConfigError if it is another task's.
ClassifierOptions parse_classifier(std::string_view description);

namespace detail {
/// The shape of each of a task's variables.
std::map<std::string, Shape> shapes_of(const Task& task);
}  // namespace detail

}  // namespace stoker
