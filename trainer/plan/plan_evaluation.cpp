#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "stoker/pipeline/formats/image_folder.h"
#include "stoker/pipeline/input/recipe.h"
#include "stoker/pipeline/layout/finding.h"
#include "stoker/trainer/checkpoint/checkpoint_files.h"
#include "stoker/trainer/checkpoint/run_folder.h"
#include "stoker/trainer/models/table.h"
#include "stoker/trainer/plan.h"
#include "stoker/trainer/plan/class_matching.h"
#include "stoker/trainer/plan/planning.h"
#include "stoker/trainer/plan/run_split.h"

namespace stoker {
namespace {

Checkpoint read_weights(const EvaluationRequest& request, bool prefers_averages) {
  Checkpoint checkpoint =
      detail::read_together(request.checkpoint_path, request.workers, request.on_notice);
  detail::choose_weights(request, prefers_averages, checkpoint);
  return checkpoint;
}

// What is known of the model, from its checkpoint's description or else from its weights.
ClassifierOptions model_of(const Checkpoint& checkpoint, const EvaluationRequest& request) {
  ClassifierOptions model{.channels = 0};
  if (!checkpoint.task.empty()) {
    model = parse_classifier(checkpoint.task);
  } else if (request.model_file.empty()) {
    if (!request.model_name.empty()) detail::find_architecture(request.model_name);
    model = detail::recognise(checkpoint.weights, request.model_name).value_or(model);
  }
  if (!request.model_name.empty()) model.model_name = request.model_name;
  if (!request.model_file.empty()) {
    model.model_name = detail::torchscript.name;
    model.model_file = request.model_file;
  }
  if (model.model_name.empty()) {
    throw ConfigError(
        fmt::format("{} holds weights alone, and of no built-in model at its usual size. Say whose "
                    "they are with "
                    "--model_name or --model_file.",
                    request.checkpoint_path.string()));
  }
  if (checkpoint.task.empty())
    detail::describe_together(request.checkpoint_path, request.input, request.workers, model);
  if (request.input.num_classes != 0) model.num_classes = request.input.num_classes;
  return model;
}

// A run that was not told to resize has seen small pictures padded. A larger one is shrunk for it,
// unless `crops` says that the run may have been meant to see its middle.
void take_unset_from(const ClassifierOptions& model, const Checkpoint& checkpoint, bool crops,
                     const Catalog& data, InputOptions& input) {
  detail::take_unset_from_training(model, data, input);
  if (!input.flip) input.flip = model.flip;
  if (input.labels_offset == 0) input.labels_offset = model.labels_offset;
  detail::take_unset_from_model(model.model_name, input);
  if (!checkpoint.task.empty() && input.resize.empty() && input.dataset_dir.empty() &&
      detail::only_crops(model.preprocessing_name) &&
      detail::only_crops(input.preprocessing_name)) {
    input.resize = crops ? "none" : "shrink";
  }
}

// Where the names of a model's classes can be given.
std::string names_file(const Checkpoint& checkpoint, const EvaluationRequest& request) {
  if (!checkpoint.task.empty() || !request.workers.is_chief())
    return "a labels.txt beside the class folders";
  return detail::resolve_checkpoint_path(request.checkpoint_path).replace_filename("labels.txt");
}

// Both sides of the data that the request's validation_split divides.
detail::Data find_undivided(InputOptions options) {
  if (options.validation_split > 0) options.is_training = true;
  options.validation_split = 0;
  return find_data(options);
}

// Data that has no split to evaluate on can still have the part that the run held out of train.
detail::Data find_held_out(const Checkpoint& checkpoint, EvaluationRequest& request) {
  InputOptions training = request.input;
  training.is_training = true;
  if (!detail::take_split(checkpoint, *find_data(training), request)) return nullptr;
  return find_data(request.input);
}

// The data is looked for first, since its errors are the likelier ones.
detail::Data find_data_and_weights(EvaluationRequest& request, detail::Data data,
                                   Checkpoint& checkpoint) {
  const InputOptions& options = request.input;
  try {
    if (!data) data = find_data(options);
  } catch (const ConfigError&) {
    if (options.validation_split > 0) throw;
    try {
      checkpoint = read_weights(request, /*prefers_averages=*/false);
      data = find_held_out(checkpoint, request);
    } catch (const ConfigError&) {  // NOLINT(bugprone-empty-catch): the first error is reported.
    }
    if (!data) throw;
    return data;
  }
  detail::require_images(*data);
  checkpoint = read_weights(request, /*prefers_averages=*/false);
  const bool is_divided = options.validation_split > 0 && detail::is_image_folder(*data);
  const bool changed =
      detail::take_split(checkpoint, is_divided ? *find_undivided(options) : *data, request);
  return changed ? find_data(options) : data;
}

EvaluationPlan assemble(const InputOptions& options, const detail::Data& data,
                        Checkpoint checkpoint, const ClassifierOptions& model,
                        Placement placement) {
  Input input = make_input(options, data);
  ClassifierOptions classifier = detail::classifier_for(input);
  classifier.model_name = model.model_name;
  classifier.model_file = model.model_file;
  classifier.num_classes = model.num_classes;
  classifier.class_names = model.class_names;
  classifier.label_map = model.label_map;
  return {std::move(input), std::move(checkpoint), std::move(classifier), std::move(placement)};
}

}  // namespace

EvaluationPlan plan_evaluation(EvaluationRequest request, std::shared_ptr<const Catalog> data) {
  InputOptions& options = request.input;
  if (request.checkpoint_path.empty() && !options.dataset_dir.empty())
    request.checkpoint_path = slim_train_dir();
  detail::check_evaluation(request);
  Checkpoint checkpoint;
  data = find_data_and_weights(request, std::move(data), checkpoint);
  ClassifierOptions model = model_of(checkpoint, request);
  const std::int64_t given_offset = options.labels_offset;
  const RunSettings& trained = checkpoint.settings;
  take_unset_from(model, checkpoint,
                  trained.contains("preprocessing_name") || trained.contains("dataset_dir"), *data,
                  options);
  const bool took_fields = detail::take_fields_from_run(trained, *data, options);
  if (took_fields || options.labels_offset != given_offset) data = find_data(options);
  Placement placement = detail::place(request.placement, request.workers, options);
  if (model.num_classes == 0)
    model.num_classes = detail::count_dataset_together(options, data, request.workers).classes;
  model.label_map = detail::match_classes(*data, model, names_file(checkpoint, request), options);
  return assemble(options, data, std::move(checkpoint), model, std::move(placement));
}

EvaluationPlan plan_prediction(EvaluationRequest request) {
  InputOptions& options = request.input;
  detail::check_evaluation(request);
  if (options.data.empty()) throw ConfigError("name some pictures, or a folder of them.");
  const detail::Data data =
      detail::open_unlabelled_images(detail::expand_patterns(options.data, options.remote));
  if (data->files().empty())
    throw ConfigError(fmt::format("there is no picture in {}.", options.data.front()));

  const std::filesystem::path best = detail::best_folder(request.checkpoint_path);
  if (newest_checkpoint(best)) request.checkpoint_path = best;
  Checkpoint checkpoint = read_weights(request, /*prefers_averages=*/true);
  ClassifierOptions model = model_of(checkpoint, request);
  model.num_classes = std::max<std::int64_t>(model.num_classes, 1);
  take_unset_from(model, checkpoint, /*crops=*/false, *data, options);
  options.labels_offset = 0;
  options.num_classes = 1;
  Placement placement = detail::place(request.placement, request.workers, options);
  return assemble(options, data, std::move(checkpoint), model, std::move(placement));
}

}  // namespace stoker
