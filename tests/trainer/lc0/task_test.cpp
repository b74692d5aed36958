// The network and its losses, against the official trainer and the engine.

#include <algorithm>
#include <cmath>
#include <fstream>

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include "stoker/trainer/lc0/moves.h"
#include "stoker/trainer/lc0/plan.h"
#include "stoker/trainer/lc0/weights.h"
#include "tests/pipeline/lc0/chunks.h"
#include "tests/pipeline/lc0/networks.h"
#include "tests/trainer/arrays.h"
#include "tests/trainer/flows.h"

namespace stoker::testing {
namespace {

using ::testing::DoubleNear;
using ::testing::Pointwise;
using Outputs = std::vector<std::vector<float>>;

constexpr std::size_t policy_size = 1858;

Batch first_rows(const std::string& chunk, std::size_t count) {
  InputOptions options = in_order(chunk);
  options.batch_size = count;
  return *start(options).next();
}

Evaluation score(const lc0::TaskOptions& task, const Arrays& weights, const Batch& rows,
                 Outputs* outputs = nullptr) {
  const auto keep = [&](const Batch& /*rows*/, const Array& all) {
    for (std::size_t row = 0; outputs != nullptr && row < rows.size(); ++row) {
      outputs->push_back(floats_of(all.slice(row, row + 1)));
    }
  };
  return evaluate(*lc0::make_task(task), weights, flow_of({rows}), {}, {.on_outputs = keep});
}

// With the official trainer's optimizer and two splits, on the same rows again and again.
Trainer trainer_for(const lc0::TaskOptions& task, const Arrays& weights, const Batch& rows) {
  return {*lc0::make_task(task),
          flow_of({rows}, 4),
          {},
          {.optimizer = lc0::Config().run.optimizer,
           .schedule = [](std::uint64_t step) { return step < 2 ? 0.02 : 0.002; },
           .batch_splits = 2,
           .warm_start = {weights}}};
}

void expect_metrics(const Metrics& metrics, const nlohmann::json& recorded,
                    bool classical = false) {
  const std::map<std::string, std::string> names = {
      {"Policy Loss", "policy_loss"},
      {"Value Loss", "value_loss"},
      {"Moves Left Loss", "moves_left_loss"},
      {"MSE Loss", "mse_loss"},
      {"Policy Accuracy", "policy_accuracy"},
      {"Value Accuracy", "value_accuracy"},
      {"Policy Entropy", "policy_entropy"},
      {"Policy UL", "policy_uniform_loss"},
      {"Moves Left Mean Error", "moves_left_mean_error"}};
  for (const auto& [theirs, ours] : names) {
    // They log 0 for what a network does not have, and for a classical value's loss.
    if (!recorded.contains(theirs) || (classical && recorded[theirs] == 0)) continue;
    const double scale = theirs.ends_with("Accuracy") ? 100 : 1;
    EXPECT_NEAR(scale * metrics.at(ours), recorded[theirs].get<double>(), 1e-4) << theirs;
  }
}

class Lc0Corpus : public ::testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (!std::filesystem::exists(folder)) GTEST_SKIP() << "no corpus";
    recorded = nlohmann::json::parse(read_file(folder / "nets" / (GetParam() + ".json")));
    network = lc0::read_network(folder / recorded["net"].get<std::string>());
    task = {.network = network.options, .mask_legal_moves = true, .q_ratio = recorded["q_ratio"]};
    rows = first_rows(folder / recorded["chunk"].get<std::string>(), 16);
  }

  std::filesystem::path folder = corpus() / "lc0";
  nlohmann::json recorded;
  lc0::Network network;
  lc0::TaskOptions task;
  Batch rows;
};

