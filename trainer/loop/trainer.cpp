#include "stoker/trainer/trainer.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <utility>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "stoker/runtime/sources.h"
#include "stoker/trainer/checkpoint/run_folder.h"
#include "stoker/trainer/distributed/collectives.h"
#include "stoker/trainer/distributed/step_agreement.h"
#include "stoker/trainer/loop/clones.h"
#include "stoker/trainer/loop/require.h"
#include "stoker/trainer/loop/summaries.h"
#include "stoker/trainer/plan/run_choice.h"

namespace stoker {
namespace {

namespace fs = std::filesystem;
using Clock = std::chrono::steady_clock;
using Json = nlohmann::json;

TrainerOptions completed(TrainerOptions options) {
  detail::require_not_negative("save_interval_secs", options.save_interval.count());
  if (options.summary_interval)
    detail::require_not_negative("save_summaries_secs", options.summary_interval->count());
  detail::require_positive("max_to_keep", static_cast<double>(options.max_to_keep));
  detail::require_positive("batch_splits", static_cast<double>(options.batch_splits));
  if (!options.schedule) options.schedule = make_schedule({.decay_type = "fixed"}, 1);
  if (!options.on_notice) options.on_notice = [](const std::string& /*unheard*/) {};
  return options;
}

std::string describe(const Task& task) {
  std::string description = task.description();
  if (!Json::parse(description, nullptr, false).is_object()) {
    throw ConfigError("a task's description must be a JSON object.");
  }
  return description;
}

// A key that only one side has is no difference: a later release may describe more.
void check_same_task(const std::string& stored, const std::string& wanted, const fs::path& folder) {
  const Json then = Json::parse(stored);
  const Json now = Json::parse(wanted);
  for (const auto& item : now.items()) {
    const auto old = then.find(item.key());
    if (item.key() == "notes" || old == then.end() || *old == item.value()) continue;
    throw ConfigError(
        fmt::format("{0} is of a run whose {1} was {2:.80}, not {3:.80}. Use the settings of that "
                    "run, or choose "
                    "another --train_dir. There --checkpoint_path={0} starts from these weights.",
                    folder.string(), item.key(), old->dump(), item.value().dump()));
  }
}

std::string position_of(const Stream<StepResult>& steps, std::size_t unread) {
  try {
    return steps.save(unread);
  } catch (const ConfigError&) {
    return "";  // A live source has none, but what it taught is worth keeping.
  }
}

// JSON has no other numbers, so a checkpoint can carry only these.
bool are_finite(const Metrics& scores) {
  return std::ranges::all_of(scores, [](const auto& score) { return std::isfinite(score.second); });
}

bool is_better(const Metrics& scores, const std::optional<Validated>& best,
               const std::string& metric) {
  const auto rank = [&](const Metrics& of) {
    const auto value = [&](const std::string& name) { return of.contains(name) ? of.at(name) : 0; };
    return std::pair(value(metric), -value("loss"));
  };
  return are_finite(scores) && (!best || rank(scores) > rank(best->scores));
}

}  // namespace

// Invariant: whatever makes the workers call on each other follows from what they have agreed on,
// and never from one's clock or disk.
class Trainer::Run {
 public:
  Run(const Task& task, Flow<Batch> batches, RunOptions run, TrainerOptions given)
      : options(completed(std::move(given))), task_(describe(task)), trace_(run.trace) {
    if (options.workers.is_chief() && !options.train_dir.empty()) {
      folder_.emplace(options.train_dir, options.on_notice);
      if (const auto kept = folder_->best()) best = {kept->step, kept->scores};
    }
    const std::optional<Checkpoint> checkpoint =
        detail::broadcast(options.workers, folder_ ? folder_->resume() : std::nullopt);
    if (checkpoint) resume(*checkpoint, run);
    if (!checkpoint && folder_) folder_->claim(detail::run_identity(options.settings));
    options.placement.threads_per_clone = detail::threads_per_clone(options.placement);
    clones = detail::make_clones(task, clones_options(), checkpoint ? &*checkpoint : nullptr);
    options.warm_start = {};
    start(std::move(batches), std::move(run));
    if (options.workers.is_chief()) summaries.emplace(options, task_, steps_done, *clones, *steps);
  }
  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;
  ~Run() { summaries.reset(); }  // They are written while the folder is still ours.

