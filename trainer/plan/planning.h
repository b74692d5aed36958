#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "stoker/trainer/plan.h"

// What the plans for training and for evaluation have in common.

namespace stoker::detail {

using Data = std::shared_ptr<const Catalog>;
using Notice = std::function<void(const std::string&)>;

/// Gives `input` the run's `image_field` and `label_field`, where it names none and `data` has the
/// field. Returns whether it took either, in which case the data must be found again.
bool take_fields_from_run(const RunSettings& run, const Catalog& data, InputOptions& input);

/// Places the clones, and tells the input its numbers of clones and workers.
Placement place(PlacementOptions options, const Workers& workers, InputOptions& input);

/// The workers divide the pass over the data among them.
DatasetStats count_dataset_together(const InputOptions& input, const Data& data,
                                    const Workers& workers);

/// The chief reads it, without the optimizer's state, and all the workers get it.
Checkpoint read_together(const std::filesystem::path& path, const Workers& workers,
                         const Notice& notice);

/// What follows from the request alone, with `first` as the warm start's weights.
TrainerOptions trainer_options(const TrainingRequest& request, Placement placement, Arrays first);

/// Makes its input one pass. Throws ConfigError if it asks for more, or names no weights.
void check_evaluation(EvaluationRequest& request);
/// Puts the averages in the place of the weights, if those are what the request wants.
void choose_weights(const EvaluationRequest& request, bool prefers_averages,
                    Checkpoint& checkpoint);

/// Throws ConfigError for data that a classifier cannot take.
void require_images(const Catalog& data);

/// Gives the input the recipe and the size that the model was designed for, where it has none.
void take_unset_from_model(const std::string& model_name, InputOptions& input);

/// Does the same for the images that a model was trained on, as far as that applies to `data`. The
/// settings of its recipe are not carried over to another recipe.
void take_unset_from_training(const ClassifierOptions& trained, const Catalog& data,
                              InputOptions& input);

/// `describe_pretrained` for the weights that `path` names. The chief reads the files.
void describe_together(const std::filesystem::path& path, const InputOptions& given,
                       const Workers& workers, ClassifierOptions& model);

/// All but which model it is.
ClassifierOptions classifier_for(const Input& input);

/// The built-in model whose weights these are, with its channels and classes, if there is one. With
/// a `model_name` it tries no other.
std::optional<ClassifierOptions> recognise(const Arrays& weights, const std::string& model_name);

}  // namespace stoker::detail
