#include "stoker/trainer/loop/clones.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <string>
#include <thread>
#include <utility>

#include <ATen/Context.h>
#include <ATen/ops/ones.h>
#include <ATen/ops/stack.h>
#include <c10/core/GradMode.h>
#include <fmt/format.h>

#include "stoker/runtime/random.h"
#include "stoker/trainer/checkpoint/first_values.h"
#include "stoker/trainer/devices/feed.h"
#include "stoker/trainer/distributed/collectives.h"
#include "stoker/trainer/distributed/step_agreement.h"
#include "stoker/trainer/loop/layer_graph.h"
#include "stoker/trainer/loop/out_of_memory.h"
#include "stoker/trainer/loop/thread_settings.h"
#include "stoker/trainer/loop/timeline.h"
#include "stoker/trainer/optim/averages.h"
#include "stoker/trainer/optim/updater.h"

namespace stoker::detail {
namespace {

using Clock = std::chrono::steady_clock;

// Keeps these random numbers apart from the trainer's others, and from the pipeline's.
constexpr std::uint64_t pass_key = 0x73736170;  // "pass"

// All that one thread owns.
struct Clone {
  std::shared_ptr<Device> device;
  std::unique_ptr<Model> model;
  std::unique_ptr<Timeline> timeline;
  at::Generator random = device->make_generator();
  Feed feed{*device};
  std::thread::id thread;
  Clock::time_point step_began;

  StepAgreement::Outcome step;
  std::stop_token stop;
  // "totals" is its share of the step's loss, of each metric and of the weight decay term. There
  // are "outputs" and "embeddings" if a caller wants them. They are on the host once it has scored.
  Tensors results;
  Batch rows;  // Kept for that caller alone.
};

std::vector<Clone> make_replicas(const Task& task, const ClonesOptions& options) {
  std::vector<Clone> clones;
  clones.reserve(options.devices.size());
  for (const auto& device : options.devices) {
    clones.push_back({device, task.make_model(),
                      std::make_unique<Timeline>(options.trace.get(), *device, clones.size())});
  }
  return clones;
}

Weights make_weights(const std::vector<Clone>& clones, const ClonesOptions& options,
                     const Checkpoint* from) {
  set_first_values(*clones.front().model, options, from);
  std::vector<Weights::Replica> replicas;
  replicas.reserve(clones.size());
  for (const Clone& clone : clones) {
    replicas.push_back({clone.device.get(), variables_to_train(*clone.model, options)});
  }
  return Weights(std::move(replicas));
}

// MKL chooses its kernels at a first call, without a lock. A thread that arrives meanwhile can see
// a choice that is half made, and round otherwise. Clones would all make that call at once.
void let_mkl_choose_kernels() {
  const at::Tensor square = at::ones({64, 64});
  square.mm(square).sqrt_().flatten().dot(square.flatten());
}

Tensors part_of(Tensors batch, std::size_t begin, std::size_t end) {
  for (auto& [name, field] : batch) {
    field = field.slice(0, static_cast<std::int64_t>(begin), static_cast<std::int64_t>(end));
  }
  return batch;
}

class TorchClones final : public Clones {
 public:
  TorchClones(const Task& task, ClonesOptions options, const Checkpoint* from)
      : options_(std::move(options)),
        metrics_(task.metrics()),
        clones_(make_replicas(task, options_)),
        weights_(make_weights(clones_, options_, from)) {
    if (auto& training = options_.training) {
      training->warm_start = {};
      gradients_.emplace(weights_, options_.workers, training->bucket_floats);
      updater_.emplace(weights_, *gradients_, training->optimizer, options_.threads_per_clone,
                       /*scales_loss=*/options_.precision == Precision::float16);
      if (training->moving_average_decay || training->swa) {
        averages_.emplace(weights_, training->moving_average_decay, training->swa);
      }
      if (from != nullptr) resume(*from);
    } else if (cpu_threads() == 0) {
      without_autotuning_.emplace();
    }
    drain();
  }

  ReplicaShape shape() const override {
    return {.members = clones_.size(), .phases = phases(), .cores_each = cpu_threads()};
  }

