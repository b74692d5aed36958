#include "stoker/trainer/loop/summaries.h"

#include <algorithm>
#include <array>
#include <utility>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "stoker/tools/summary/batches.h"

namespace stoker::detail {
namespace {

// Gaps that grow with a run's age give one of a minute its curves, and keep one of a month small.
constexpr double points_per_age = 100;
constexpr double snapshots_per_age = 8;
constexpr double least_point_gap = 0.25;
constexpr double most_point_gap = 600;
constexpr double least_snapshot_gap = 2;
// At this rate, copying and counting the weights and their gradient takes about 1% of one core.
constexpr double snapshot_bytes_per_second = 2e6;

// What the run really has, so that one with a flag compares with one that took the default.
RunSettings settings_in_effect(const TrainerOptions& options, const std::string& task,
                               const StepResult& first) {
  constexpr std::array precisions{"none", "bfloat16", "float16"};
  RunSettings settings = {
      {"optimizer", options.optimizer.name},
      {"seed", std::to_string(options.seed)},
      {"num_clones", std::to_string(options.placement.num_clones)},
      {"worker_replicas", std::to_string(options.workers.count())},
      {"global_batch_size", std::to_string(first.rows)},
      {"mixed_precision", precisions.at(static_cast<std::size_t>(options.precision))}};
  const nlohmann::json description = nlohmann::json::parse(task);
  for (const auto& item : description.items()) {
    const nlohmann::json& value = item.value();
    const std::string text = value.is_string() ? value.get<std::string>() : value.dump();
    if (!value.is_structured() && !text.empty()) settings[item.key()] = text;
  }
  for (const auto& [name, text] : options.hyperparameters) settings[name] = text;
  settings.insert(options.settings.begin(), options.settings.end());
  settings.erase("train_dir");  // It names the run.
  return settings;
}

}  // namespace

Summaries::Summaries(const TrainerOptions& options, std::string task, std::uint64_t steps_done,
                     Clones& clones, const Stream<StepResult>& steps)
    : options_(&options),
      task_(std::move(task)),
      clones_(&clones),
      steps_(&steps),
      step_(steps_done) {
  if (options.train_dir.empty() || options.summary_interval == Seconds(0)) return;
  SummaryOptions writing{.restart_at = steps_done == 0 ? 0 : steps_done + 1};
  writing.max_pending_bytes += 2 * clones.trained_bytes();
  writer_.emplace(options.train_dir, writing);
}

void Summaries::before_step() {
  takes_snapshot_ = snapshot_is_due();
  if (takes_snapshot_) clones_->begin_snapshot();
}

void Summaries::after_step(const StepResult& result) {
  step_ = result.step;
  const auto rows = static_cast<double>(result.rows);
  stretch_.rows += rows;
  stretch_.sums["train/loss"] += result.loss * rows;
  if (result.weight_decay != 0) stretch_.sums["train/weight_decay"] += result.weight_decay * rows;
  for (const auto& [name, mean] : result.metrics) stretch_.sums["train/" + name] += mean * rows;
  stretch_.learning_rate = result.learning_rate;
  if (writer_ && !last_snapshot_) add_settings(result);
  if (takes_snapshot_) add_snapshot(clones_->end_snapshot());
  if (point_is_due()) end_curves();
  worked_until_ = Clock::now();
}

bool Summaries::point_is_due() const {
  const std::uint64_t every = options_->summary_every_n_steps;
  if (every != 0 && step_ % every == 0) return true;
  const double own_gap = every != 0
                             ? most_point_gap
                             : std::clamp(Seconds(Clock::now() - began_).count() / points_per_age,
                                          least_point_gap, most_point_gap);
  return writer_ &&
         Clock::now() - stretch_.began >= options_->summary_interval.value_or(Seconds(own_gap));
}

bool Summaries::snapshot_is_due() const {
  if (!writer_) return false;
  if (!last_snapshot_ || step_ + 1 == options_->max_number_of_steps) return true;
  const Seconds gap = std::max(
      {Seconds(least_snapshot_gap),
       Seconds(static_cast<double>(clones_->trained_bytes()) / snapshot_bytes_per_second),
       options_->summary_interval.value_or(Seconds(*last_snapshot_ - began_) / snapshots_per_age)});
  return Clock::now() - *last_snapshot_ >= gap && writer_->status().pending_bytes == 0;
}

void Summaries::add_settings(const StepResult& first) {
  const RunSettings settings = settings_in_effect(*options_, task_, first);
  writer_->add_text("configuration", step_, settings_text(settings));
  writer_->add_hyperparameters({settings.begin(), settings.end()});
}

void Summaries::add_snapshot(SummarySnapshot snapshot) {
  if (!last_snapshot_) {
    std::vector<GraphNode> nodes = stage_nodes(steps_->statistics());
    const std::string last_queue = nodes.back().name;
    for (GraphNode& layer : snapshot.layers) {
      if (layer.inputs.empty()) layer.inputs = {last_queue};
      nodes.push_back(std::move(layer));
    }
    writer_->add_graph(std::move(nodes));
  }
  last_snapshot_ = Clock::now();
  add_first_images(*writer_, "input/images", step_, snapshot.rows);
  for (const auto& [name, values] : snapshot.weights)
    writer_->add_histogram("weights/" + name, step_, values);
  for (const auto& [name, values] : snapshot.gradients)
    writer_->add_histogram("gradients/" + name, step_, values);
}

void Summaries::add_pipeline(Metrics& scalars) {
  const Statistics now = steps_->statistics();
  const StepTimes times = clones_->times(now);
  const Statistics since = statistics_between(std::exchange(statistics_, now), now);
  const StepTimes before = std::exchange(times_, times);
  const double seconds = std::max(since.seconds, 1e-9);
  scalars.merge(stage_scalars(since));
  scalars["wait/input"] = (times.input_wait_seconds - before.input_wait_seconds) / seconds;
  if (options_->placement.gpus.empty()) return;
  scalars["wait/device_copy"] = (times.device_copy_seconds - before.device_copy_seconds) / seconds;
}

void Summaries::end_curves() {
  if (stretch_.rows == 0) return;
  const Stretch stretch = std::exchange(stretch_, {});
  Metrics scalars = {
      {"train/learning_rate", stretch.learning_rate},
      {"train/samples_per_second", stretch.rows / Seconds(stretch_.began - stretch.began).count()}};
  for (const auto& [tag, sum] : stretch.sums) scalars[tag] = sum / stretch.rows;
  if (options_->on_summary) options_->on_summary(step_, scalars);
  if (!writer_) return;
  add_pipeline(scalars);
  writer_->add_scalars(step_, std::move(scalars));
  notice_losses();
}

void Summaries::add_scores(const std::string& name, const Metrics& scores) {
  // The time that scoring took would be a dip in the pace.
  const Clock::time_point now = Clock::now();
  stretch_.began += now - std::max(std::exchange(worked_until_, now), stretch_.began);
  Metrics scalars;
  for (const auto& [metric, score] : scores) scalars[fmt::format("{}/{}", name, metric)] = score;
  if (writer_) writer_->add_scalars(step_, std::move(scalars));
}

void Summaries::flush() {
  if (!writer_) return;
  writer_->flush();
  notice_losses();
}

void Summaries::notice_losses() {
  const SummaryStatus status = writer_->status();
  if (status.problem.empty() || std::exchange(losses_noticed_, true)) return;
  options_->on_notice(
      fmt::format("{}. Some summaries are lost, and the run goes on.", status.problem));
}

}  // namespace stoker::detail
