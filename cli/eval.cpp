#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "stoker/cli/command.h"
#include "stoker/cli/input_report.h"
#include "stoker/cli/tables.h"
#include "stoker/cli/training/eval_summaries.h"
#include "stoker/cli/training/meter.h"
#include "stoker/cli/training/model_flags.h"
#include "stoker/cli/training/placement_flags.h"
#include "stoker/cli/training/task_kind.h"
#include "stoker/cli/training/worker_launcher.h"
#include "stoker/pipeline/input/slim.h"
#include "stoker/tools/bench/statistics_json.h"
#include "stoker/trainer/plan.h"

namespace stoker::cli {
namespace {

constexpr std::uint64_t batches_per_line = 50;

Report report(const Evaluation& result, const Progress& progress, const Scoring& scoring) {
  Metrics scores = result.metrics;
  scores["loss"] = result.loss;
  Report report{
      {{"examples", result.examples},
       {"loss", result.loss},
       {"accuracy", nullptr},
       {"recall_5", nullptr}},
      fmt::format(
          "{}, on {}.{}\n", scoring.scores_words(scores), counted(result.examples, "example"),
          result.skipped == 0 ? "" : " Skipped " + counted(result.skipped, "record") + ".")};
  if (scores.contains(scoring.accuracy_metric))
    report.json["accuracy"] = scores[scoring.accuracy_metric];
  report.json.update(Json(result.metrics));
  report.json.update({{"step", scoring.checkpoint.step},
                      {"skipped", result.skipped},
                      {"samples_per_second", progress.samples_per_second},
                      {"input_wait_fraction", progress.input_wait_fraction},
                      {"stages", detail::stages_json(result.statistics)}});
  return report;
}

// Returns null if the data is refused. The plan then finds a part that the run held out, or says
// why there is none.
std::shared_ptr<const Catalog> find_if_plain(const InputOptions& input) {
  try {
    return find_data(input);
  } catch (const ConfigError&) {
    return nullptr;
  }
}

class Eval final : public Command {
 public:
  std::string description() const override {
    std::string text = R"(Scores a checkpoint on every example once. Of data with several splits it
reads the test split, or else the validation split. Of the run's own data it scores what the run
held out. Classes are matched by name, so the data may lack some, and one that the model has not
learnt is refused.

With --json it gives `examples`, and `loss` without weight decay or smoothing. A classifier adds
`accuracy` and `recall_5`, and an Lc0 network adds the metrics that the reference of
trainer/lc0/task.h lists.)";
    for (const auto& kind : kinds_.all()) text += "\n\n" + kind->evaluation_help();
    return text;
  }

  void declare(Flags& flags) override {
    flags.group("Evaluation");
    flags.add("max_num_batches", max_num_batches_,
              "Stops early. By default it reads all the data.");
    summaries_.declare(flags);
    add_model_flags(flags, request_, precision_);
    for (const auto& kind : kinds_.all()) kind->declare_evaluation_flags(flags);
    launcher_.declare(flags);
    detail::slim::add_unused_flags(flags, detail::slim::Script::evaluation);
  }

  Report run(const Flags& flags) override {
    const InputOptions& input = request_.input;
    if (flags.given("num_clones")) request_.placement.num_clones = input.num_clones;
    request_.takes_run_split = !flags.given("validation_split");
    return launcher_.run(flags, input, [&](const Workers& workers) {
      const std::string servers = detail::slim::parameter_server_notice(flags);
      if (workers.is_chief() && !servers.empty()) notice("Note: " + servers);
      return score(flags, workers);
    });
  }

 private:
  Scoring plan_for(const Workers& workers) const {
    EvaluationRequest request = request_;
    request.workers = workers;
    if (workers.is_chief())
      request.on_notice = [](const std::string& text) { notice("Note: " + text); };
    auto [kind, data] = kinds_.choose([&] { return find_if_plain(request.input); });
    return kind->plan_evaluation(std::move(request), std::move(data));
  }

  Report score(const Flags& flags, const Workers& workers) {
    Scoring plan = plan_for(workers);
    Meter meter("example", expected_examples(plan), batches_per_line);
    if (!workers.is_chief()) meter.hide();
    meter.say("Data: " + describe(plan.input));
    if (workers.is_chief()) notice_passed_over(*plan.input.data);
    meter.say(placement_line(plan.placement, workers_words(workers, "MPI")));
    meter.say(plan.model_line);
    meter.report_skips_of(plan.input.run);
    // The chief's progress stands for that of all.
    const auto show = [&](const Evaluation& own) {
      const std::uint64_t done =
          std::min(own.examples * workers.count(), meter.progress().total.value_or(endless));
      meter.record(done, done - meter.progress().done, own.loss, own.statistics);
    };
    EvaluationOptions options{.placement = plan.placement,
                              .max_num_batches = max_num_batches_.value_or(endless),
                              .on_batch = show,
                              .precision = precision_,
                              .workers = workers};
    if (workers.is_chief()) summaries_.begin(flags, request_.checkpoint_path, plan.input, options);
    const Evaluation result = evaluate(*plan.task, plan.checkpoint.weights,
                                       std::move(plan.input.batches), plan.input.run, options);
    meter.finish();
    Report scores = report(result, meter.progress(), plan);
    summaries_.write(flags, result, plan.checkpoint.step, scores);
    report_cache(scores, plan.input);
    return scores;
  }

  std::optional<std::uint64_t> expected_examples(const Scoring& plan) const {
    const InputOptions& input = plan.input.options;
    const std::optional<std::uint64_t> all = detail::known_records(input, *plan.input.data);
    const std::uint64_t global_batch = input.batch_size * input.num_clones * input.worker_replicas;
    if (all && max_num_batches_ && *max_num_batches_ <= *all / global_batch)
      return *max_num_batches_ * global_batch;
    return all;
  }

  EvaluationRequest request_;
  Precision precision_ = Precision::float32;
  WorkerLauncher launcher_;
  EvalSummaries summaries_;
  TaskKinds kinds_;
  std::optional<std::uint64_t> max_num_batches_;
};

}  // namespace

std::unique_ptr<Command> make_eval() {
  return std::make_unique<Eval>();
}

}  // namespace stoker::cli
