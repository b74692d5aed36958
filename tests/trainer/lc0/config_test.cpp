// The official trainer's YAML, and the plan that follows from it.

#include <filesystem>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "stoker/runtime/machine.h"
#include "stoker/trainer/lc0/plan.h"
#include "tests/pipeline/lc0/chunks.h"

namespace stoker::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::ThrowsMessage;

class Lc0Config : public ::testing::Test {
 protected:
  lc0::Config read(const std::string& text) {
    write_file(dir / "run.yaml", text);
    return lc0::read_config(dir / "run.yaml", note);
  }

  // For this many chunks, which are the input unless `text` names another.
  lc0::TrainingPlan plan(int chunks, const std::string& text) {
    for (int i = 0; i < chunks; ++i) write_game(dir / "games", i, 2);
    lc0::Config config = read(text);
    if (config.run.input.data.empty()) config.run.input.data = {dir / "games"};
    config.run.placement.clone_on_cpu = true;
    config.run.on_notice = note;
    config.path = dir.path();
    return lc0::plan_training(config);
  }

  TempDir dir;
  std::vector<std::string> notices;
  std::function<void(const std::string&)> note = [this](const std::string& text) {
    notices.push_back(text);
  };
};

TEST_F(Lc0Config, EachKeyReachesThePlan) {
  const lc0::TrainingPlan run = plan(30, R"(%YAML 1.2
---
name: 'kb1'   # a comment
gpu: all
dataset: {num_chunks: 20, sort_type: number, train_ratio: 0.75, train_workers: 1, test_workers: 64}
training:
    batch_size: 96
    num_batch_splits: 3
    shuffle_size: 5_000
    total_steps: 100
    test_steps: 7
    train_avg_report_steps: 8
    checkpoint_steps: 9
    warmup_steps: 4
    lr_values:
        - 0.5
        - 2e-2
        - 0.001
    lr_boundaries: [60, 10]
    reg_term_weight: 3
    max_grad_norm: 2.5
    loss_scale: 64
    precision: half
    swa: True
    swa_steps: 5
    swa_max_n: 6
    diff_focus_min: 0.25
    diff_focus_slope: 2
    diff_focus_q_weight: 3
    diff_focus_pol_scale: 4
model: {filters: 32, residual_blocks: 3, se_ratio: 2, policy: attention, input_type: canonical_v2}
...
)");
  const InputOptions& input = run.input.options;
  EXPECT_EQ(run.input.data->files().size() + run.test_chunks, 20);
  EXPECT_THAT(run.input.data->files()[0].path, HasSubstr("training.1"));
  EXPECT_EQ(std::tuple(input.batch_size, *input.common_queue_min, input.validation_split),
            std::tuple(96, 5000, 0.25));
  EXPECT_EQ(std::tuple(input.lc0.diff_focus_min, input.lc0.diff_focus_slope,
                       input.lc0.diff_focus_q_weight, input.lc0.diff_focus_pol_scale,
                       *input.lc0.input_format),
            std::tuple(0.25, 2, 3, 4, 5));
  EXPECT_EQ(input.num_readers, usable_cores() > 1 ? 1 : automatic);

  const TrainerOptions& trainer = run.trainer;
  EXPECT_EQ(trainer.train_dir, dir / "kb1");
  EXPECT_EQ(std::tuple(trainer.batch_splits, trainer.max_number_of_steps,
                       trainer.tests.at(1).every_n_steps, trainer.summary_every_n_steps,
                       trainer.save_every_n_steps, trainer.swa->every_n_steps,
                       trainer.swa->max_count, trainer.max_to_keep),
            std::tuple(3, 100, 7, 8, 9, 5, 6, 50));
  EXPECT_DOUBLE_EQ(*trainer.optimizer.weight_decay, 0.0003);
  EXPECT_EQ(std::tuple(trainer.optimizer.clip_gradient_norm, trainer.optimizer.loss_scale),
            std::tuple(2.5, 64));
  std::vector<double> rates;
  for (const int step : {0, 3, 9, 10, 59, 60, 100, 110}) rates.push_back(trainer.schedule(step));
  EXPECT_THAT(rates, ElementsAre(0.125, 0.5, 0.5, 0.02, 0.02, 0.001, 0.5, 0.02));
  EXPECT_EQ(std::tuple(run.task.network.residual_blocks, run.task.network.pol_encoder_dff),
            std::tuple(3, 48));
  EXPECT_THAT(notices, ElementsAre(HasSubstr("only 20 chunks"),
                                   HasSubstr("half precision is slow on a CPU")));
}

