#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "stoker/pipeline/core/batch.h"
#include "stoker/pipeline/summary/writer.h"
#include "stoker/runtime/flow.h"
#include "stoker/trainer/averaging.h"
#include "stoker/trainer/checkpoint.h"
#include "stoker/trainer/evaluation.h"
#include "stoker/trainer/optimizer.h"
#include "stoker/trainer/placement.h"
#include "stoker/trainer/precision.h"
#include "stoker/trainer/schedule.h"
#include "stoker/trainer/step_result.h"
#include "stoker/trainer/task.h"
#include "stoker/trainer/warm_start.h"
#include "stoker/trainer/workers.h"

namespace stoker {

/// How the weights of one step did on held-out data.
struct Validated {
  std::uint64_t step = 0;
  /// "loss", and the task's metrics.
  Metrics scores;
};

/// Scoring as the run goes, and at its end.
struct Validation {
  /// As a rule it calls `evaluate` with these options, which have the run's placement, precision
  /// and workers, and let `Trainer::stop` end it. It may find nothing to score. Without it there is
  /// no validation.
  std::function<std::optional<Evaluation>(const Arrays& weights, EvaluationOptions options)> score;
  /// 0 scores at the end alone.
  std::uint64_t every_n_steps = 0;
  /// The best has the most of this metric. Among equals, or without it, it has the least loss.
  std::string metric;
  std::function<void(const Validated& result, bool is_best)> on_result;
  /// Its scores' tags for TensorBoard begin with this.
  std::string name = "validation";
  /// Scores the weights' averages, if the run keeps them.
  bool takes_averages = true;
  /// Also scores before this trainer's first step.
  bool at_start = false;
};

struct TrainerOptions {
  /// `place_clones` makes one. The default is one clone on the CPU.
  Placement placement;
  OptimizerOptions optimizer;
  /// The default is a fixed rate of 0.01.
  Schedule schedule;
  /// Keys the first weights, and dropout.
  std::uint64_t seed = 0;
  /// Counts the steps before a resume too. Training also ends when the batches do.
  std::uint64_t max_number_of_steps = endless;

  /// The folder for checkpoints. If it holds one already, training goes on from the newest sound
  /// one. Empty means no checkpoints. A folder that the trainer made, and never wrote to, goes with
  /// it.
  std::filesystem::path train_dir;
  /// With zero for both, it saves at the end alone.
  std::chrono::duration<double> save_interval = std::chrono::minutes(10);
  std::uint64_t save_every_n_steps = 0;
  /// Given each checkpoint on the chief just before it is written, to write files of its own. An
  /// Error that it throws is a failure of that save.
  std::function<void(const Checkpoint&)> on_save;
  std::size_t max_to_keep = 5;
  /// The time between the summaries for TensorBoard, in `train_dir`. Zero writes none. By default
  /// it grows with the run's age, from a quarter of a second to ten minutes.
  ///
  /// Points then come a hundredth of the run's age apart. Histograms and images come at the first
  /// step, then an eighth of the age apart, and at `max_number_of_steps`. With a fixed interval,
  /// histograms still keep 2 seconds apart, and a second for each 2 MB of weights. A step pays only
  /// for copying the weights and gradients. If storage stalls or fills, summaries are dropped with
  /// one notice. After a resume, TensorBoard forgets the steps that were lost. Of several workers
  /// only the chief writes, with its own pipeline's figures and its own examples' embeddings.
  ///
  /// - `train/…` has the data's loss, the term `train/weight_decay` and the metrics, as means since
  ///   the last point. It also has the rate, and the samples a second without validation's time.
  /// - `validation/…` and `eval/…` have the scores. Lc0's runs have `test/…` too.
  /// - `wait/input` and `wait/device_copy` are the shares of the time that the clones waited.
  /// - `work/<stage>/queue_fill` and `work/<stage>/busy` say how full a stage's queue was, and how
  ///   many threads it kept busy.
  /// - `weights/…` and `gradients/…` are histograms of each trained variable, and of its gradient
  ///   over the global batch, with weight decay and clipping.
  /// - `input/images` and `eval/images` show the first images of a batch as the model got them,
  ///   each stretched over its own range.
  /// - `configuration` and `verdict/…` are texts with the settings and the verdict. The settings
  ///   are also hyperparameters, with the main defaults filled in.
  /// - The graph has the stages and queues, and the operations of the first forward pass by layer.
  /// - `stoker eval` gives the projector the last layer's input, with classes and thumbnails.
  std::optional<std::chrono::duration<double>> summary_interval;
  /// Unless this is 0, a summary also ends at each multiple of it, and the interval is by default
  /// ten minutes.
  std::uint64_t summary_every_n_steps = 0;
  /// Given each summary's means over the steps since the last, by their tags, on the chief.
  std::function<void(std::uint64_t step, const Metrics& by_tag)> on_summary;