  void work(std::size_t member, std::size_t phase, const Batch& current, const Batch* upcoming,
            const std::stop_token& stop) override {
    try {
      if (phase == 0) {
        score(member, current, upcoming, stop);
      } else if (!clones_[member].step.goes_ahead) {
        return;
      } else if (phase + 1 < phases()) {
        compute(member, "measure gradient", [&] { updater_->measure(member); });
      } else {
        stage(member, upcoming);
        compute(member, "update", [&] {
          updater_->apply(member, rate_, steps_done_ + 1);
          if (averages_) averages_->update(member, steps_done_);
        });
      }
    } catch (const c10::Error& error) {
      explain_if_out_of_memory(member, error);
      throw Error(fmt::format("clone {} failed at step {}: {}", member, steps_done_ + 1,
                              error.what_without_backtrace()));
    } catch (const std::runtime_error& error) {
      explain_if_out_of_memory(member, error);
      throw;
    }
  }

  StepResult report() override {
    const StepAgreement::Outcome step = agreement_.close();
    if (!step.goes_ahead) return {.step = steps_done_};

    std::vector<double> totals(2 + metrics_.size());
    for (const Clone& clone : clones_) {
      const auto* own = clone.results.at("totals").const_data_ptr<double>();
      std::ranges::transform(totals, std::span(own, totals.size()), totals.begin(), std::plus{});
    }
    totals = PendingSums(options_.workers, totals).get(clones_.front().stop);
    if (updater_) {
      if (reducer() != nullptr) reducer()->note_all_finished();
      require_finite(totals.front() + totals.back());
      // A GPU has not made the update yet, so there the next step finds out.
      if (cpu_threads() != 0) updater_->check();
      if (averages_) averages_->end_step(steps_done_);
    }
    StepResult result{.step = ++steps_done_,
                      .rows = step.rows,
                      .learning_rate = rate_,
                      .loss = totals.front(),
                      .weight_decay = totals.back()};
    for (std::size_t i = 0; i < metrics_.size(); ++i) result.metrics[metrics_[i]] = totals[i + 1];
    hand_over_outputs();
    book_time();
    return result;
  }

  StepTimes times(const Statistics& statistics) const override {
    StepTimes times = times_;
    times.input_wait_seconds = statistics.stages.back().input_wait_seconds;
    return times;
  }

  std::shared_ptr<Allocator> host_allocator() const override {
    return clones_.front().device->host_allocator();
  }

  std::string_view exchange() const override {
    return reducer() != nullptr ? reducer()->name() : "";
  }

  StepAgreement& agreement() override { return agreement_; }

  void drain() const override {
    for (const Clone& clone : clones_) {
      clone.device->drain();
      clone.timeline->collect();
    }
    check_last_update();
  }

  Checkpoint snapshot() const override {
    const SingleThreaded alone;
    drain();
    // A gradient can overflow while its loss does not, and that would show only in the next step.
    if (!std::isfinite(weights_.flat(0).sum(at::kDouble).item<double>())) {
      throw Error(fmt::format(
          "the weights are not finite after step {}. Lower --learning_rate, or check the data.",
          steps_done_));
    }
    Checkpoint checkpoint{.step = steps_done_,
                          .weights = to_arrays(weights_.variables()),
                          .num_clones = clones_.size(),
                          .threads_per_clone = cpu_threads(),
                          .worker_replicas = options_.workers.count()};
    if (updater_) {
      checkpoint.optimizer = updater_->optimizer();
      checkpoint.optimizer_state = updater_->save();
    }
    if (averages_) averages_->save(checkpoint);
    return checkpoint;
  }

  std::size_t trained_bytes() const override { return weights_.flat(0).nbytes(); }

  void begin_snapshot() override {
    snapshot_.emplace();
    updater_->keep_gradient();
  }

  SummarySnapshot end_snapshot() override {
    const SingleThreaded alone;
    drain();
    SummarySnapshot snapshot = *std::exchange(snapshot_, std::nullopt);
    const at::Tensor gradient = updater_->take_gradient();
    snapshot.weights = weights_.parts(to_array(weights_.flat(0)));
    if (gradient.defined()) snapshot.gradients = weights_.parts(to_array(gradient));
    return snapshot;
  }

 private:
  void explain_if_out_of_memory(std::size_t member, const std::exception& error) const {
    const std::optional<std::string> cause = out_of_memory(error);
    if (!cause) return;
    throw Error(fmt::format(
        "clone {} ran out of memory at step {}. Lower --batch_size{}. {}", member, steps_done_ + 1,
        updater_ ? ", and raise --gradient_accumulation_steps to make up for it" : "", *cause));
  }

  template <class Work>
  void compute(std::size_t member, std::string_view name, const Work& work) {
    clones_[member].timeline->span(name, DeviceOrder::computing, work);
  }

  std::size_t phases() const {
    if (!updater_) return 1;
    return updater_->measures() ? 3 : 2;
  }