  std::optional<StepResult> step() {
    if (input_error_) std::rethrow_exception(input_error_);
    const bool at_end = steps_done >= options.max_number_of_steps;
    if (!std::exchange(begun_, true) && !at_end) {
      score_where(&Validation::at_start);
      if (!validated_ && is_at(options.validation.every_n_steps)) score(options.validation);
    }
    const std::vector<double> votes =
        detail::sum(options.workers, {stop_asked ? 1.0 : 0.0, save_is_due() ? 1.0 : 0.0});
    stopped = !at_end && votes[0] > 0;
    if (!at_end && !stopped && votes[1] > 0) save_on_the_way(", and the run goes on");

    std::optional<StepResult> result = at_end || stopped ? std::nullopt : take_step();
    if (!result) drain_together();
    if (summaries && !result) summaries->end_curves();
    score_where(
        [&](const Validation& each) { return result ? is_at(each.every_n_steps) : !stopped; });
    if (result) return result;
    if (scoring_dropped_) stopped = true;
    if (!options.train_dir.empty()) save();
    if (folder_) folder_->mark_finished(!stopped);
    if (summaries) summaries->flush();
    return std::nullopt;
  }

  fs::path save() {
    if (options.train_dir.empty()) throw ConfigError("there is no train_dir to save to.");
    write(detail::gather(options.workers, position_of(*steps, unused_batches_)));
    return saved_.value_or(fs::path());
  }

  Checkpoint snapshot() const {
    if (failed_) {
      throw Error("a step has failed part of the way through, so there is no sound state to save.");
    }
    Checkpoint checkpoint = clones->snapshot();
    checkpoint.task = task_;
    checkpoint.position = position_of(*steps, unused_batches_);
    checkpoint.settings = options.settings;
    return checkpoint;
  }

  TrainerOptions options;
  std::shared_ptr<detail::Clones> clones;
  std::optional<Stream<StepResult>> steps;
  // For after this worker's data has ended, while the others' goes on.
  std::optional<Stream<StepResult>> idle_steps;
  std::uint64_t steps_done = 0;
  std::optional<Validated> best;
  std::atomic<bool> stop_asked = false;
  bool stopped = false;
  std::optional<detail::Summaries> summaries;  // Only the chief has them.

 private:
  void resume(const Checkpoint& checkpoint, RunOptions& run) {
    check_same_task(checkpoint.task, task_, options.train_dir);
    steps_done = checkpoint.step;
    if (detail::starts_elsewhere(options.settings, checkpoint.settings)) {
      options.on_notice(
          fmt::format("{} holds a run, which goes on, so --checkpoint_path is not used.",
                      options.train_dir.string()));
    }
    if (!checkpoint.scores.empty()) validated_ = {steps_done, checkpoint.scores};
    if (folder_) saved_ = newest_checkpoint(options.train_dir);

    const Workers& workers = options.workers;
    const bool own = checkpoint.worker_positions.size() == workers.count();
    run.state = own ? checkpoint.worker_positions[workers.task()] : checkpoint.position;
    run.on_other_data = [this] {
      best.reset();  // Its scores are of the old data.
      options.on_notice(fmt::format(
          "the data has changed since step {}, or how its files are dealt out among the workers. "
          "The weights are kept, and a new epoch begins.",
          steps_done));
    };
    Placement& placement = options.placement;
    if (placement.gpus.empty() && placement.threads_per_clone == 0 &&
        placement.num_clones == checkpoint.num_clones &&
        workers.count() == checkpoint.worker_replicas) {
      placement.threads_per_clone = checkpoint.threads_per_clone;
    }
  }

  detail::ClonesOptions clones_options() const {
    return {.devices = detail::open_devices(options.placement),
            .threads_per_clone = options.placement.threads_per_clone,
            .seed = options.seed,
            .training = {{options.optimizer, options.schedule, options.batch_splits,
                          options.moving_average_decay, options.warm_start,
                          options.trainable_scopes, options.swa}},
            .precision = options.precision,
            .workers = options.workers,
            .on_notice = options.on_notice,
            .trace = trace_};
  }

  void start(Flow<Batch> batches, RunOptions run) {
    if (!run.allocator) run.allocator = clones->host_allocator();
    try {
      steps.emplace(std::move(batches).replicate(clones).start(run));
    } catch (const StateMismatch& mismatch) {
      if (!saved_) throw;
      throw StateMismatch(
          fmt::format("cannot resume from {} (another --train_dir starts afresh): {}",
                      saved_->string(), mismatch.what()));
    }
    if (options.workers.count() == 1) return;
    idle_steps.emplace(from_values(std::vector<Batch>(1), {.num_epochs = endless})
                           .replicate(clones)
                           .start({.threads = 1}));
  }

