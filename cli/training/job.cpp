#include "stoker/cli/training/job.h"

#include <algorithm>
#include <cctype>
#include <utility>

#include <fmt/format.h>

#include "stoker/cli/input_report.h"
#include "stoker/cli/tables.h"
#include "stoker/cli/training/meter.h"
#include "stoker/cli/training/placement_flags.h"
#include "stoker/cli/training/signals.h"
#include "stoker/cli/training/worker_launcher.h"
#include "stoker/pipeline/io/run_folder_names.h"
#include "stoker/tools/bench/statistics_json.h"
#include "stoker/trainer/distributed/collectives.h"

namespace stoker::cli {
namespace {

std::string settings_line(const Job& job, std::uint64_t steps_done) {
  const std::size_t splits = job.trainer.batch_splits;
  const std::size_t rows = job.input.options.batch_size;
  return fmt::format("Training: {} with {} at rate {:.3g}, batch {} a clone, {}{}, in {}",
                     job.model, job.trainer.optimizer.name, job.trainer.schedule(steps_done),
                     splits == 1 || rows % splits != 0
                         ? std::to_string(rows)
                         : fmt::format("{} x {}", splits, rows / splits),
                     steps_done == 0 ? "" : "resuming from step " + with_commas(steps_done) + " ",
                     job.last_step ? "to step " + with_commas(*job.last_step) : "with no end",
                     job.trainer.train_dir.string());
}

// A long scoring would look like a hang.
void show_progress(Validation& scoring, Meter& meter) {
  if (!scoring.score) return;
  scoring.score = [&meter, score = scoring.score](const Arrays& weights,
                                                  EvaluationOptions options) {
    options.on_batch = [&meter, next = 10.0](const Evaluation& so_far) mutable {
      if (so_far.statistics.seconds < next) return;
      next = 3 * so_far.statistics.seconds;
      meter.say(fmt::format("Scoring: {} so far, in {}", counted(so_far.examples, "example"),
                            format_duration(so_far.statistics.seconds)));
    };
    return score(weights, std::move(options));
  };
}

// Shows each scoring's results, and keeps its last one in `latest`.
void show_scores(Job& job, Meter& meter, Json& latest) {
  const auto say = [&job, &meter](std::string name, std::uint64_t step, const Metrics& scores,
                                  bool is_best) {
    name[0] = static_cast<char>(std::toupper(name[0]));
    if (name.ends_with("_swa")) name.replace(name.size() - 4, 4, " of the averages");
    meter.say(fmt::format("{} at step {}: {}{}", name, with_commas(step), job.scores_words(scores),
                          is_best ? ", the best so far" : ""));
  };
  const auto listen = [&](Validation& scoring) {
    show_progress(scoring, meter);
    scoring.on_result = [say, &latest, name = scoring.name](const Validated& result, bool is_best) {
      latest[name] = result.scores;
      say(name, result.step, result.scores, is_best);
    };
  };
  listen(job.trainer.validation);
  std::ranges::for_each(job.trainer.tests, listen);
  if (!job.shows_summaries || job.trainer.summary_every_n_steps == 0) return;
  job.trainer.on_summary = [say](std::uint64_t step, const Metrics& by_tag) {
    Metrics means;
    for (const auto& [tag, mean] : by_tag) means[tag.substr(tag.find('/') + 1)] = mean;
    say("training", step, means, /*is_best=*/false);
  };
}

// A first step has its setting up to do, which matters unless the step is a long one.
class Estimate {
 public:
  explicit Estimate(const Job& job)
      : last_step_(job.last_step.value_or(0)),
        is_owed_(job.estimates_time && job.last_step && !job.trainer.placement.notice.empty()) {}

  void after(std::uint64_t step, const StepTimes& times, Meter& meter) {
    const double seconds =
        times.model_seconds - std::exchange(seconds_before_, times.model_seconds);
    if (!is_owed_ || (meter.steps() == 1 && seconds < 2 && step < last_step_)) return;
    is_owed_ = false;
    const std::uint64_t steps = last_step_ - step + meter.steps();
    meter.say(fmt::format("Note: on the CPU, the {} of this run will take about {}.",
                          counted(steps, "step"),
                          duration_words(seconds * static_cast<double>(steps))));
  }

