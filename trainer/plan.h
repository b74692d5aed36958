#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "stoker/pipeline/input.h"
#include "stoker/trainer/classifier.h"
#include "stoker/trainer/evaluation.h"
#include "stoker/trainer/trainer.h"

// These turn the settings of `stoker train`, `eval` and `predict` into all that those commands run.
// A plan is plain data, which can be changed before it is used:
//
//     TrainingPlan plan = plan_training({.input = {.data = {"flowers/"}}});
//     Trainer trainer(*make_classifier(plan.classifier), std::move(plan.input.batches),
//                     plan.input.run, plan.trainer);

namespace stoker {

/// The settings of `stoker train`. What is left unset gets TF-Slim's default if the input has a
/// `dataset_dir`, so that Slim's command lines keep their meaning. Those are `inception_v3` with
/// the model's own recipe and size, `rmsprop` at an exponentially decaying rate of 0.01, no end,
/// and `slim_train_dir()`.
///
/// Otherwise the defaults make a first run learn and end:
///
/// - The model is that of `checkpoint_path`. Without one it is `lenet` for images of up to 28
///   pixels, `cifarnet` for up to 64, and `resnet18` for larger ones.
/// - The recipe and the image size are those that the first weights were trained on. Without any,
///   images of up to 64 pixels keep their own size, under the recipe `lenet` or `cifarnet`. Larger
///   ones get the model's size, under `imagenet`.
/// - The optimizer is `adam`, with an epsilon of 1e-8.
/// - The rate is fixed. For `adam` and `adamw` it is 0.001, or 0.0003 from first weights, and for
///   the others it is 0.01.
/// - Unless the input has `num_epochs`, the run takes ten epochs, and at least 300 steps, or 100
///   from first weights.
/// - The folder is the one under `runs/` where the same command is unfinished, or else a new
///   `runs/<model>-<number>`.
struct TrainingRequest {
  /// Its numbers of clones and workers give way to `placement` and `workers`, and its seed keys the
  /// trainer too.
  InputOptions input{.is_training = true};
  PlacementOptions placement;

  std::string model_name;
  std::filesystem::path model_file;
  std::optional<double> dropout_keep_prob;
  double label_smoothing = 0;
  OptimizerOptions optimizer;
  ScheduleOptions schedule;

  std::optional<std::uint64_t> max_number_of_steps;
  std::filesystem::path train_dir;
  double save_interval_secs = TrainerOptions{}.save_interval.count();
  std::size_t max_to_keep = TrainerOptions{}.max_to_keep;
  std::optional<double> save_summaries_secs;

  /// A step takes this many batches for each clone.
  std::size_t gradient_accumulation_steps = 1;
  Precision precision = Precision::float32;
  std::optional<double> moving_average_decay;

  /// First weights, as `read_checkpoint` takes it. See `WarmStart` for the rest.
  ///
  /// Without a `dataset_dir`, the model is recognised from the weights, and a last layer for
  /// another number of classes starts afresh. Training, evaluation and prediction read two files
  /// beside another program's weights, and settings that you give override them:
  ///
  /// - `config.json`, in timm's form, gives the image size, the interpolation, `crop_pct`, the crop
  ///   mode, the mean and the deviation, and the class names if it has `label_names`. A model in
  ///   Hugging Face's cache is refused without it, and other weights then get torchvision's recipe.
  /// - `labels.txt` gives the class names, one on each line, in the order of the logits.
  ///
  /// Weights without class names match only data with as many classes as they have. Folders then
  /// count in sorted order, empty ones included. Any other number is refused, with the path at
  /// which to name the classes. timm's ImageNet models come without names. This Python prints the
  /// WordNet ids that ImageNet's folders have, for a `labels.txt`:
  ///
  ///     from timm.data import ImageNetInfo
  ///     print(*ImageNetInfo().label_names(), sep="\n")
  std::filesystem::path checkpoint_path;
  std::vector<std::string> checkpoint_exclude_scopes;
  bool ignore_missing_vars = false;
  std::vector<std::string> trainable_scopes;

  /// Patterns of data to validate on, in place of the input's `validation_split`.
  std::vector<std::string> validation_data;
  /// The default is an epoch, and at least 20 steps.
  std::optional<std::uint64_t> eval_every_n_steps;

  /// These three are as in `TrainerOptions`. Without a `train_dir`, an unfinished run under runs/
  /// with the same settings is resumed, unless they are empty.
  Workers workers;
  RunSettings settings;
  std::function<void(const std::string&)> on_notice;
};

struct TrainingPlan {
  /// Its `batch_size` is that of a step, so the request's times the accumulation.
  Input input;
  DatasetStats stats;
  ClassifierOptions classifier;
  TrainerOptions trainer;
  /// The step at which the run will end, unless records are skipped. Empty if it has no end.
  std::optional<std::uint64_t> last_step;
  /// 0 if there is no validation.
  std::uint64_t validation_records = 0;
};

/// Looks at the data and the machine, and writes nothing. Throws ConfigError for settings that
/// cannot work, and DataError for data that cannot. `data` spares it a `find_data` of its own.
TrainingPlan plan_training(TrainingRequest request, std::shared_ptr<const Catalog> data = nullptr);

/// What is left unset comes from the checkpoint: the model, and the input's recipe and its
/// settings, image size, colours, classes and label offset. For another program's weights it comes
/// from the config.json beside them.
struct EvaluationRequest {
  /// Always one epoch.
  InputOptions input{.is_training = false, .batch_size = 100};
  PlacementOptions placement;
  /// Any path that `read_checkpoint` takes. With a `dataset_dir`, the default is Slim's folder.
  std::filesystem::path checkpoint_path;
  std::string model_name;
  std::filesystem::path model_file;
  /// Takes the weights' moving averages. By default a prediction does if there are any, and an
  /// evaluation does not.
  std::optional<bool> use_averages;
  Workers workers;
  std::function<void(const std::string&)> on_notice;
  /// Of the data that the run was trained on, it scores only what that run held out. Turn this off
  /// to score all of it.
  bool takes_run_split = true;
};

struct EvaluationPlan {
  Input input;
  /// Its `weights` are those to use.
  Checkpoint checkpoint;
  ClassifierOptions classifier;
  Placement placement;
};

/// The data's classes are matched to the checkpoint's by name, where both have names. Throws as
/// `plan_training` and `read_checkpoint` do, and ConfigError for a class that the model has not
/// learnt, or whose label nothing tells.
EvaluationPlan plan_evaluation(EvaluationRequest request,
                               std::shared_ptr<const Catalog> data = nullptr);

/// Plans an `evaluate` with `on_outputs`, on images with no labels: the input's `data` names files,
/// and folders to search. Of a run's folder it takes the best checkpoint, if there is one.
EvaluationPlan plan_prediction(EvaluationRequest request);

/// Slim's default for `train_dir` and `eval_dir`: tfmodel in the temporary folder.
std::filesystem::path slim_train_dir();

}  // namespace stoker
