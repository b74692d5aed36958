#include "stoker/trainer/plan/planning.h"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "stoker/pipeline/formats/image_folder.h"
#include "stoker/pipeline/input/presets.h"
#include "stoker/pipeline/layout/class_names.h"
#include "stoker/trainer/checkpoint/checkpoint_files.h"
#include "stoker/trainer/distributed/collectives.h"
#include "stoker/trainer/models/classifier_json.h"
#include "stoker/trainer/models/table.h"
#include "stoker/trainer/plan/pretrained.h"

namespace stoker::detail {
namespace {

// No other variable of a built-in model has a first axis of this length.
constexpr std::int64_t some_classes = 7;

// How many classes the weights are for, if they are this model's.
std::optional<std::int64_t> classes_in(const Arrays& weights,
                                       const std::map<std::string, Shape>& shapes) {
  const auto known = [&](const auto& stored) { return shapes.contains(stored.first); };
  if (!std::ranges::all_of(weights, known)) return std::nullopt;
  std::int64_t classes = 0;
  for (auto [name, shape] : shapes) {
    const auto stored = weights.find(name);
    if (stored == weights.end()) {
      if (name.starts_with("AuxLogits.") || name.ends_with(".num_batches_tracked")) continue;
      return std::nullopt;
    }
    const Shape& found = stored->second.shape();
    if (!shape.empty() && !found.empty() && shape[0] == some_classes) classes = shape[0] = found[0];
    if (shape != found) return std::nullopt;
  }
  return classes;
}

}  // namespace

bool take_fields_from_run(const RunSettings& run, const Catalog& data, InputOptions& input) {
  if (is_image_folder(data)) return false;
  const auto take = [&](std::string_view name, std::string& own) {
    const auto stored = run.find(name);
    if (!own.empty() || stored == run.end() ||
        find_field(data.info().fields, stored->second) == nullptr)
      return false;
    own = stored->second;
    return true;
  };
  const bool took_image = take("image_field", input.image_field);
  const bool took_label = take("label_field", input.label_field);
  return took_image || took_label;
}

Placement place(PlacementOptions options, const Workers& workers, InputOptions& input) {
  if (input.worker_replicas != 1 && input.worker_replicas != workers.count()) {
    throw ConfigError(fmt::format("worker_replicas is {}, but there are {} workers. Leave it out.",
                                  input.worker_replicas, workers.count()));
  }
  options.local_count = workers.local_count();
  options.local_task = workers.local_task();
  Placement placement = place_clones(options);
  input.num_clones = placement.num_clones;
  input.worker_replicas = workers.count();
  input.task = workers.task();
  return placement;
}

DatasetStats count_dataset_together(const InputOptions& input, const Data& data,
                                    const Workers& workers) {
  return count_dataset(input, data, [&](const DatasetStats& own) {
    // The records of all, and then each one's classes.
    std::vector<double> figures(1 + workers.count());
    figures[0] = static_cast<double>(own.records);
    figures[1 + workers.task()] = static_cast<double>(own.classes);
    figures = sum(workers, figures);
    return DatasetStats{
        static_cast<std::uint64_t>(figures[0]),
        static_cast<std::int64_t>(*std::max_element(figures.begin() + 1, figures.end()))};
  });
}

Checkpoint read_together(const std::filesystem::path& path, const Workers& workers,
                         const Notice& notice) {
  std::optional<Checkpoint> checkpoint;
  if (workers.is_chief()) {
    checkpoint =
        read_checkpoint(path, CheckpointParts::without_optimizer_state, [&](const Error& damage) {
          if (notice) notice(fmt::format("{} The checkpoint before it is used.", damage.what()));
        });
  }
  return *broadcast(workers, std::move(checkpoint));
}

TrainerOptions trainer_options(const TrainingRequest& request, Placement placement, Arrays first) {
  TrainerOptions options{.placement = std::move(placement),
                         .optimizer = request.optimizer,
                         .seed = request.input.seed,
                         .max_number_of_steps = request.max_number_of_steps.value_or(endless),
                         .train_dir = request.train_dir,
                         .save_interval = std::chrono::duration<double>(request.save_interval_secs),
                         .max_to_keep = request.max_to_keep,
                         .batch_splits = request.gradient_accumulation_steps,
                         .precision = request.precision,
                         .moving_average_decay = request.moving_average_decay,
                         .warm_start = {std::move(first), request.checkpoint_exclude_scopes,
                                        request.ignore_missing_vars},
                         .trainable_scopes = request.trainable_scopes,
                         .workers = request.workers,
                         .settings = request.settings,
                         .on_notice = request.on_notice};
  if (request.save_summaries_secs) options.summary_interval.emplace(*request.save_summaries_secs);
  options.hyperparameters["batch_size"] =
      std::to_string(request.input.batch_size / std::max<std::size_t>(options.batch_splits, 1));
  return options;
}

void check_evaluation(EvaluationRequest& request) {
  InputOptions& options = request.input;
  if (options.num_epochs.value_or(1) != 1 || options.drop_remainder) {
    throw ConfigError(
        "evaluation counts every example once. Leave out --num_epochs and --drop_remainder.");
  }
  if (request.checkpoint_path.empty()) {
    throw ConfigError("name the model with --checkpoint_path: a run's folder, or a file.");
  }
  options.num_epochs = 1;
  options.mixup_alpha = options.cutmix_alpha = 0;  // Even with is_training, which only augments.
}

void choose_weights(const EvaluationRequest& request, bool prefers_averages,
                    Checkpoint& checkpoint) {
  const bool has_averages = !checkpoint.averages.empty();
  if (request.use_averages.value_or(prefers_averages && has_averages)) {
    if (!has_averages) {
      throw ConfigError(fmt::format(
          "{} has no moving averages, since it was not trained with --moving_average_decay.",
          request.checkpoint_path.string()));
    }
    checkpoint.weights = checkpoint.averages;
  } else if (has_averages && !request.use_averages && request.on_notice) {
    request.on_notice(
        "the checkpoint also has moving averages, which --moving_average_decay scores.");
  }
}

void require_images(const Catalog& data) {
  const FormatPreset* preset = preset_for(data.info());
  if (preset == nullptr) return;
  throw ConfigError(fmt::format("{} holds {}, which are for the plans in stoker::{}.", data.name(),
                                preset->format().description, preset->format().name));
}

void take_unset_from_model(const std::string& model_name, InputOptions& input) {
  const Architecture& architecture = find_architecture(model_name);
  if (input.preprocessing_name.empty()) input.preprocessing_name = architecture.preprocessing_name;
  if (input.image_size == 0) input.image_size = architecture.image_size;
}

void take_unset_from_training(const ClassifierOptions& trained, const Catalog& data,
                              InputOptions& input) {
  const auto take = []<class Value>(Value& own, const Value& stored) {
    if (own == Value()) own = stored;
  };
  take(input.preprocessing_name, trained.preprocessing_name);
  take(input.image_size, trained.image_size);
  if (input.preprocessing_name == trained.preprocessing_name) {
    take(input.interpolation, trained.interpolation);
    take(input.resize, trained.resize);
    take(input.crop_pct, trained.crop_pct);
    take(input.mean, trained.mean);
    take(input.std, trained.std);
  }
  const DataInfo& info = data.info();
  if (info.shape.empty()) {
    if (trained.exif_orientation) input.exif_orientation = true;
    take(input.bits_in_use, trained.bits_in_use);
  }
  if (info.shape.empty() || info.shape.at(2) == 4) take(input.background, trained.background);
  take(input.use_grayscale, trained.use_grayscale);
  if (!input.use_grayscale) take(input.channels, trained.channels);
}

void describe_together(const std::filesystem::path& path, const InputOptions& given,
                       const Workers& workers, ClassifierOptions& model) {
  if (workers.is_chief()) describe_pretrained(resolve_checkpoint_path(path), given, model);
  if (workers.count() == 1) return;
  const std::string description = broadcast(workers, classifier_json(model, model.model_name));
  if (!workers.is_chief()) model = parse_classifier(description);
}

ClassifierOptions classifier_for(const Input& input) {
  const Shape& shape = input.fields.front().shape;
  if (std::ranges::find(shape, Field::varies) != shape.end()) {
    throw ConfigError(fmt::format(
        "the preprocessing '{}' makes no input for a model. Choose another --preprocessing_name.",
        input.options.preprocessing_name));
  }
  return {.num_classes = input.options.num_classes,
          .channels = static_cast<int>(input.options.channels_last ? shape[2] : shape[0]),
          .image_size = static_cast<int>(shape[1]),
          .preprocessing_name = input.options.preprocessing_name,
          .labels_offset = input.options.labels_offset,
          .class_names =
              names_after_offset(input.data->info().class_names, input.options.labels_offset),
          .interpolation = input.options.interpolation,
          .exif_orientation = input.options.exif_orientation,
          .use_grayscale = input.options.use_grayscale,
          .resize = input.options.resize,
          .flip = input.options.flip,
          .mean = input.options.mean,
          .std = input.options.std,
          .crop_pct = input.options.crop_pct,
          .background = input.options.background,
          .bits_in_use = input.options.bits_in_use,
          .channels_last = input.options.channels_last,
          .normalize = input.normalize};
}

std::optional<ClassifierOptions> recognise(const Arrays& weights, const std::string& model_name) {
  for (const Architecture& architecture : architectures) {
    if (!model_name.empty() && model_name != architecture.name) continue;
    for (const int channels : {3, 1}) {
      ClassifierOptions model{.model_name = std::string(architecture.name),
                              .num_classes = some_classes,
                              .channels = channels,
                              .image_size = architecture.image_size};
      if (const auto classes = classes_in(weights, shapes_of(*make_classifier(model)))) {
        model.num_classes = *classes;
        return model;
      }
    }
  }
  return std::nullopt;
}

}  // namespace stoker::detail