  std::size_t cpu_threads() const {
    return clones_.front().device->place().is_cpu() ? options_.threads_per_clone : 0;
  }

  void book_time() {
    double copy = 0;
    Clock::time_point began = Clock::time_point::max();
    for (Clone& clone : clones_) {
      copy = std::max(copy, clone.feed.take_waited_seconds());
      began = std::min(began, clone.step_began);
      clone.timeline->collect();
    }
    if (options_.trace) options_.trace->add({"step", began, Clock::now(), "steps", steps_done_});
    const double step = std::chrono::duration<double>(Clock::now() - began).count();
    times_.device_copy_seconds += std::min(copy, step);
    times_.model_seconds += step - std::min(copy, step);
  }

  void resume(const Checkpoint& from) {
    if (from.optimizer != updater_->optimizer()) {
      throw ConfigError(fmt::format(
          "the checkpoint was trained with {0}, not {1}. Pass --optimizer={0}, or choose another "
          "--train_dir.",
          from.optimizer, updater_->optimizer()));
    }
    updater_->restore(from.optimizer_state);
    if (averages_) averages_->restore(from);
    steps_done_ = from.step;
  }

  Reducer* reducer() const { return gradients_ ? gradients_->reducer() : nullptr; }

  // Call it once clone 0's device is past that update.
  void check_last_update() const {
    if (reducer() != nullptr) reducer()->check();
    if (updater_) updater_->check();
  }

  void ready_thread(Clone& clone) const {
    if (std::exchange(clone.thread, std::this_thread::get_id()) == std::this_thread::get_id())
      return;
    // An optimizer's averages for a dead unit decay into denormals, which are slow. This comes
    // before the thread has an OpenMP team, so that the team inherits it.
    at::Context::setFlushDenormal(true);
    use_threads(static_cast<int>(options_.threads_per_clone));
    clone.device->adopt_thread();
  }

  void stage(std::size_t member, const Batch* batch) {
    Clone& clone = clones_[member];
    if (batch == nullptr || clone.feed.is_staged()) return;
    clone.timeline->span("copy to device", DeviceOrder::uploads,
                         [&] { clone.feed.stage(batch->part(member, clones_.size())); });
  }

  void require_finite(double loss) const {
    if (std::isfinite(loss)) return;
    throw Error(
        fmt::format("the loss is not finite at step {}. Lower --learning_rate, or check the data.",
                    steps_done_ + 1));
  }

  void score(std::size_t member, const Batch& current, const Batch* upcoming,
             const std::stop_token& stop) {
    Clone& clone = clones_[member];
    clone.step_began = Clock::now();
    ready_thread(clone);
    clone.stop = stop;
    stage(member, &current);
    clone.step = agreement_.attend(current, stop);
    if (!clone.step.goes_ahead) return;
    if (member == 0 && updater_) rate_ = options_.training->schedule(steps_done_);
    const Batch rows = current.part(member, clones_.size());
    const Tensors batch = clone.feed.take(rows);
    stage(member, upcoming);
    if (options_.on_outputs || options_.on_embeddings) clone.rows = rows;
    if (member == 0 && snapshot_) snapshot_->rows = rows;

    const c10::AutoGradMode gradients(updater_.has_value());
    const std::unique_ptr<DeviceCopy> arrival = run_passes(member, batch, rows.size());
    if (gradients_) compute(member, "collect gradient", [&] { gradients_->collect(member, stop); });
    arrival->wait(stop);
    clone.results = arrival->claim();
    clone.feed.release();
    if (member == 0) check_last_update();
    // Several workers find out together, once they have summed their losses.
    if (updater_ && options_.workers.count() == 1)
      require_finite(*clone.results.at("totals").const_data_ptr<double>());
  }

