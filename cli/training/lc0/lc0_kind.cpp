#include "stoker/cli/training/lc0/lc0_kind.h"

#include <utility>

#include <fmt/format.h>

#include "stoker/cli/input_report.h"
#include "stoker/cli/outputs.h"
#include "stoker/cli/tables.h"
#include "stoker/cli/training/train_flags.h"
#include "stoker/pipeline/lc0/format.h"
#include "stoker/trainer/lc0/config.h"
#include "stoker/trainer/lc0/plan.h"

namespace stoker::cli {
namespace {

namespace fs = std::filesystem;

// This is checked at the start, so that a week's run does not end with a file it cannot write.
void check_output(const fs::path& output) {
  std::error_code error;
  if (output.has_parent_path()) fs::create_directories(output.parent_path(), error);
  if (!error && !fs::is_directory(output, error)) return;
  throw ConfigError(fmt::format("cannot write --output={}: {}.", output.string(),
                                error ? error.message() : "it is a folder"));
}

// Returns "64x6 network (convolution policy, wdl value)".
std::string network_words(const lc0::NetworkOptions& network) {
  return fmt::format("{}x{} network ({} policy, {} value{})", network.filters,
                     network.residual_blocks, network.policy, network.value,
                     network.moves_left == "none" ? "" : ", moves left");
}

// Returns "policy 2.1034 (31.2% right), value 0.8912 (55.0% right), loss 2.9946".
std::string lc0_scores_words(const Metrics& scores) {
  std::string words;
  for (const std::string head : {"policy", "value"}) {
    words += fmt::format("{} {:.4f}", head, scores.at(head + "_loss"));
    const auto accuracy = scores.find(head + "_accuracy");
    words +=
        accuracy == scores.end() ? ", " : fmt::format(" ({:.1f}% right), ", 100 * accuracy->second);
  }
  if (scores.contains("moves_left_loss")) {
    words += fmt::format("moves left {:.4f}, ", scores.at("moves_left_loss"));
  }
  return words + fmt::format("loss {:.4f}", scores.at("loss"));
}

// At its end the job also writes the network to `output`, unless that is empty.
Job lc0_job(const Flags& flags, const lc0::Config& config, fs::path output) {
  lc0::TrainingPlan plan = lc0::plan_training(config);
  if (output.has_filename() && !output.has_extension()) output += ".pb.gz";
  output_guard(flags, plan.input).check_network("output", output);
  if (!output.empty() && config.run.workers.is_chief()) check_output(output);
  const auto finish = [=, folder = plan.trainer.train_dir](Trainer& trainer, Report& report) {
    const Checkpoint last = trainer.snapshot();
    const bool averaged = !last.averages.empty();
    const auto tell = [&](const char* key, std::string_view what, const fs::path& path) {
      report.json[key] = path.string();
      report.text += fmt::format("{} {}\n", what, path.string());
    };
    tell("network", "The engine's network is", lc0::network_path(folder, config.name, last.step));
    if (averaged)
      tell("swa_network", "Its averages are",
           lc0::network_path(folder, config.name, last.step, true));
    if (output.empty() || trainer.stopped()) return;
    lc0::write_network(output, lc0::network_of(last, averaged && config.swa_output));
    tell("output", "Wrote", output);
  };
  const std::string data =
      describe(plan.input) +
      (plan.test_chunks == 0 ? "" : ", and " + counted(plan.test_chunks, "chunk") + " to test on");
  return {.task = lc0::make_task(plan.task),
          .input = std::move(plan.input),
          .trainer = std::move(plan.trainer),
          .last_step = plan.last_step,
          .data = data,
          .model = network_words(plan.task.network),
          .scores_words = lc0_scores_words,
          .shows_summaries = true,
          .estimates_time = true,
          .finish = finish};
}

class Lc0Kind final : public TaskKind {
 public:
  std::string training_help() const override {
    return "On Lc0's chunks it trains a network for that engine, and with --cfg it takes the place "
           "of\n"
           "Lc0's train.py.\n\n"
           "  stoker train --cfg=first-run.yaml";
  }

