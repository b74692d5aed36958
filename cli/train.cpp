#include <utility>

#include <fmt/format.h>

#include "stoker/cli/command.h"
#include "stoker/cli/input_report.h"
#include "stoker/cli/tables.h"
#include "stoker/cli/tracing.h"
#include "stoker/cli/training/job.h"
#include "stoker/cli/training/lc0_job.h"
#include "stoker/cli/training/train_flags.h"
#include "stoker/cli/training/worker_launcher.h"
#include "stoker/pipeline/input/slim.h"
#include "stoker/pipeline/lc0/format.h"
#include "stoker/trainer/plan.h"

namespace stoker::cli {
namespace {

std::string data_words(const TrainingPlan& plan) {
  std::string data = describe(plan.input, plan.stats);
  if (plan.validation_records == 0) return data;
  return data + ", and " + with_commas(plan.validation_records) + " to validate on";
}

Job classifier_job(TrainingPlan plan) {
  const std::string data = data_words(plan);
  return {.task = make_classifier(plan.classifier),
          .input = std::move(plan.input),
          .trainer = std::move(plan.trainer),
          .last_step = plan.last_step,
          .data = data,
          .model = plan.classifier.model_name,
          .scores_words = [](const Metrics& scores) {
            return fmt::format("accuracy {:.2f}%, loss {:.4f}", 100 * scores.at("accuracy"),
                               scores.at("loss"));
          }};
}

class Train final : public Command {
 public:
  std::string description() const override {
    return "Trains an image classifier or an Lc0 network, and goes on from the newest checkpoint "
           "if\n"
           "--train_dir has one. With --data it chooses a model, an optimizer and an end. With\n"
           "--dataset_dir it takes the place of TF-Slim's train_image_classifier.py, and with "
           "--cfg\n"
           "that of Lc0's train.py. Ctrl-C saves and stops.\n\n"
           "  stoker train --cfg=first-run.yaml\n"
           "  stoker train --data=flowers/ --validation_split=0.2\n"
           "  stoker train --dataset_dir=data --dataset_name=cifar10 --model_name=cifarnet \\\n"
           "      --num_clones=2 --max_number_of_steps=10000 --train_dir=runs/cifar";
  }

  void declare(Flags& flags) override {
    flags.add("log_every_n_steps", log_every_n_steps_,
              "Between lines of progress, off a terminal. 0 shows the last alone.");
    add_training_flags(flags, request_);
    lc0_.declare(flags);
    team_.declare(flags);
    tracing_.declare(flags);
    detail::slim::add_unused_flags(flags, detail::slim::Script::training);
  }

  Report run(const Flags& flags) override {
    if (flags.given("num_clones")) request_.placement.num_clones = request_.input.num_clones;
    request_.settings = settings_of(flags);
    return team_.run(flags, request_.input, [&](const Workers& workers) {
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
    const auto data = lc0_.cfg.empty() ? find_data(request.input) : nullptr;
    if (!data || stoker::lc0::is_chunks(data->info()))
      return lc0_job(flags, lc0_.config(flags, request), lc0_.output);
    if (!lc0_.output.empty())
      throw ConfigError("--output is for Lc0 networks. A classifier is in --train_dir.");
    return classifier_job(plan_training(std::move(request), data));
  }

  TrainingRequest request_;
  Lc0Flags lc0_;
  WorkerLauncher team_;
  Tracing tracing_;
  std::uint64_t log_every_n_steps_ = 10;
};

}  // namespace

std::unique_ptr<Command> make_train() {
  return std::make_unique<Train>();
}

}  // namespace stoker::cli