TEST_P(Lc0Corpus, ANetworkGivesTheRecordedOutputsAndLosses) {
  Outputs outputs;
  const nlohmann::json& inference = recorded["inference"];
  expect_metrics(score(task, network.weights, rows, &outputs).metrics, inference["metrics"],
                 GetParam() == "classical");
  ASSERT_EQ(outputs.size(), 16);
  for (std::size_t row = 0; row < outputs.size(); ++row) {
    for (const auto& move : inference["policy_logits_legal"][row].items()) {
      EXPECT_NEAR(outputs[row][std::stoul(move.key())], move.value().get<double>(), 1e-4);
    }
    std::vector<double> rest = inference["value_output"][row];
    if (!inference["moves_left"].is_null()) rest.push_back(inference["moves_left"][row]);
    EXPECT_THAT(std::vector<double>(outputs[row].begin() + policy_size, outputs[row].end()),
                Pointwise(DoubleNear(1e-4), rest));
  }

  Trainer trainer = trainer_for(task, network.weights, rows);
  if (recorded["training"].is_null()) {
    const StepResult step = *trainer.step();
    EXPECT_NEAR(step.loss + step.weight_decay - step.metrics.at("policy_loss") -
                    4 * step.metrics.at("mse_loss"),
                inference["l2_term"].get<double>(), 1e-6);
    return;
  }
  for (const nlohmann::json& wanted : recorded["training"]["steps"]) {
    const StepResult step = *trainer.step();
    EXPECT_NEAR(step.loss + step.weight_decay, wanted["Total Loss"].get<double>(), 1e-4);
    expect_metrics(step.metrics, wanted);
  }
  expect_metrics(score(task, trainer.snapshot().weights, rows).metrics,
                 recorded["training"]["inference_metrics_after"]);
}

INSTANTIATE_TEST_SUITE_P(Nets, Lc0Corpus, ::testing::Values("conv_wdl_mlh", "classical"));

std::string name_of(const lc0::detail::Move& move) {
  const auto square = [](int at) { return fmt::format("{:c}{}", 'a' + at % 8, 1 + at / 8); };
  return square(move.from) + square(move.to) +
         (move.promotion == 0 ? "" : std::string(1, move.promotion));
}

TEST(Lc0Moves, AreThoseOfTheOfficialTables) {
  if (!std::filesystem::exists(corpus() / "lc0")) GTEST_SKIP() << "no corpus";
  std::ifstream names(corpus() / "lc0/policy_moves.txt");
  std::ifstream places(corpus() / "lc0/policy_gather_1858.txt");
  ASSERT_EQ(lc0::detail::policy_move_list().size(), policy_size);
  for (const lc0::detail::Move& move : lc0::detail::policy_move_list()) {
    ASSERT_EQ(name_of(move), *std::istream_iterator<std::string>(names));
    ASSERT_EQ(64 * lc0::detail::convolution_plane(move) + move.from,
              *std::istream_iterator<int>(places));
  }
}

class Lc0MadeUp : public ::testing::Test {
 protected:
  // As another program finds them in the file.
  Arrays stored_weights(const lc0::NetworkOptions& options) const {
    lc0::write_network(dir / "net.pb.gz", made_up_network(options));
    return lc0::read_network(dir / "net.pb.gz").weights;
  }

  Batch rows_for(const std::vector<Position>& positions) const {
    std::string chunk;
    for (const Position& position : positions) chunk += position.bytes();
    write_file(dir / "chunk", chunk);
    return first_rows(dir / "chunk", positions.size());
  }

  TempDir dir;
};

// The numbers are the official trainer's (lczero-training 7c5d756, with Keras 2.19), from the file
// and the chunk that this test writes: the loss of each of four steps, and then in inference.
TEST_F(Lc0MadeUp, AttentionRenormAndVirtualBatchesTrainAsInTheOfficialTrainer) {
  std::vector<Position> positions;
  positions.reserve(16);
  for (std::size_t i = 0; i < 16; ++i) {
    positions.push_back(
        {.policy = {{7 * i, 0.5}, {900 + i, 0}, {1791 - i, 0.125}, {1792 + 4 * i, 0.375}},
         .planes = noise(832, i),
         .state = {1, 0, 0, 1, static_cast<std::uint8_t>(i % 2), static_cast<std::uint8_t>(5 * i),
                   0},
         .best_q = static_cast<float>(i) / 16 - 0.5F,
         .plies_left = static_cast<float>(1 + 3 * i)});
  }
  const Batch rows = rows_for(positions);
  const lc0::NetworkOptions plain{.filters = 8, .residual_blocks = 1};
  const std::vector<std::pair<lc0::TaskOptions, std::vector<double>>> cases = {
      {{.network = small_attention(),
        .policy_loss_weight = 0.5,
        .value_loss_weight = 1.5,
        .moves_left_loss_weight = 0.25,
        .q_ratio = 0.5},
       {5.808961, 5.763695, 5.049949, 5.216924, 5.349352}},
      {{.network = plain,
        .mask_legal_moves = true,
        .renorm = true,
        .renorm_max_r = 1.5,
        .renorm_max_d = 0.5,
        .renorm_momentum = 0.8},
       {3.137515, 2.911266, 2.649861, 2.670962, 2.984559}},
      {{.network = plain, .mask_legal_moves = true, .virtual_batch_size = 4},
       {3.299316, 3.027219, 2.721524, 2.808986, 2.979921}}};
  for (const auto& [task, wanted] : cases) {
    Arrays weights = stored_weights(task.network);
    lc0::detail::fit_to_renorm(weights, task.renorm);
    Trainer trainer = trainer_for(task, weights, rows);
    std::vector<double> losses;
    while (const auto step = trainer.step()) losses.push_back(step->loss + step->weight_decay);
    losses.push_back(score(task, trainer.snapshot().weights, rows).loss);
    EXPECT_THAT(losses, Pointwise(DoubleNear(1e-4), wanted));
  }
}

