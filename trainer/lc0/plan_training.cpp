#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include <fmt/format.h>

#include "stoker/pipeline/lc0/network_layout.h"
#include "stoker/trainer/checkpoint/foreign_checkpoints.h"
#include "stoker/trainer/devices/gpu_survey.h"
#include "stoker/trainer/distributed/collectives.h"
#include "stoker/trainer/lc0/description.h"
#include "stoker/trainer/lc0/plan.h"
#include "stoker/trainer/lc0/sets.h"
#include "stoker/trainer/lc0/weights.h"
#include "stoker/trainer/loop/require.h"
#include "stoker/trainer/plan/run_choice.h"
#include "stoker/trainer/plan/run_split.h"

namespace stoker::lc0 {
namespace detail {
namespace {

void refuse_settings_for_images(const TrainingRequest& run) {
  const std::array settings{std::pair{"model_name", !run.model_name.empty()},
                            std::pair{"model_file", !run.model_file.empty()},
                            std::pair{"label_smoothing", run.label_smoothing != 0},
                            std::pair{"dropout_keep_prob", run.dropout_keep_prob.has_value()}};
  for (const auto& [name, set] : settings) {
    if (set) throw ConfigError(fmt::format("{} is for image classifiers. Leave it out.", name));
  }
}

// The workers of one machine cannot all have the GPU that their file names.
Placement place_on_gpus(Config& config) {
  PlacementOptions options = config.run.placement;
  if (options.devices.empty() && options.num_clones == 0 && !options.clone_on_cpu &&
      config.run.workers.local_count() == 1) {
    options.devices = config.gpus;
    if (config.all_gpus) options.num_clones = stoker::detail::survey_gpus().count;
  }
  return stoker::detail::place(options, config.run.workers, config.run.input);
}

// Leaves the run with each clone's rows in a step, and the number of passes that it takes for them.
void divide_batch(Config& config) {
  InputOptions& input = config.run.input;
  std::size_t& splits = config.run.gradient_accumulation_steps;
  if (input.batch_size != 0) {
    input.batch_size *= std::max<std::size_t>(splits, 1);
    if (splits == 0) splits = std::min(config.num_batch_splits, input.batch_size);
  } else {
    if (splits == 0) splits = config.num_batch_splits;
    const std::size_t clones = input.num_clones * input.worker_replicas;
    if (splits == 0 || splits > config.batch_size || config.batch_size % (splits * clones) != 0) {
      throw ConfigError(fmt::format(
          "batch_size is {}, which does not divide into {} splits{}.", config.batch_size, splits,
          clones == 1 ? "" : fmt::format(" for each of {} clones", clones)));
    }
    input.batch_size = config.batch_size / clones;
  }
  const auto group =
      static_cast<std::size_t>(std::max<std::int64_t>(config.task.virtual_batch_size, 1));
  if (group > 1 && !config.task.renorm && input.batch_size % (splits * group) != 0) {
    throw ConfigError(
        fmt::format("virtual_batch_size is {}, but must divide the {} positions of a split.", group,
                    input.batch_size / splits));
  }
}

// The checkpoint that the trainer will go on from, without its arrays.
std::optional<Checkpoint> find_resumed(const TrainingRequest& run) {
  std::optional<Checkpoint> resumed;
  if (run.workers.is_chief() && newest_checkpoint(run.train_dir)) {
    const Checkpoint whole = read_checkpoint(run.train_dir);  // Only that shows which is sound.
    resumed = {.step = whole.step, .task = whole.task, .settings = whole.settings};
    if (stoker::detail::starts_elsewhere(run.settings, whole.settings)) {
      throw ConfigError(
          fmt::format("{} holds a run that did not start from {}. Choose another --train_dir to "
                      "start from that, or leave out --checkpoint_path to go on with this one.",
                      run.train_dir.string(), run.checkpoint_path.string()));
    }
  }
  return stoker::detail::broadcast(run.workers, std::move(resumed));
}

void choose_shape(Config& config, const ChunkSet& set, const std::optional<TaskOptions>& before) {
  NetworkOptions& network = config.task.network;
  if (before && config.shape_is_open) network = before->network;
  network.input_format = set.options.lc0.input_format.value_or(network.input_format);
  if (network.input_format == 0) network.input_format = input_format_of(set);
  network = checked(network);
}

Arrays first_weights(const Config& config, Checkpoint first) {
  const TrainingRequest& run = config.run;
  const std::string unlike = differences(parse_task(first.task)->network, config.task.network);
  if (!unlike.empty() && run.checkpoint_exclude_scopes.empty() && !run.ignore_missing_vars) {
    throw ConfigError(fmt::format("{} is another network than the one to train: it has {}.",
                                  run.checkpoint_path.string(), unlike));
  }
  fit_to_renorm(first.weights, config.task.renorm);
  return std::move(first.weights);
}

Schedule piecewise_schedule(const Config& config) {
  std::vector<std::uint64_t> boundaries = config.lr_boundaries;
  if (config.lr_values.size() != boundaries.size() + 1) {
    throw ConfigError(
        fmt::format("lr_values has {} rates, so lr_boundaries must have one fewer, and not {}.",
                    config.lr_values.size(), boundaries.size()));
  }
  for (const double rate : config.lr_values)
    stoker::detail::require_not_negative("a rate in lr_values", rate);
  std::ranges::sort(boundaries);
  return [boundaries, rates = config.lr_values,
          period = config.total_steps](std::uint64_t steps_done) {
    return rates[std::ranges::upper_bound(boundaries, steps_done % period) - boundaries.begin()];
  };
}

// Counting the records takes a pass over all the chunks.
double steps_per_epoch(const Input& input) {
  const InputOptions& options = input.options;
  const std::uint64_t global_batch =
      options.batch_size * options.num_clones * options.worker_replicas;
  return static_cast<double>(stoker::detail::count_records(options, *input.data, input.run)) /
         static_cast<double>(global_batch * *options.lc0.down_sample);
}

Schedule schedule_for(const Config& config, const TrainingPlan& plan) {
  ScheduleOptions own = config.run.schedule;
  Schedule rate = piecewise_schedule(config);
  if (own.learning_rate || !own.decay_type.empty() || own.warmup_epochs != 0) {
    if (own.decay_type.empty()) own.decay_type = "fixed";
    own.learning_rate = own.learning_rate.value_or(config.lr_values.front());
    const bool counts_epochs = own.num_epochs_per_decay || own.warmup_epochs != 0 ||
                               (own.decay_type != "fixed" && own.decay_type != "cosine");
    rate = make_schedule(own, counts_epochs ? steps_per_epoch(plan.input) : 1, plan.last_step);
  }
  return [rate,
          warm_up = own.warmup_epochs != 0 ? 0 : config.warmup_steps](std::uint64_t steps_done) {
    if (steps_done >= warm_up) return rate(steps_done);
    return rate(steps_done) * static_cast<double>(steps_done + 1) / static_cast<double>(warm_up);
  };
}

void set_up_trainer(const Config& config, TrainingPlan& plan) {
  TrainerOptions& trainer = plan.trainer;
  trainer.max_number_of_steps = plan.last_step;
  trainer.schedule = schedule_for(config, plan);
  trainer.hyperparameters["learning_rate"] =
      fmt::to_string(config.run.schedule.learning_rate.value_or(config.lr_values.front()));
  trainer.save_every_n_steps = config.checkpoint_steps;
  trainer.summary_every_n_steps = config.train_avg_report_steps;
  if (config.swa && !trainer.moving_average_decay) {
    if (config.swa_steps == 0)
      throw ConfigError("swa needs swa_steps, the steps between its samples.");
    trainer.swa = {config.swa_steps, config.swa_max_n};
  }
  if (config.half_precision && trainer.precision == Precision::float32) {
    if (!trainer.placement.gpus.empty()) {
      trainer.precision = Precision::float16;
    } else if (trainer.on_notice) {
      trainer.on_notice(
          "half precision is slow on a CPU, so this run takes single. --mixed_precision=float16 "
          "insists.");
    }
  }
  stoker::detail::refuse_foreign_networks(trainer.train_dir, config.name);
  trainer.on_save = [folder = trainer.train_dir, name = config.name](const Checkpoint& checkpoint) {
    write_network(network_path(folder, name, checkpoint.step), network_of(checkpoint));
    if (checkpoint.averages.empty()) return;
    write_network(network_path(folder, name, checkpoint.step, true), network_of(checkpoint, true));
  };
}

// `batches` is told how many chunks there are. With `watch` they are looked for again each time.
Validation scoring_of(ChunkSet set, const TrainingPlan& plan,
                      const std::function<std::uint64_t(std::size_t)>& batches) {
  set.options.batch_size =
      std::max<std::size_t>(plan.input.options.batch_size / plan.trainer.batch_splits, 1);
  set.options.lc0.input_format = plan.task.network.input_format;
  return {.score = [=, task = plan.task](const Arrays& weights,
                                         EvaluationOptions options) -> std::optional<Evaluation> {
    const ChunkSet now = set.options.lc0.watch ? find_set(set.options) : set;
    if (stoker::detail::sum(options.workers, {now.chunks == 0 ? 1.0 : 0.0}).front() > 0)
      return std::nullopt;
    Input input = make_input(now.options, now.data);
    options.max_num_batches = batches(now.chunks);
    return evaluate(*make_task(task), weights, std::move(input.batches), input.run, options);
  }};
}

void add_tests(const Config& config, const ChunkSet& set, std::uint64_t steps_done,
               TrainingPlan& plan) {
  if (!set.data) return;
  const InputOptions& input = plan.input.options;
  const bool averages = plan.trainer.swa || plan.trainer.moving_average_decay;
  // With averages there are two tests, which share the positions that one would have.
  const std::uint64_t rows =
      std::max<std::size_t>(input.batch_size / plan.trainer.batch_splits, 1) * input.num_clones *
      input.worker_replicas * (averages ? 2 : 1);
  Validation test =
      scoring_of(set, plan, [rows, positions = config.num_test_positions](std::size_t chunks) {
        return std::max<std::uint64_t>(positions.value_or(10 * chunks) / rows, 1);
      });
  test.every_n_steps = config.run.eval_every_n_steps.value_or(config.test_steps);
  test.name = "test";
  test.takes_averages = false;
  test.at_start = steps_done % config.total_steps == 0;
  plan.trainer.tests.push_back(test);
  test.name = "test_swa";
  test.takes_averages = true;
  test.at_start &= steps_done > 0;  // Before that, the averages are the weights.
  if (averages) plan.trainer.tests.push_back(test);
}

void add_validation_set(const Config& config, TrainingPlan& plan) {
  if (config.run.validation_data.empty()) return;
  const InputOptions& input = plan.input.options;
  const ChunkSet set = find_set({.data = config.run.validation_data,
                                 .is_training = false,
                                 .memory_budget = input.memory_budget,
                                 .on_error = input.on_error,
                                 .max_errors = input.max_errors,
                                 .num_clones = input.num_clones,
                                 .worker_replicas = input.worker_replicas,
                                 .task = input.task,
                                 .shard = input.shard});
  plan.trainer.validation = scoring_of(set, plan, [](std::size_t /*chunks*/) { return endless; });
  plan.trainer.validation.every_n_steps =
      config.run.eval_every_n_steps.value_or(config.validation_steps);
}

}  // namespace
}  // namespace detail

TrainingPlan plan_training(Config config) {
  TrainingRequest& run = config.run;
  detail::refuse_settings_for_images(run);
  stoker::detail::require_positive("total_steps", static_cast<double>(config.total_steps));
  if (run.train_dir.empty()) run.train_dir = config.path / config.name;
  Placement placement = detail::place_on_gpus(config);
  detail::divide_batch(config);
  detail::Sets sets = detail::find_sets(config);

  const std::optional<Checkpoint> resumed = detail::find_resumed(run);
  InputOptions& input = sets.training.options;
  if (resumed) stoker::detail::keep_split(*resumed, run.train_dir, *sets.training.data, input);
  // A YAML's train_ratio is among no flags.
  run.settings["validation_split"] = fmt::to_string(input.validation_split);
  Checkpoint first;
  if (!resumed && !run.checkpoint_path.empty()) {
    first = detail::read_any_weights(run.checkpoint_path, run.workers, run.on_notice);
  }
  detail::choose_shape(config, sets.training, parse_task(resumed ? resumed->task : first.task));
  input.lc0.input_format = config.task.network.input_format;

  const std::uint64_t steps_done = resumed ? resumed->step : 0;
  TrainingPlan plan{
      .input = make_input(input, sets.training.data),
      .task = config.task,
      .trainer = stoker::detail::trainer_options(
          run, std::move(placement),
          first.task.empty() ? Arrays() : detail::first_weights(config, std::move(first))),
      .test_chunks = sets.test.chunks,
      .last_step = run.max_number_of_steps.value_or((steps_done / config.total_steps + 1) *
                                                    config.total_steps)};
  detail::set_up_trainer(config, plan);
  detail::add_tests(config, sets.test, steps_done, plan);
  detail::add_validation_set(config, plan);
  return plan;
}

}  // namespace stoker::lc0