 private:
  std::uint64_t last_step_;
  bool is_owed_;
  double seconds_before_ = 0;
};

// How the steps went. The verdict leaves out the first, which waits for the window to fill, if
// there is another.
struct Steps {
  std::optional<StepResult> last;
  Statistics statistics;
  ConsumerWaits waits;
};

Steps take_steps(Trainer& trainer, Meter& meter, Estimate estimate) {
  meter.start_at(trainer.steps_done());
  std::optional<StepResult> last;
  Statistics first;
  StepTimes first_times;
  StepTimes times;
  while (std::optional<StepResult> result = trainer.step()) {
    if (meter.steps() == 1) {
      first = meter.statistics();
      first_times = times;
    }
    times = trainer.times();
    meter.record(result->step, result->rows, result->loss, trainer.statistics());
    estimate.after(result->step, times, meter);
    last = std::move(result);
  }
  meter.finish();
  return {std::move(last),
          statistics_between(first, meter.statistics()),
          {times.input_wait_seconds - first_times.input_wait_seconds,
           times.device_copy_seconds - first_times.device_copy_seconds}};
}

Report report_of(const Job& job, const Meter& meter, const Steps& steps, Trainer& trainer) {
  const Progress& progress = meter.progress();
  const Statistics& statistics = meter.statistics();
  const std::optional<StepResult>& last = steps.last;
  const std::filesystem::path checkpoint = trainer.save();
  const auto skipped = static_cast<std::uint64_t>(
      detail::sum(job.trainer.workers, {static_cast<double>(trainer.statistics().skipped)})[0]);
  Report report{{{"step", trainer.steps_done()},
                 {"loss", last ? Json(last->loss) : Json()},
                 {"weight_decay", last ? Json(last->weight_decay) : Json()},
                 {"samples_per_second", progress.samples_per_second},
                 {"input_wait_fraction", progress.input_wait_fraction},
                 {"learning_rate", last ? Json(last->learning_rate) : Json()},
                 {"seconds", statistics.seconds},
                 {"skipped", skipped},
                 {"interrupted", trainer.stopped()},
                 {"train_dir", checkpoint.parent_path().string()},
                 {"checkpoint", checkpoint.string()},
                 {"stages", detail::stages_json(statistics)}}};
  if (trainer.stopped()) {
    report.text = fmt::format("Stopped, and saved {}. The same command goes on from there.\n",
                              checkpoint.string());
    report.exit_status =
        StopSignals::exit_status() != 0 ? StopSignals::exit_status() : 128 + SIGTERM;
  } else if (!last) {
    report.text = fmt::format(
        "No step to take: {} is at the run's end. Raise --max_number_of_steps to "
        "go on, or choose another --train_dir.\n",
        checkpoint.string());
  } else {
    const std::string decay = last->weight_decay == 0
                                  ? ""
                                  : fmt::format(" (weight decay adds {:.4f})", last->weight_decay);
    report.text = fmt::format(
        "Took {} in {}, to a loss of {:.4f}{}. Skipped {}.\n"
        "{:.0f} samples a second; the clones waited for input {:.0f}% of the time.\n"
        "Saved {}\n",
        counted(meter.steps(), "step"), format_duration(statistics.seconds), last->loss, decay,
        counted(skipped, "record"), progress.samples_per_second, 100 * progress.input_wait_fraction,
        checkpoint.string());
  }
  if (const std::optional<Validated>& best = trainer.best(); best && job.trainer.validation.score) {
    const std::filesystem::path folder = checkpoint.parent_path() / detail::run_names::best;
    report.json["best"] = {{"step", best->step}, {"checkpoint", folder.string()}};
    report.json["best"].update(Json(best->scores));
    report.text +=
        fmt::format("The best is at step {}: {}. It is in {}.\n", with_commas(best->step),
                    job.scores_words(best->scores), folder.string());
  }
  if (job.finish && job.trainer.workers.is_chief()) job.finish(trainer, report);
  if (last && !trainer.stopped()) {
    report.text += "\n" + stages_table(statistics);
    conclude(report, job.input, steps.statistics, steps.waits);
    if (SummaryWriter* writer = trainer.summaries()) {
      for (const std::string part : {"bottleneck", "evidence", "advice"}) {
        writer->add_text("verdict/" + part, trainer.steps_done(), report.json[part]);
      }
    }
  }
  return report;
}

}  // namespace

Report run_job(Job job, std::uint64_t log_every_n_steps) {
  const Workers& workers = job.trainer.workers;
  Meter meter("step", job.last_step, log_every_n_steps);
  if (!workers.is_chief()) meter.hide();
  meter.report_skips_of(job.input.run);
  job.trainer.on_notice = [&meter](const std::string& text) { meter.say("Note: " + text); };
  Json scores = Json::object();
  show_scores(job, meter, scores);

  Trainer trainer(*job.task, std::move(job.input.batches), job.input.run, job.trainer);
  job.trainer.warm_start = {};
  const StopSignals signals([&trainer] { trainer.stop(); });
  meter.say("Data: " + job.data);
  if (workers.is_chief()) notice_doubts(*job.input.data);
  meter.say(placement_line(trainer.placement(), workers_words(workers, trainer.exchange())));
  meter.say(settings_line(job, trainer.steps_done()));
  const std::jthread filling =
      workers.is_chief() ? watch_filling([&] { return trainer.statistics(); }, job.input.options)
                         : std::jthread();
  Report report = report_of(job, meter, take_steps(trainer, meter, Estimate(job)), trainer);
  report.json.update(scores);
  return report;
}

}  // namespace stoker::cli