  /// Each clone takes its rows in this many passes, and adds up their gradients.
  std::size_t batch_splits = 1;
  Precision precision = Precision::float32;
  /// Keeps moving averages of the variables, which checkpoints carry beside them.
  ///
  /// For a decay D, each average becomes `d * average + (1 - d) * weight`, where
  /// `d = min(D, (1 + t) / (10 + t))` after t steps. Validation scores the averages.
  std::optional<double> moving_average_decay;
  /// Keeps these averages in their place.
  std::optional<SwaOptions> swa;
  WarmStart warm_start;
  /// Scopes as in `WarmStart`. Empty trains all the variables.
  std::vector<std::string> trainable_scopes;
  /// Its best checkpoint is kept in `train_dir`/best.
  Validation validation;
  /// More scoring, which chooses no best.
  std::vector<Validation> tests;

  /// `Workers::join` makes them. Each is given its own rows, and a step's gradient is the mean over
  /// all. One whose batches have ended takes part with no rows until all have.
  Workers workers;
  /// What the run was asked for, for checkpoints to carry.
  RunSettings settings;
  /// TensorBoard compares runs by these, beside the `settings` and what the trainer knows itself.
  RunSettings hyperparameters;
  /// It is called on the caller's thread with what a user should know, and what stops nothing.
  std::function<void(const std::string&)> on_notice;
};

/// Trains a task's clones on a flow of batches, one step for each call.
///
///     Trainer trainer(task, std::move(input.batches), input.run, {.train_dir = "runs/first"});
///     while (const auto result = trainer.step()) log(result->step, result->loss);
///
/// Each batch holds the rows of all the clones. On the CPU the same task, batches and options give
/// the same bits, with or without a resume in between. If the data has changed since a checkpoint,
/// a new epoch begins, with a notice.
///
/// One thread may call it at a time, and any other may call `statistics`, `stop` and `cancel`. It
/// prints nothing. Each clone's thread sets libtorch's thread count for itself, which libtorch also
/// takes as the default for threads that start later.
///
/// A step minimises the mean loss over the rows of all the clones and workers, plus weight decay.
/// Clones count by their true rows, so a short last batch may divide unevenly, or leave some with
/// none. Batch norm uses each clone's own rows, and only the moving statistics of the chief's first
/// clone are kept. Without batch norm and dropout, K clones at batch B follow one clone at batch KB
/// to float tolerance.
///
/// Another kind of CPU, another build of libtorch, or another number of clones or workers can round
/// differently. When the data has changed, the weights and the optimizer's state are kept, and the
/// best score is forgotten. On a GPU, a gradient that is not finite is reported during the next
/// step, under its own step's number, and nothing of it is saved.
class Trainer {
 public:
  /// Starts the pipeline. Throws ConfigError for settings that cannot work, for a checkpoint of
  /// another task, optimizer or order, and for a `train_dir` that another run is using.
  Trainer(const Task& task, Flow<Batch> batches, RunOptions run, TrainerOptions options);
  Trainer(Trainer&&) noexcept;
  Trainer& operator=(Trainer&&) noexcept;
  /// Stops the pipeline and the clones' threads. It does not save.
  ~Trainer();

  /// Saves if that is due, takes a step, and validates if that is due. At the end it saves, and
  /// returns nothing. A save on the way that fails is a notice, and is tried again later.
  ///
  /// Throws what the pipeline, a validation or a clone threw, and Error if the loss is not finite.
  /// The run is then over. For the first two it saves the steps so far, on whichever worker they
  /// failed. Otherwise the checkpoints on disk stay as they were.
  std::optional<StepResult> step();

  /// Writes a checkpoint to `train_dir`, unless this step has one. The chief gets its path.
  std::filesystem::path save();
  /// A copy of the run's state. Throws Error once a step has failed.
  Checkpoint snapshot();

  /// Makes the next `step` of every worker save and return nothing, and so the one under way if it
  /// is still waiting for this worker's input. A scoring under way is dropped, and a validation is
  /// made up for after the resume. A signal handler may call it.
  void stop() noexcept;
  /// Whether that is how the run has ended.
  bool stopped() const noexcept;
  /// Makes `step` throw Cancelled, once the clones have finished the phase that they are in.
  void cancel();

  std::uint64_t steps_done() const noexcept;
  /// Returns the best validation so far, counting those before a resume. Only the chief has it.
  const std::optional<Validated>& best() const noexcept;
  /// Returns the placement, with the number of threads filled in.
  const Placement& placement() const noexcept;
  /// What sums the workers' gradients: "MPI" or "NCCL". Empty for a worker that is alone.
  std::string_view exchange() const noexcept;
  /// This worker's. The clones are the last stage.
  Statistics statistics() const;
  /// Returns the times of this trainer's steps, which leave out those before a resume.
  StepTimes times() const;
  /// The chief's writer, for summaries of your own. Null where the run writes none.
  SummaryWriter* summaries();

 private:
  class Run;
  std::unique_ptr<Run> run_;
};

}  // namespace stoker
