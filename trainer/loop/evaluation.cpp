#include "stoker/trainer/evaluation.h"

#include <cmath>
#include <memory>
#include <utility>

#include "stoker/trainer/distributed/collectives.h"
#include "stoker/trainer/loop/clones.h"

namespace stoker {
namespace {

void add_step(const StepResult& step, const std::vector<std::string>& metrics,
              std::vector<double>& sums) {
  const auto rows = static_cast<double>(step.rows);
  // A count of hits comes back as a mean, and is whole again only after rounding. Without that, the
  // last digits of an accuracy would depend on the batches.
  const auto total = [rows](double mean) {
    const double sum = mean * rows;
    return std::abs(sum - std::round(sum)) < 1e-13 * rows ? std::round(sum) : sum;
  };
  sums[0] += rows;
  sums[2] += step.loss * rows;
  for (std::size_t i = 0; i < metrics.size(); ++i)
    sums[3 + i] += total(step.metrics.at(metrics[i]));
}

}  // namespace

Evaluation evaluate(const Task& task, const Arrays& weights, Flow<Batch> batches, RunOptions run,
                    const EvaluationOptions& options) {
  if (options.max_num_batches == 0) throw ConfigError("max_num_batches must be at least 1.");
  const Checkpoint checkpoint{.weights = weights};
  const std::shared_ptr<detail::Clones> clones =
      detail::make_clones(task,
                          {.devices = detail::open_devices(options.placement),
                           .threads_per_clone = detail::threads_per_clone(options.placement),
                           .precision = options.precision,
                           .on_outputs = options.on_outputs,
                           .on_embeddings = options.on_embeddings,
                           .trace = run.trace},
                          &checkpoint);
  if (!run.allocator) run.allocator = clones->host_allocator();
  Stream<StepResult> steps = std::move(batches).replicate(clones).start(run);

  // The rows, the skipped records, and the sums over the rows of the loss and of each metric.
  const std::vector<std::string> metrics = task.metrics();
  std::vector<double> sums(3 + metrics.size());
  const auto result = [&](const Workers& workers) {
    Evaluation means{.statistics = steps.statistics()};
    means.times = clones->times(means.statistics);
    sums[1] = static_cast<double>(means.statistics.skipped);
    const std::vector<double> all = detail::sum(workers, sums);
    means.examples = static_cast<std::uint64_t>(all[0]);
    means.skipped = static_cast<std::uint64_t>(all[1]);
    means.loss = all[2] / all[0];
    for (std::size_t i = 0; i < metrics.size(); ++i)
      means.metrics[metrics[i]] = all[3 + i] / all[0];
    return means;
  };

  bool stopped = false;
  std::exception_ptr failure;
  try {
    for (std::uint64_t done = 0; done < options.max_num_batches;) {
      stopped = options.should_stop && options.should_stop();
      if (stopped) break;
      const auto [step, ended] = steps.next_for(detail::stop_check_interval);
      if (ended) break;
      if (step) ++done;
      if (!step || step->rows == 0) continue;
      add_step(*step, metrics, sums);
      if (options.on_batch) options.on_batch(result(Workers()));
    }
  } catch (...) {
    failure = std::current_exception();
  }
  failure = detail::share_failure(options.workers, failure);
  if (failure && options.on_failure) options.on_failure();
  if (failure) std::rethrow_exception(failure);
  if (detail::sum(options.workers, {stopped ? 1.0 : 0.0}).front() > 0)
    throw Cancelled("the evaluation was stopped.");
  Evaluation all = result(options.workers);
  if (all.examples == 0) throw DataError("there is no example to evaluate.");
  return all;
}

}  // namespace stoker