// The numbers are those of the engine (lc0 909a408, on its backend eigen), with the file that this
// test writes, for 1n2k3/P7/8/8/8/8/8/7K w - - 30 1 with no history.
TEST_F(Lc0MadeUp, TheEngineFindsTheSamePolicyAndValueInTheFile) {
  Position position{.state = {0, 0, 0, 0, 0, 30, 0}};
  for (const auto& [plane, square] : {std::pair(0, 48), {5, 7}, {7, 57}, {11, 60}}) {
    position.planes[8 * plane + square / 8] = static_cast<char>(0x80 >> (square % 8));
  }
  const std::map<std::string, double> shares = {
      {"h1h2", 0.01},   {"h1g2", 0.0102},  {"h1g1", 0.0102},  {"a7b8", 0.0109},
      {"a7a8", 0.0111}, {"a7b8r", 0.0175}, {"a7a8r", 0.0185}, {"a7b8b", 0.0638},
      {"a7a8b", 0.065}, {"a7a8q", 0.3903}, {"a7b8q", 0.3926}};
  const lc0::NetworkOptions options = small_attention();
  Outputs outputs;
  score({options}, stored_weights(options), rows_for({position}), &outputs);
  const std::vector<float>& logits = outputs.at(0);

  std::map<std::string, double> weights;
  double sum = 0;
  const std::vector<lc0::detail::Move> moves = lc0::detail::policy_move_list();
  for (std::size_t i = 0; i < moves.size(); ++i) {
    if (shares.contains(name_of(moves[i]))) sum += weights[name_of(moves[i])] = std::exp(logits[i]);
  }
  for (const auto& [move, share] : shares) EXPECT_NEAR(weights.at(move) / sum, share, 1e-3) << move;
  const auto value = [&](std::size_t i) { return std::exp(logits.at(policy_size + i)); };
  EXPECT_NEAR((value(0) - value(2)) / (value(0) + value(1) + value(2)), 0.0067, 1e-3);
  EXPECT_NEAR(logits.back(), 19.7, 0.06);
}

TEST(Lc0Task, StartsAsTheOfficialTrainerDoes) {
  const Arrays first = Trainer(*lc0::make_task({}), flow_of({}), {}, {}).snapshot().weights;
  const std::vector<float> kernel = floats_of(first.at("input.conv.weight"));
  double squares = 0;
  for (const double value : kernel) squares += value * value;
  const double variance = 2.0 / (9 * (112 + 64));
  EXPECT_NEAR(squares / static_cast<double>(kernel.size()), variance, variance / 50);
  EXPECT_NEAR(std::ranges::max(kernel), 2 * std::sqrt(variance) / 0.8796, 1e-3);
  EXPECT_THAT(floats_of(first.at("value.out.bias")), ::testing::Each(0));
  EXPECT_THAT(floats_of(first.at("blocks.5.first.norm.weight")), ::testing::Each(1));
}

TEST(Lc0Task, TheDescriptionInACheckpointOfVersionOneIsStillRead) {
  const std::string stored =
      R"({"kind":"lc0","filters":8,"residual_blocks":2,"se_ratio":4,"policy":"classical",)"
      R"("value":"wdl","moves_left":"none","input_format":5,"default_activation":"mish",)"
      R"("policy_channels":4,"renorm":true,"notes":{"policy_loss_weight":1.0,)"
      R"("value_loss_weight":0.5,"moves_left_loss_weight":1.0,"mask_legal_moves":true,)"
      R"("q_ratio":0.25}})";
  const lc0::TaskOptions options = lc0::parse_task(stored).value();
  EXPECT_EQ(options.network.input_format, 5);
  EXPECT_EQ(options.q_ratio, 0.25);
  EXPECT_EQ(lc0::make_task(options)->description(), stored);
}

}  // namespace
}  // namespace stoker::testing
