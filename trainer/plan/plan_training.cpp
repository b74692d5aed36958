#include <algorithm>
#include <cmath>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "stoker/pipeline/input/recipe.h"
#include "stoker/pipeline/layout/saved_reading.h"
#include "stoker/trainer/distributed/collectives.h"
#include "stoker/trainer/loop/require.h"
#include "stoker/trainer/models/table.h"
#include "stoker/trainer/plan.h"
#include "stoker/trainer/plan/class_matching.h"
#include "stoker/trainer/plan/planning.h"
#include "stoker/trainer/plan/run_choice.h"
#include "stoker/trainer/plan/run_split.h"

namespace stoker {
namespace {

namespace fs = std::filesystem;
using detail::Data;

// Images up to this size are used as they are. Larger ones are taken for photographs.
constexpr int small_image = 64;
constexpr int mnist_image = 28;
// A run that is given no end lasts this many epochs, but at least this many steps.
constexpr double default_epochs = 10;
constexpr double default_min_steps = 300;
constexpr double default_min_steps_from_weights = 100;
constexpr double min_steps_between_validations = 20;

// The longest side among the first few images.
int measure_images(const InputOptions& options, const Data& data) {
  const InputOptions sample{.preprocessing_name = "none",
                            .is_training = false,
                            .labels_offset = options.labels_offset,
                            .num_classes = options.num_classes,
                            .background = options.background,
                            .bits_in_use = options.bits_in_use,
                            .max_pixels = options.max_pixels,
                            .batch_size = 8,
                            .interleave = options.interleave,
                            .memory_budget = options.memory_budget,
                            .on_error = options.on_error,
                            .max_errors = options.max_errors};
  Input input = make_input(sample, data);
  std::string first_problem;
  input.run.on_skip = [&](const DataError& error) {
    if (first_problem.empty()) first_problem = std::string(" The first is ") + error.what();
  };
  const std::optional<Batch> batch = std::move(input.batches).start(input.run).next();
  if (!batch) throw DataError("none of the records can be read as an image." + first_problem);
  const Shape& shape = (*batch)["image"].shape();
  return static_cast<int>(std::max(shape[1], shape[2]));
}

// The recipes for small images are chosen only at the images' own size.
void fit_input_to_images(InputOptions& input, const std::string& model_name, const Data& data) {
  const int side = measure_images(input, data);
  std::string& recipe = input.preprocessing_name;
  if (side <= small_image && (input.image_size == 0 || input.image_size == side)) {
    const bool by_size = model_name.empty() || model_name == detail::torchscript.name;
    const bool lenet = by_size ? side <= mnist_image : model_name == "lenet";
    if (recipe.empty()) recipe = lenet ? "lenet" : "cifarnet";
    if (detail::only_crops(recipe)) input.image_size = side;
  }
  if (recipe.empty()) recipe = "imagenet";
}

// Weights expect the input that they were trained on, whatever these images are like. How a run
// fitted its own pictures to that input says nothing of these.
void fit_input_to_weights(TrainingRequest& request, const Checkpoint& first, const Catalog& data) {
  ClassifierOptions trained{.model_name = request.model_name, .channels = 0};
  if (first.task.empty()) {
    detail::describe_together(request.checkpoint_path, request.input, request.workers, trained);
  } else {
    trained = parse_classifier(first.task);
    if (detail::only_crops(trained.preprocessing_name)) trained.resize.clear();
  }
  // Slim's command lines keep the model's own recipe, unless the weights have said what they need.
  if (request.input.dataset_dir.empty() || !trained.mean.empty())
    detail::take_unset_from_training(trained, data, request.input);
}

// A run whose checkpoint has no `resize` did not resize before it cropped.
void fit_input_to_run(const ClassifierOptions& run, const Catalog& data, InputOptions& input) {
  detail::take_unset_from_training(run, data, input);
  if (!input.flip) input.flip = run.flip;
  if (input.resize.empty() && detail::only_crops(input.preprocessing_name)) input.resize = "none";
}

std::string model_for(int image_size) {
  if (image_size <= mnist_image) return "lenet";
  return image_size <= small_image ? "cifarnet" : "resnet18";
}

// The checkpoint that the run will go on from, without its arrays. Only the chief looks.
std::optional<Checkpoint> find_run(TrainingRequest& request) {
  if (request.train_dir.empty() && !request.input.dataset_dir.empty())
    request.train_dir = slim_train_dir();
  std::optional<Checkpoint> newest;
  if (request.workers.is_chief()) {
    if (request.train_dir.empty() && !request.settings.empty()) {
      request.train_dir = detail::unfinished_run("runs", request.settings).value_or("");
    }
    if (!request.train_dir.empty() && newest_checkpoint(request.train_dir))
      newest = read_checkpoint(request.train_dir, CheckpointParts::without_arrays);
  }
  return detail::broadcast(request.workers, std::move(newest));
}

// Returns the data as the resumed run read it. Its next checkpoints must name the fields too.
Data with_fields_of_run(const Checkpoint& resumed, TrainingRequest& request, Data data) {
  InputOptions& input = request.input;
  if (!detail::take_fields_from_run(resumed.settings, *data, input)) return data;
  if (!input.image_field.empty()) request.settings["image_field"] = input.image_field;
  if (!input.label_field.empty()) request.settings["label_field"] = input.label_field;
  return find_data(input);
}

// Leaves the name empty where the images are to decide.
void choose_model(TrainingRequest& request, const Checkpoint& weights) {
  std::string& name = request.model_name;
  if (!request.model_file.empty()) {
    name = detail::torchscript.name;
  } else if (name.empty() && !request.input.dataset_dir.empty()) {
    name = "inception_v3";
  } else if (name.empty() && !request.checkpoint_path.empty()) {
    const auto model = weights.task.empty() ? detail::recognise(weights.weights, "")
                                            : parse_classifier(weights.task);
    if (!model) {
      throw ConfigError(
          fmt::format("{} holds the weights of no built-in model. Say whose they are with "
                      "--model_name or --model_file.",
                      request.checkpoint_path.string()));
    }
    name = model->model_name;
    request.model_file = model->model_file;
  }
  // A mistyped name should not have to wait for a pass over the data.
  if (!name.empty()) detail::find_architecture(name);
}

// Weights for another number of classes serve in all but the layers that give the logits.
void exclude_heads(const ClassifierOptions& model, WarmStart& start, const detail::Notice& notice) {
  std::int64_t classes_before = 0;
  for (const auto& [name, shape] : detail::shapes_of(*make_classifier(model))) {
    const auto stored = start.weights.find(name);
    if (stored == start.weights.end() || shape.empty() || shape[0] != model.num_classes) continue;
    const Shape& found = stored->second.shape();
    if (found == shape || found.size() != shape.size() ||
        !std::equal(shape.begin() + 1, shape.end(), found.begin() + 1))
      continue;
    start.exclude_scopes.push_back(name);
    classes_before = found[0];
  }
  if (classes_before == 0 || !notice) return;
  notice(fmt::format(
      "--checkpoint_path is for {} classes, so the last layer starts afresh for these {}.",
      classes_before, model.num_classes));
}

// The rate does not decay, so that it does not depend on when the run is to end.
void choose_for_newcomer(TrainingRequest& request, double steps_per_epoch) {
  const bool from_weights = !request.checkpoint_path.empty();
  std::string& optimizer = request.optimizer.name;
  if (optimizer.empty()) optimizer = "adam";
  if (optimizer == "adam" || optimizer == "adamw") {
    request.optimizer.epsilon = request.optimizer.epsilon.value_or(1e-8);
    request.schedule.learning_rate =
        request.schedule.learning_rate.value_or(from_weights ? 0.0003 : 0.001);
  }
  if (request.schedule.decay_type.empty()) request.schedule.decay_type = "fixed";
  if (!request.max_number_of_steps && !request.input.num_epochs) {
    request.max_number_of_steps = static_cast<std::uint64_t>(
        std::max(from_weights ? default_min_steps_from_weights : default_min_steps,
                 std::ceil(default_epochs * steps_per_epoch)));
  }
  if (request.train_dir.empty())
    request.train_dir =
        detail::new_run("runs", request.model_name, request.settings, request.on_notice);
}

std::uint64_t global_batch(const InputOptions& input) {
  return input.batch_size * input.num_clones * input.worker_replicas;
}

std::optional<std::uint64_t> last_step(const InputOptions& input, std::uint64_t records,
                                       std::optional<std::uint64_t> max_number_of_steps) {
  const std::uint64_t epochs = input.num_epochs.value_or(input.is_training ? endless : 1);
  if (epochs >= endless / records) return max_number_of_steps;
  const std::uint64_t rows = epochs * records;
  const bool short_batch = rows % global_batch(input) != 0 && !input.drop_remainder;
  return std::min(rows / global_batch(input) + (short_batch ? 1 : 0),
                  max_number_of_steps.value_or(endless));
}

// As the training's input, with none of what only training does.
InputOptions validation_input(const TrainingRequest& request, const Input& training) {
  InputOptions options = training.options;
  if (!request.validation_data.empty()) {
    if (options.validation_split > 0)
      throw ConfigError("give --validation_split or --validation_data, not both.");
    options.data = request.validation_data;
    options.dataset_dir.clear();
    options.dataset_name = InputOptions().dataset_name;
    options.data_weights.clear();
    options.dataset_split_name = "auto";
    options.prefers_validation = true;
  }
  options.is_training = options.drop_remainder = false;
  options.shuffle = false;
  options.num_epochs = 1;
  options.common_queue_min = options.common_queue_capacity = std::nullopt;
  options.batch_size /= request.gradient_accumulation_steps;
  if (options.cache == "memory") {  // It would not outlast one pass.
    options.cache.clear();
    options.cache_image_size = 0;
  }
  return options;
}

void add_validation(const TrainingRequest& request, double steps_per_epoch, TrainingPlan& plan) {
  if (request.validation_data.empty() && request.input.validation_split == 0) {
    if (!request.eval_every_n_steps) return;
    throw ConfigError("--eval_every_n_steps needs --validation_split or --validation_data.");
  }
  InputOptions options = validation_input(request, plan.input);
  const Data data = find_data(options);
  ClassifierOptions model = plan.classifier;
  model.label_map =
      detail::match_classes(*data, model, "a labels.txt beside the training data", options);
  plan.validation_records = detail::count_dataset_together(options, data, request.workers).records;

  plan.trainer.validation = {
      .score =
          [=](const Arrays& weights, const EvaluationOptions& evaluation) {
            Input input = make_input(options, data);
            return evaluate(*make_classifier(model), weights, std::move(input.batches), input.run,
                            evaluation);
          },
      .every_n_steps = request.eval_every_n_steps.value_or(static_cast<std::uint64_t>(
          std::max(min_steps_between_validations, std::ceil(steps_per_epoch)))),
      .metric = "accuracy"};
}

}  // namespace

fs::path slim_train_dir() {
  return fs::temp_directory_path() / "tfmodel";
}

TrainingPlan plan_training(TrainingRequest request, std::shared_ptr<const Catalog> data) {
  InputOptions& options = request.input;
  const bool as_slim = !options.dataset_dir.empty();
  const auto accumulation = static_cast<double>(request.gradient_accumulation_steps);
  detail::require("gradient_accumulation_steps", accumulation,
                  accumulation >= 1 && accumulation <= 65'536, "1 to 65536");
  options.batch_size *= request.gradient_accumulation_steps;
  if (!data) data = find_data(options);
  detail::require_images(*data);

  const std::optional<Checkpoint> resumed = find_run(request);
  if (resumed) data = with_fields_of_run(*resumed, request, data);
  const bool same_data = resumed && detail::is_state_of(*data, resumed->position);
  if (resumed) detail::keep_split(*resumed, request.train_dir, *data, options);
  Checkpoint first;
  if (!resumed && !request.checkpoint_path.empty()) {
    first = detail::read_together(request.checkpoint_path, request.workers, request.on_notice);
  }
  choose_model(request, resumed ? *resumed : first);
  Placement placement = detail::place(request.placement, request.workers, options);

  const DatasetStats stats = detail::count_dataset_together(options, data, request.workers);
  options.num_classes = stats.classes;
  const ClassifierOptions run = resumed ? parse_classifier(resumed->task) : ClassifierOptions();
  if (resumed) {
    fit_input_to_run(run, *data, options);
  } else if (!request.checkpoint_path.empty()) {
    fit_input_to_weights(request, first, *data);
  } else if (!as_slim) {
    fit_input_to_images(options, request.model_name, data);
  }
  if (!request.model_name.empty()) detail::take_unset_from_model(request.model_name, options);
  TrainingPlan plan{.input = make_input(options, data), .stats = stats};

  plan.classifier = detail::classifier_for(plan.input);
  if (request.model_name.empty()) request.model_name = model_for(plan.classifier.image_size);
  plan.classifier.model_name = request.model_name;
  plan.classifier.model_file = request.model_file;
  plan.classifier.dropout_keep_prob = request.dropout_keep_prob;
  plan.classifier.label_smoothing = request.label_smoothing;
  plan.classifier.split = detail::split_of(*data, options);
  // Only a choice is stored, so that other pictures are still fitted to the model by default.
  if (plan.classifier.resize == "none" && (resumed ? run.resize.empty() : options.resize.empty()))
    plan.classifier.resize.clear();
  // The same labels on the same files are the same classes, however their names are now read.
  if (same_data && run.class_names.size() == plan.classifier.class_names.size())
    plan.classifier.class_names = run.class_names;

  const double steps_per_epoch =
      static_cast<double>(stats.records) / static_cast<double>(global_batch(options));
  if (!as_slim) choose_for_newcomer(request, steps_per_epoch);
  if (request.optimizer.name.empty()) request.optimizer.name = "rmsprop";
  plan.last_step = last_step(options, stats.records, request.max_number_of_steps);
  plan.trainer = detail::trainer_options(request, std::move(placement), std::move(first.weights));
  plan.trainer.schedule = make_schedule(request.schedule, steps_per_epoch, plan.last_step);
  plan.trainer.hyperparameters["learning_rate"] = fmt::to_string(
      request.schedule.learning_rate.value_or(ScheduleOptions::default_learning_rate));
  if (!as_slim && !plan.trainer.warm_start.weights.empty()) {
    exclude_heads(plan.classifier, plan.trainer.warm_start, request.on_notice);
  }
  add_validation(request, steps_per_epoch, plan);
  return plan;
}

}  // namespace stoker