  std::string evaluation_help() const override {
    return "On Lc0's chunks it scores a run, or a network of that engine.\n\n"
           "  stoker eval --data=games.tar --checkpoint_path=network.pb.gz";
  }

  void declare_training_flags(Flags& flags) override {
    flags.group("Leela Chess Zero");
    flags.advise_on_sections("Lc0's configuration goes in --cfg.");
    flags.add("cfg", cfg_, "The official trainer's YAML. The other flags override it.")
        .names_path("FILE");
    flags
        .add("output", output_,
             "Also writes the last network here, or its averages with swa_output.")
        .names_path("FILE");
    flags.add("allow_less_chunks", allow_less_chunks_,
              "Trains even with fewer chunks than num_chunks.");
  }

  void declare_evaluation_flags(Flags& flags) override {
    flags.group("Leela Chess Zero");
    flags.advise_on_sections("Lc0's configuration goes in --cfg.");
    flags.add("cfg", cfg_, "Takes the losses' settings from the official trainer's YAML.")
        .names_path("FILE");
  }

  bool is_asked_for() const override { return !cfg_.empty(); }
  bool takes(const Catalog* data) const override {
    return data != nullptr && lc0::is_chunks(data->info());
  }

  void refuse_flags() const override {
    if (!output_.empty())
      throw ConfigError("--output is for Lc0 networks. A classifier is in --train_dir.");
    if (allow_less_chunks_)
      throw ConfigError("--allow_less_chunks is for Lc0 chunks. Leave it out.");
  }

  Job plan_training(const Flags& flags, TrainingRequest request, Data /*data*/) const override {
    return lc0_job(flags, config_for(flags, request), output_);
  }

  Scoring plan_evaluation(EvaluationRequest request, Data /*data*/) const override {
    std::optional<lc0::TaskOptions> losses;
    if (!cfg_.empty()) losses = lc0::read_config(cfg_).task;
    lc0::EvaluationPlan plan = lc0::plan_evaluation(std::move(request), losses);
    const std::string line = fmt::format("Model: {}, at step {}", network_words(plan.task.network),
                                         with_commas(plan.checkpoint.step));
    return {
        .task = lc0::make_task(plan.task),
        .input = std::move(plan.input),
        .checkpoint = std::move(plan.checkpoint),
        .placement = plan.placement,
        .model_line = line,
        .scores_words = [](const Metrics& scores) { return "Scores: " + lc0_scores_words(scores); },
        .accuracy_metric = "policy_accuracy"};
  }

 private:
  // Returns the file's settings, or the defaults without one, with the flags laid over them.
  lc0::Config config_for(const Flags& flags, const TrainingRequest& request) const {
    lc0::Config config{.task = {.network = {.input_format = 0}, .mask_legal_moves = true},
                       .allow_less_chunks = true};
    if (!cfg_.empty()) config = lc0::read_config(cfg_, request.on_notice);
    TrainingRequest& run = config.run;
    if (flags.given("data")) {
      run.input.data.clear();
      config.input_test.clear();
    }
    if (flags.given("validation_data")) run.validation_data.clear();
    if (flags.given("allow_less_chunks")) config.allow_less_chunks = allow_less_chunks_;
    if (flags.given("mixed_precision")) config.half_precision = false;
    if (flags.given("validation_split")) config.train_ratio = 1 - request.input.validation_split;

    Flags overrides;
    add_training_flags(overrides, run);
    overrides.take_from(flags);
    run.placement = request.placement;
    run.workers = request.workers;
    run.settings = request.settings;
    run.on_notice = request.on_notice;
    return config;
  }

  fs::path cfg_;
  fs::path output_;
  bool allow_less_chunks_ = false;
};

}  // namespace

std::unique_ptr<TaskKind> make_lc0_kind() {
  return std::make_unique<Lc0Kind>();
}

}  // namespace stoker::cli
