#include <utility>

#include "stoker/cli/command.h"
#include "stoker/cli/tracing.h"
#include "stoker/cli/training/job.h"
#include "stoker/cli/training/task_kind.h"
#include "stoker/cli/training/train_flags.h"
#include "stoker/cli/training/worker_launcher.h"
#include "stoker/pipeline/input/slim.h"
#include "stoker/trainer/plan.h"

namespace stoker::cli {
namespace {

class Train final : public Command {
 public:
  std::string description() const override {
    std::string text = R"(Trains a model, and goes on from the newest checkpoint if --train_dir has
one. Ctrl-C finishes the step, saves and stops, even if the input has stalled. Another Ctrl-C, a
second or more later, ends it at once.

The loss that it shows leaves out weight decay, and its samples a second include the time of
validations and saves. With --json it gives `step`, `loss`, `weight_decay`,
`samples_per_second`, `input_wait_fraction`, `checkpoint`, `best`, `interrupted`, `stages`,
`bottleneck`, `evidence` and `advice`. In the C++ reference, trainer/optimizer.h has the
formulas, trainer/checkpoint.h the files, and trainer/trainer.h the tags for TensorBoard.)";
    for (const auto& kind : kinds_.all()) text += "\n\n" + kind->training_help();
    return text;
  }

  void declare(Flags& flags) override {
    flags.add("log_every_n_steps", log_every_n_steps_,
              "Between lines of progress, off a terminal. 0 shows the last alone.");
    add_training_flags(flags, request_);
    for (const auto& kind : kinds_.all()) kind->declare_training_flags(flags);
    launcher_.declare(flags);
    tracing_.declare(flags);
    detail::slim::add_unused_flags(flags, detail::slim::Script::training);
  }

  Report run(const Flags& flags) override {
    if (flags.given("num_clones")) request_.placement.num_clones = request_.input.num_clones;
    request_.settings = settings_of(flags);
    return launcher_.run(flags, request_.input, [&](const Workers& workers) {
      const std::string servers = detail::slim::parameter_server_notice(flags);
      if (workers.is_chief() && !servers.empty()) notice("Note: " + servers);
      Job job = plan(flags, workers);
      tracing_.start(flags, job.input, workers.task());
      Report report = run_job(std::move(job), log_every_n_steps_);
      tracing_.finish(report);
      return report;
    });
  }

 private:
  Job plan(const Flags& flags, const Workers& workers) const {
    TrainingRequest request = request_;
    request.workers = workers;
    if (workers.is_chief())
      request.on_notice = [](const std::string& text) { notice("Note: " + text); };
    auto [kind, data] = kinds_.choose([&] { return find_data(request.input); });
    return kind->plan_training(flags, std::move(request), std::move(data));
  }

  TrainingRequest request_;
  TaskKinds kinds_;
  WorkerLauncher launcher_;
  Tracing tracing_;
  std::uint64_t log_every_n_steps_ = 10;
};

}  // namespace

std::unique_ptr<Command> make_train() {
  return std::make_unique<Train>();
}

}  // namespace stoker::cli