  // The results leave for the host ahead of the last backward pass. By the time that we wait for
  // them a GPU has that whole pass queued, and it stays busy while the host goes on to the update.
  std::unique_ptr<DeviceCopy> run_passes(std::size_t member, const Tensors& batch,
                                         std::size_t rows) {
    Clone& clone = clones_[member];
    const at::Tensor totals =
        weights_.flat(member).new_zeros({2 + std::ssize(metrics_)}, at::kDouble);
    clone.results = {{"totals", totals}};
    // Every device has the same weights, so one's term counts for all.
    if (updater_ && options_.workers.is_chief() && weights_.is_on_first_device(member))
      totals.select(0, -1).add_(updater_->penalty(member));
    const std::size_t splits = std::min(updater_ ? options_.training->batch_splits : 1, rows);
    at::Tensor loss;
    const auto backward = [&] {
      if (!updater_ || !loss.defined()) return;
      compute(member, "backward", [&] { updater_->scaled(member, loss).backward(); });
    };
    for (std::size_t split = 0; split < splits; ++split) {
      backward();
      const std::size_t begin = rows * split / splits;
      const std::size_t end = rows * (split + 1) / splits;
      // Each mean counts by its part of all the rows, however those divide.
      at::Tensor means;
      compute(member, "forward",
              [&] { means = forward(member, split, part_of(batch, begin, end)); });
      const at::Tensor shares =
          means.mul(static_cast<double>(end - begin) / static_cast<double>(clone.step.rows));
      totals.slice(0, 0, -1).add_(shares.detach());
      loss = shares.select(0, 0);
    }
    std::unique_ptr<DeviceCopy> arrival = clone.device->download(std::exchange(clone.results, {}));
    if (gradients_) gradients_->expect(member);
    backward();
    return arrival;
  }

  // The means of the loss and of each metric.
  at::Tensor forward(std::size_t member, std::size_t split, const Tensors& batch) {
    Clone& clone = clones_[member];
    const std::size_t splits = updater_ ? options_.training->batch_splits : 1;
    const std::size_t number = (options_.workers.task() * clones_.size() + member) * splits + split;
    clone.random.set_current_seed(Random{pass_key, options_.seed, steps_done_, number}.next());
    const Autocast mixed(clone.device->place().type(), options_.precision);
    std::optional<LayerGraph> layers;
    if (member == 0 && snapshot_ && !std::exchange(layers_seen_, true))
      layers.emplace(batch, weights_.variables());
    const Scores scores =
        clone.model->score(batch, {.training = updater_.has_value(), .random = clone.random});
    if (layers) snapshot_->layers = layers->leading_to(scores.loss);
    if (scores.metrics.size() != metrics_.size()) {
      throw ConfigError(fmt::format("the task names {} metrics, but its model gave {}.",
                                    metrics_.size(), scores.metrics.size()));
    }
    if (updater_ && !scores.loss.requires_grad()) {
      throw ConfigError("the model's loss depends on none of its trained variables.");
    }
    if (options_.on_outputs && scores.outputs.defined()) clone.results["outputs"] = scores.outputs;
    if (options_.on_embeddings && scores.embeddings.defined())
      clone.results["embeddings"] = scores.embeddings;

    std::vector<at::Tensor> means = {scores.loss.mean(at::kDouble)};
    for (const at::Tensor& metric : scores.metrics)
      means.push_back(metric.detach().mean(at::kDouble));
    return at::stack(means);
  }

  void hand_over_outputs() {
    for (Clone& clone : clones_) {
      const Batch rows = std::exchange(clone.rows, {});
      const Tensors results = std::exchange(clone.results, {});
      if (results.contains("outputs")) options_.on_outputs(rows, to_array(results.at("outputs")));
      if (results.contains("embeddings"))
        options_.on_embeddings(rows, to_array(results.at("embeddings")));
    }
  }

  ClonesOptions options_;
  std::vector<std::string> metrics_;
  std::vector<Clone> clones_;
  Weights weights_;
  std::optional<Gradients> gradients_;
  std::optional<Updater> updater_;
  std::optional<Averages> averages_;
  std::optional<WithoutAutotuning> without_autotuning_;
  StepAgreement agreement_{options_.workers};

  // Written by the first clone in a step's first phase.
  double rate_ = 0;
  // Written after a step's last phase.
  std::uint64_t steps_done_ = 0;
  StepTimes times_;
  // It is set between steps. During a step, only the first clone writes to it.
  std::optional<SummarySnapshot> snapshot_;
  bool layers_seen_ = false;
};

}  // namespace

std::shared_ptr<Clones> make_clones(const Task& task, ClonesOptions options,
                                    const Checkpoint* from) {
  const SingleThreaded alone;
  const c10::AutoGradMode no_gradients(false);
  try {
    let_mkl_choose_kernels();
    return std::make_shared<TorchClones>(task, std::move(options), from);
  } catch (const c10::Error& error) {
    if (const std::optional<std::string> cause = out_of_memory(error)) {
      throw Error(
          fmt::format("the model ran out of memory before its first batch. End other programs that "
                      "use the device, or take a smaller model. {}",
                      *cause));
    }
    throw Error(fmt::format("cannot set up the clones: {}", error.what_without_backtrace()));
  }
}

}  // namespace stoker::detail