  // Gives nothing if the stream has ended, or if this worker has withdrawn from the step.
  std::optional<StepResult> await_step(Stream<StepResult>& stream) {
    while (true) {
      Next<StepResult> next;
      try {
        next = stream.next_for(detail::stop_check_interval);
      } catch (const Cancelled&) {
        throw;
      } catch (...) {
        // If no clone has begun the step, the error is the input's and the weights are sound.
        if (!clones->agreement().withdraw(results_taken_)) throw;
        input_error_ = std::current_exception();
        return std::nullopt;
      }
      if (next.value) ++results_taken_;
      if (next.value || next.ended) return std::move(next.value);
      if (stop_asked && clones->agreement().withdraw(results_taken_)) return std::nullopt;
    }
  }

  // Every worker gets here once one has withdrawn, either to stop or because its input has failed.
  void end_early() {
    input_error_ = detail::share_failure(options.workers, input_error_);
    if (!input_error_) {
      stop_asked = stopped = true;
      return;
    }
    save_before_failing();
    std::rethrow_exception(input_error_);
  }

  // The error to come is the one that matters, so a save that fails is only a notice.
  void save_before_failing() {
    if (options.train_dir.empty() || steps_done == 0) return;
    if (summaries) summaries->end_curves();
    save_on_the_way("");
    if (saved_) {
      options.on_notice(
          fmt::format("the steps so far are saved in {}. The same command goes on from there.",
                      saved_->string()));
    }
    if (summaries) summaries->flush();
    // A launcher ends all the workers as soon as one fails.
    drain_together();
  }

  // A worker that left with sums still queued on its GPU would leave the others waiting for them.
  void drain_together() {
    clones->drain();
    detail::sum(options.workers, {0});
  }

  std::optional<StepResult> take_step() {
    std::optional<StepResult> result;
    if (summaries) summaries->before_step();
    try {
      const detail::StepAgreement& agreement = clones->agreement();
      result = await_step(*steps);
      if (result && agreement.is_called_off()) unused_batches_ = 1;
      if (!result && idle_steps && !agreement.is_called_off()) result = await_step(*idle_steps);
    } catch (...) {
      failed_ = true;
      throw;
    }
    if (clones->agreement().is_called_off()) end_early();
    if (!result || result->step == steps_done) return std::nullopt;
    steps_done = result->step;
    if (std::exchange(saved_, std::nullopt) && folder_) folder_->mark_finished(false);
    if (summaries) summaries->after_step(*result);
    return result;
  }

  bool is_at(std::uint64_t every_n_steps) const {
    return every_n_steps != 0 && steps_done != 0 && steps_done % every_n_steps == 0;
  }

  bool save_is_due() const {
    const auto interval = options.save_interval;
    return folder_ && (is_at(options.save_every_n_steps) ||
                       (interval.count() > 0 && Clock::now() - saved_at_ >= interval));
  }

  // Stopping for a full disk would lose just what going on may yet save.
  void save_on_the_way(std::string_view sequel) {
    const std::vector<std::string> positions =
        detail::gather(options.workers, position_of(*steps, unused_batches_));
    write(positions, [&](const Error& error) {
      options.on_notice(
          fmt::format("step {} is not saved: {}. The checkpoints before it are sound{}.",
                      steps_done, error.what(), sequel));
    });
  }

  void write(const std::vector<std::string>& positions,
             const std::function<void(const Error&)>& on_failure = nullptr) {
    if (!folder_ || saved_) return;
    const Trace::Scope saving(trace_.get(), "save");
    Checkpoint checkpoint = snapshot();
    if (validated_ && validated_->step == steps_done) checkpoint.scores = validated_->scores;
    if (std::ranges::count(positions, positions.front()) < std::ssize(positions)) {
      checkpoint.worker_positions = positions;
    }
    try {
      if (options.on_save) options.on_save(checkpoint);
      saved_ = folder_->save(checkpoint, options.max_to_keep);
    } catch (const Error& error) {
      if (!on_failure) {
        const std::optional<fs::path> newest = newest_checkpoint(options.train_dir);
        throw Error(
            fmt::format("step {} is not saved: {}.{}", steps_done, error.what(),
                        newest ? " The same command goes on from " + newest->string() + "." : ""));
      }
      on_failure(error);
    }
    saved_at_ = Clock::now();
  }

  void score_where(const std::function<bool(const Validation&)>& is_due) {
    for (const Validation& test : options.tests) {
      if (is_due(test)) score(test);
    }
    if (is_due(options.validation)) score(options.validation);
  }

