#include "stoker/cli/training/train_flags.h"

#include <sstream>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "stoker/cli/training/placement_flags.h"
#include "stoker/pipeline/input/options/input_flags.h"
#include "stoker/pipeline/io/remote/names.h"

namespace stoker::cli {
namespace {

std::string one_of(const std::vector<std::string>& names) {
  return fmt::format("One of {}.", fmt::join(names, ", "));
}

void add_scopes(Flags& flags, std::string name, std::vector<std::string>& scopes,
                std::string help) {
  flags.add({std::move(name), std::move(help), "A,B", "", [&scopes](std::string_view text) {
               scopes.clear();
               std::istringstream list{std::string(text)};
               for (std::string scope; std::getline(list >> std::ws, scope, ',');) {
                 scope.erase(scope.find_last_not_of(" \t\n") + 1);
                 if (!scope.empty()) scopes.push_back(scope);
               }
             }});
}

void add_run_flags(Flags& flags, TrainingRequest& request) {
  flags.group("Run");
  flags
      .add("train_dir", request.train_dir,
           "Where checkpoints go. With --data, by default the folder under runs/ where the same "
           "command is unfinished, or a new one. Flags for speed and saving may differ. With "
           "--dataset_dir it is tfmodel in the temporary folder.")
      .names_path("DIR");
  flags.add("max_number_of_steps", request.max_number_of_steps,
            "The step to stop at. With --data and no --num_epochs, by default ten epochs and at "
            "least 300 steps, or 100 from --checkpoint_path; else no end.");
  flags.add("save_interval_secs", request.save_interval_secs,
            "Between checkpoints. 0 saves at the end alone.");
  flags.add("max_to_keep", request.max_to_keep, "Older checkpoints are removed.");
  flags.add("save_summaries_secs", request.save_summaries_secs,
            "Between the points of TensorBoard's curves. By default it grows with the run, from "
            "0.25 to 600. 0 writes none.");
  flags.add(
      {.name = "validation_data",
       .help = "Data to score as the run goes, in place of --validation_split. The best checkpoint "
               "is kept.",
       .placeholder = "PATTERN",
       .set = [&request](std::string_view text) { request.validation_data.emplace_back(text); },
       .repeatable = true});
  flags.add("eval_every_n_steps", request.eval_every_n_steps,
            "Between validations. By default an epoch, and at least 20 steps. 0 scores at the end "
            "alone.");
}

void add_network_flags(Flags& flags, TrainingRequest& request) {
  flags.group("Model");
  flags.add("model_name", request.model_name,
            one_of(model_names()) +
                " By default inception_v3. With --data it is that of --checkpoint_path, or else "
                "lenet for images of up to 28 pixels, cifarnet for up to 64, and resnet18 for "
                "larger ones.");
  flags
      .add("model_file", request.model_file,
           "A TorchScript module from images to logits, in place of --model_name.")
      .names_path("FILE");
  flags.add("dropout_keep_prob", request.dropout_keep_prob,
            "The share of units that dropout keeps, in a built-in model that has it. 1 turns it "
            "off. By default 0.5 for lenet and cifarnet, and 0.8 for Inception and MobileNet.");
  flags.add("label_smoothing", request.label_smoothing,
            "The share of each target that is spread over all the classes.");
  flags.add("moving_average_decay", request.moving_average_decay,
            "Also keeps moving averages of the weights. 0.9999 is usual.");

  flags.group("Fine-tuning");
  flags.add("checkpoint_path", request.checkpoint_path,
            "First weights: a run's folder, a safetensors file, or a model in Hugging Face's "
            "cache. A run that resumes ignores it.");
  add_scopes(flags, "checkpoint_exclude_scopes", request.checkpoint_exclude_scopes,
             "Variables whose names start so begin afresh. Slim's scopes, such as "
             "InceptionV3/Logits, work too.");
  flags.add("ignore_missing_vars", request.ignore_missing_vars,
            "So do those that --checkpoint_path lacks.");
  add_scopes(
      flags, "trainable_scopes", request.trainable_scopes,
      "Trains only the variables whose names start so. Batch norm's statistics move all the same.");
}

void add_optimizer_flags(Flags& flags, TrainingRequest& request) {
  OptimizerOptions& options = request.optimizer;
  flags.group("Optimizer");
  flags.add("optimizer", options.name,
            one_of(optimizer_names()) + " By default rmsprop, or adam with --data.");
  flags.add("opt_epsilon", options.epsilon,
            "Of adadelta, adam, adamw and rmsprop. By default 1, but 1e-8 for adamw, and for adam "
            "with --data.");
  flags.add("weight_decay", options.weight_decay,
            "Adds this times half the sum of the squared weights to the loss; by default 0.00004. "
            "adamw shrinks the weights by this times the rate; by default 0.01.");
  flags.add("clip_gradient_norm", options.clip_gradient_norm,
            "Scales a longer gradient, weight decay included, down to this length. 0 never does.");
  flags.add("gradient_accumulation_steps", request.gradient_accumulation_steps,
            "A step adds up the gradients of this many batches for each clone. Batch norm sees one "
            "at a time.");
  add_precision_flag(flags, request.precision);
  flags.add("momentum", options.momentum, "Of the optimizers momentum and nesterov.");
  flags.add("rmsprop_momentum", options.rmsprop_momentum, "Of rmsprop.");
  flags.add("rmsprop_decay", options.rmsprop_decay, "Of rmsprop's mean squared gradient.");
  flags.add("adam_beta1", options.adam_beta1, "The decay of adam's and adamw's mean gradient.");
  flags.add("adam_beta2", options.adam_beta2, "The decay of their mean squared gradient.");
  flags.add("adadelta_rho", options.adadelta_rho, "The decay of adadelta's means.");
  flags.add("adagrad_initial_accumulator_value", options.adagrad_initial_accumulator_value,
            "Where adagrad's sum of squares starts.");
  flags.add("ftrl_initial_accumulator_value", options.ftrl_initial_accumulator_value,
            "Where ftrl's starts.");
  flags.add("ftrl_learning_rate_power", options.ftrl_learning_rate_power,
            "ftrl's rate goes as that sum to this power.");
  flags.add("ftrl_l1", options.ftrl_l1, "The strength of ftrl's L1 penalty.");
  flags.add("ftrl_l2", options.ftrl_l2, "The strength of its L2 penalty.");
}

void add_schedule_flags(Flags& flags, ScheduleOptions& options) {
  flags.group("Learning rate");
  flags.add("learning_rate", options.learning_rate,
            "At the start. By default 0.01. With --data, adam and adamw have 0.001, or 0.0003 from "
            "--checkpoint_path.");
  flags.add("learning_rate_decay_type", options.decay_type,
            one_of(decay_type_names()) + " By default exponential, or fixed with --data.");
  flags.add("num_epochs_per_decay", options.num_epochs_per_decay,
            "The period of the decay. By default 2, or the whole run for cosine. An epoch counts "
            "the global batch.");
  flags.add("learning_rate_decay_factor", options.decay_factor,
            "exponential multiplies the rate by this after each period.");
  flags.add("end_learning_rate", options.end_learning_rate,
            "polynomial and cosine fall to this over one period.");
  flags.add("warmup_epochs", options.warmup_epochs,
            "The rate rises from 0 along a straight line over this long.");
}

}  // namespace

void add_training_flags(Flags& flags, TrainingRequest& request) {
  add_run_flags(flags, request);
  add_network_flags(flags, request);
  add_optimizer_flags(flags, request);
  add_schedule_flags(flags, request.schedule);
  add_placement_flags(flags, request.placement);
  detail::add_input_flags(flags, request.input);
}

RunSettings settings_of(const Flags& flags) {
  RunSettings settings;
  for (const detail::ConfigEntry& entry : flags.given_entries()) {
    const detail::Option* option = detail::find_option(entry.name);
    if (option != nullptr && option->is_private) continue;
    std::string& text = settings[entry.name];
    text += fmt::format("{}{}", text.empty() ? "" : " ", fmt::join(entry.values, " "));
    // They go into checkpoints and reports, which people share.
    text = detail::without_secrets(text);
  }
  for (const char* name : {"json", "log_every_n_steps", "trace", "trace_start_secs", "trace_secs"})
    settings.erase(name);
  return settings;
}

}  // namespace stoker::cli
