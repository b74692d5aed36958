#include "stoker/cli/training/lc0_job.h"

#include <utility>

#include <fmt/format.h>

#include "stoker/cli/input_report.h"
#include "stoker/cli/outputs.h"
#include "stoker/cli/tables.h"
#include "stoker/cli/training/train_flags.h"
#include "stoker/trainer/lc0/plan.h"

namespace stoker::cli {
namespace {

namespace fs = std::filesystem;

// The end of a week's run is late to learn that it cannot be written.
void check_output(const fs::path& output) {
  std::error_code error;
  if (output.has_parent_path()) fs::create_directories(output.parent_path(), error);
  if (!error && !fs::is_directory(output, error)) return;
  throw ConfigError(fmt::format("cannot write --output={}: {}.", output.string(),
                                error ? error.message() : "it is a folder"));
}

}  // namespace

void Lc0Flags::declare(Flags& flags) {
  flags.group("Leela Chess Zero");
  flags.advise_on_sections("Lc0's configuration goes in --cfg.");
  flags.add("cfg", cfg, "The official trainer's YAML. The other flags override it.")
      .names_path("FILE");
  flags.add("output", output, "Also writes the last network here, or its averages with swa_output.")
      .names_path("FILE");
  flags.add("allow_less_chunks", allow_less_chunks,
            "Trains even with fewer chunks than num_chunks.");
}

lc0::Config Lc0Flags::config(const Flags& flags, const TrainingRequest& request) const {
  lc0::Config config{.task = {.network = {.input_format = 0}, .mask_legal_moves = true},
                     .allow_less_chunks = true};
  if (!cfg.empty()) config = lc0::read_config(cfg, request.on_notice);
  TrainingRequest& run = config.run;
  if (flags.given("data")) {
    run.input.data.clear();
    config.input_test.clear();
  }
  if (flags.given("validation_data")) run.validation_data.clear();
  if (flags.given("allow_less_chunks")) config.allow_less_chunks = allow_less_chunks;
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

std::string network_words(const lc0::NetworkOptions& network) {
  return fmt::format("{}x{} network ({} policy, {} value{})", network.filters,
                     network.residual_blocks, network.policy, network.value,
                     network.moves_left == "none" ? "" : ", moves left");
}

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

}  // namespace stoker::cli