  void score(const Validation& validation) {
    if (!validation.score || scoring_dropped_ ||
        std::exchange(scored_at_[&validation], steps_done) == steps_done)
      return;
    const Trace::Scope scoring(trace_.get(), validation.name);
    // Each worker has batch norm statistics of its own, and it is the chief's that are saved.
    Checkpoint checkpoint = options.workers.is_chief() ? snapshot() : Checkpoint();
    checkpoint.optimizer_state.clear();
    const bool averaged = validation.takes_averages && !checkpoint.averages.empty();
    const std::optional<Evaluation> evaluation = evaluate_unless_stopped(
        validation,
        detail::broadcast(options.workers, averaged ? checkpoint.averages : checkpoint.weights));
    if (!evaluation) return;
    checkpoint.scores = evaluation->metrics;
    checkpoint.scores["loss"] = evaluation->loss;

    const Validated result{steps_done, checkpoint.scores};
    const bool chooses = &validation == &options.validation;
    if (chooses && are_finite(result.scores)) validated_ = result;
    const bool is_best =
        chooses && is_better(result.scores, best, validation.metric) && keep_as_best(checkpoint);
    if (is_best) best = result;
    if (summaries) summaries->add_scores(validation.name, result.scores);
    if (validation.on_result) validation.on_result(result, is_best);
  }

  std::optional<Evaluation> evaluate_unless_stopped(const Validation& validation,
                                                    const Arrays& weights) {
    try {
      return validation.score(weights, {.placement = options.placement,
                                        .precision = options.precision,
                                        .workers = options.workers,
                                        .should_stop = [this] { return stop_asked.load(); },
                                        .on_failure = [this] { save_before_failing(); }});
    } catch (const Cancelled&) {
      stop_asked = scoring_dropped_ = true;
      return std::nullopt;
    }
  }

  bool keep_as_best(const Checkpoint& checkpoint) {
    try {
      if (folder_) folder_->save_best(checkpoint);
      return true;
    } catch (const Error& error) {
      options.on_notice(fmt::format("step {} is the best so far, but is not saved: {}.", steps_done,
                                    error.what()));
      return false;
    }
  }

  std::string task_;
  std::shared_ptr<Trace> trace_;
  std::optional<detail::RunFolder> folder_;  // Only the chief has one.
  bool begun_ = false;
  bool failed_ = false;
  std::exception_ptr input_error_;
  // The results that the streams have given, those of steps that did not go ahead included.
  std::uint64_t results_taken_ = 0;
  // 1 if a step was called off after it had been given this worker's batch.
  std::size_t unused_batches_ = 0;
  bool scoring_dropped_ = false;
  // The last. A checkpoint of its step carries its scores, which tells a resume that none is owed.
  std::optional<Validated> validated_;
  // The checkpoint of `steps_done`, if there is one.
  std::optional<fs::path> saved_;
  Clock::time_point saved_at_ = Clock::now();
  std::map<const Validation*, std::optional<std::uint64_t>> scored_at_;
};

Trainer::Trainer(const Task& task, Flow<Batch> batches, RunOptions run, TrainerOptions options)
    : run_(std::make_unique<Run>(task, std::move(batches), std::move(run), std::move(options))) {}

Trainer::Trainer(Trainer&&) noexcept = default;
Trainer& Trainer::operator=(Trainer&&) noexcept = default;
Trainer::~Trainer() = default;

std::optional<StepResult> Trainer::step() {
  return run_->step();
}

fs::path Trainer::save() {
  return run_->save();
}

Checkpoint Trainer::snapshot() {
  return run_->snapshot();
}

void Trainer::stop() noexcept {
  run_->stop_asked = true;
}

bool Trainer::stopped() const noexcept {
  return run_->stopped;
}

void Trainer::cancel() {
  run_->steps->cancel();
  if (run_->idle_steps) run_->idle_steps->cancel();
}

std::uint64_t Trainer::steps_done() const noexcept {
  return run_->steps_done;
}

const std::optional<Validated>& Trainer::best() const noexcept {
  return run_->best;
}

const Placement& Trainer::placement() const noexcept {
  return run_->options.placement;
}

std::string_view Trainer::exchange() const noexcept {
  return run_->clones->exchange();
}

Statistics Trainer::statistics() const {
  return run_->steps->statistics();
}

StepTimes Trainer::times() const {
  return run_->clones->times(statistics());
}

SummaryWriter* Trainer::summaries() {
  return run_->summaries ? run_->summaries->writer() : nullptr;
}

}  // namespace stoker