TEST_F(Lc0Config, AnObsoleteOrForeignKeyGetsANoticeAndAMistypedOneASuggestion) {
  read("dataset:\n  experimental_v5_only_dataset: false\nmodel:\n  number_of_rabbits: 3\n");
  EXPECT_THAT(notices, ElementsAre(AllOf(HasSubstr("line 2"), HasSubstr("obsolete")),
                                   HasSubstr("no key that Stoker knows")));
  const std::vector<std::pair<std::string, std::string>> mistakes = {
      {"training:\n  bach_size: 1",
       "line 2: unknown key training.bach_size. Did you mean training.batch_size?"},
      {"training: {filters: 1}", "Did you mean model.filters?"},
      {"batch_size: 1", "Did you mean training.batch_size?"},
      {"training: {batch_size: many}", "training.batch_size is 'many': it must be a whole number"},
      {"training: {batch_size: [1, 2]}", "not a list"},
      {"training: {precision: halve}", "Did you mean 'half'?"},
      {"model: {encoder_layers: 10}", "transformer"},
      {"training: {loss_weights: {policy: 1}}\nmodel: {filter: 1, encoder_layers: 10}",
       "transformer"},
      {"training: {loss_weights: {policy: 1}}", "Set policy_loss_weight"},
      {"training: {stages: [{steps: 1}]}", "training.stages is a table"},
      {R"(dataset: {input: "C:\data"})", "put a path in single quotes"},
      {R"(dataset: {input: "C:\Users\me\games"})", "put a path in single quotes"},
      {R"(training: {path: "nets\first"})", "put a path in single quotes"},
      {"name: ../up", "file's name"},
      {"model: {policy: atention}", "Did you mean 'attention'?"},
      {"model: {filters: 10, se_ratio: 4}", "se_ratio is 4, but must divide filters"},
      {"model: {virtual_batch_size: 7}", "must divide the 1024 positions"},
      {"training: {batch_size: 10, num_batch_splits: 4}", "does not divide into 4 splits"},
      {"training: {lr_values: [1, 2]}", "one fewer"},
      {"training: {swa: true}", "swa needs swa_steps"},
      {"dataset: {train_ratio: 90}", "train_ratio is 90"},
      {"dataset: {num_chunks: 2}", "there is 1. Lower it, or pass --allow_less_chunks"}};
  for (const auto& mistake : mistakes) {
    EXPECT_THAT([&] { plan(1, mistake.first); },
                ThrowsMessage<ConfigError>(HasSubstr(mistake.second)));
  }
}

TEST_F(Lc0Config, AFileFromWindowsWorksOrNamesThePathThatWasTried) {
  std::string games = dir / "games/";
  std::ranges::replace(games, '/', '\\');
  for (const std::string quote : {"", "'"}) {
    std::string text = "\uFEFFdataset:\r\n  input: ";
    text.append(quote).append(games).append(quote).append("\r\n  train_ratio: 1\r\n");
    EXPECT_EQ(plan(3, text).input.data->files().size(), 3) << quote;
  }
  EXPECT_EQ(read(R"(training: {path: "nets\\first"})").path, "nets/first");
  EXPECT_THAT([&] { plan(0, R"(dataset: {input: 'Q:\new\data\'})"); },
              ThrowsMessage<ConfigError>(HasSubstr("/mnt/q/new/data")));
  EXPECT_THAT([&] { read(R"(training: {path: 'Q:\nets'})"); },
              ThrowsMessage<ConfigError>(HasSubstr("/mnt/q/nets")));
}

TEST_F(Lc0Config, AnInputIsAFolderAGlobOfFoldersAListOrTheStartOfNames) {
  const auto chunks = [&](const std::string& input) {
    return plan(12, "dataset: {train_ratio: 1, input: " + input + "}").input.data->files().size();
  };
  for (const char* folder : {"games", "games/", "g*/", "g*"})
    EXPECT_EQ(chunks(dir / folder), 12) << folder;
  EXPECT_EQ(chunks(dir / "games/training.1"), 3);
  EXPECT_EQ(chunks("[" + dir / "games/training.1.gz, " + dir / "games/training.2.gz]"), 2);
}

TEST_F(Lc0Config, SeparateInputsShareNumChunksAndATestFolderMayBeEmpty) {
  const std::string text =
      "dataset: {num_chunks: 10, train_ratio: 0.8, allow_less_chunks: yes, input: unused, "
      "input_train: " +
      dir / "games" + ", input_test: " + dir / "tests" + "}";
  std::filesystem::create_directory(dir / "tests");
  EXPECT_THAT(plan(12, text).trainer.tests, IsEmpty());
  EXPECT_THAT(notices.back(), HasSubstr("there is no test set"));
  for (int i = 0; i < 5; ++i) write_game(dir / "tests", i, 2);
  const lc0::TrainingPlan run = plan(12, text);
  EXPECT_EQ(std::tuple(run.input.data->files().size(), run.test_chunks), std::tuple(8, 2));
}

TEST_F(Lc0Config, WithoutAnInputTypeItTakesTheDatas) {
  write_file(dir / "games/a", game(1, 2, {.format = 132}));
  EXPECT_EQ(plan(0, "name: a").task.network.input_format, 132);
}

}  // namespace
}  // namespace stoker::testing
