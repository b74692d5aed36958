// The trainer on batches of each type and layout, and on mixed ones.

#include <array>
#include <cmath>
#include <string>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "stoker/trainer/plan.h"
#include "tests/support/files.h"
#include "tests/trainer/arrays.h"
#include "tests/trainer/flows.h"
#include "tests/trainer/images.h"

namespace stoker::testing {
namespace {

using ::testing::DoubleNear;
using ::testing::Pointwise;

struct Form {
  DType dtype = DType::float32;
  bool channels_last = false;
  double tolerance = 0;
};

constexpr std::array forms{Form{DType::float32, true, 1e-5}, Form{DType::uint8, false, 1e-4},
                           Form{DType::uint8, true, 1e-4},   Form{DType::float16, false, 2e-3},
                           Form{DType::float16, true, 2e-3}, Form{DType::bfloat16, false, 2e-2},
                           Form{DType::bfloat16, true, 2e-2}};

// The recipes give one channel and three. Neither resizes here, so uint8 has nothing to round.
class InputForms : public ::testing::TestWithParam<std::string> {
 protected:
  InputForms() {
    write_images(dir / "data", "train", 8);
    write_images(dir / "data", "t10k", 8);
  }

  std::vector<double> train(const Form& form, const std::string& folder) {
    TrainingPlan plan = plan_training({.input = {.data = {dir / "data"},
                                                 .preprocessing_name = GetParam(),
                                                 .image_size = 7,
                                                 .is_training = false,
                                                 .resize = GetParam() == "lenet" ? "none" : "",
                                                 .output_dtype = form.dtype,
                                                 .channels_last = form.channels_last,
                                                 .batch_size = 10},
                                       .placement = {.clone_on_cpu = true, .threads_per_clone = 1},
                                       .model_name = "lenet",
                                       .optimizer = {.name = "sgd"},
                                       .schedule = {.learning_rate = 0.001},
                                       .train_dir = dir / folder});
    EXPECT_EQ(plan.input.fields[0].dtype, form.dtype);
    Trainer trainer(*make_classifier(plan.classifier), std::move(plan.input.batches),
                    plan.input.run, plan.trainer);
    std::vector<double> losses;
    while (const auto result = trainer.step()) losses.push_back(result->loss);
    return losses;
  }

  double score(const Form& form, const std::string& folder) {
    EvaluationRequest request{.placement = {.clone_on_cpu = true, .threads_per_clone = 1},
                              .checkpoint_path = dir / folder};
    request.input.data = {dir / "data"};
    request.input.output_dtype = form.dtype;
    request.input.channels_last = form.channels_last;
    EvaluationPlan plan = plan_evaluation(request);
    return evaluate(*make_classifier(plan.classifier), plan.checkpoint.weights,
                    std::move(plan.input.batches), plan.input.run, {.placement = plan.placement})
        .loss;
  }

  TempDir dir;
};

TEST_P(InputForms, TrainAndEvaluateAsFloatsDoInAnyPairing) {
  const std::vector<double> losses = train({}, "floats");
  ASSERT_EQ(losses.size(), 5);
  const double loss = score({}, "floats");
  for (const Form& form : forms) {
    const std::string name =
        std::string(to_string(form.dtype)) + (form.channels_last ? "-last" : "");
    EXPECT_THAT(train(form, name), Pointwise(DoubleNear(form.tolerance * losses[0]), losses))
        << name;
    EXPECT_NEAR(score(form, "floats"), loss, form.tolerance * loss) << name;
    EXPECT_NEAR(score({}, name), loss, form.tolerance * loss) << name;
  }
}

INSTANTIATE_TEST_SUITE_P(Recipes, InputForms, ::testing::Values("lenet", "imagenet"),
                         [](const auto& test) { return test.param; });

// With no weights in the last layer, the logits are its biases.
TEST(MixedBatches, HaveTheLossAndTheGradientOfTheirSoftTargets) {
  constexpr double smoothing = 0.1;
  const std::vector<float> logits = {2, -1, 0.5, 0};
  const std::vector<std::int64_t> first = {0, 1, 2};
  const std::vector<std::int64_t> second = {3, 0, 2};
  const std::vector<float> weights = {0.75, 0.125, 0.5};
  const Batch batch({{"image", array_of({3, 3, 4, 4}, std::vector<float>(144, 1))},
                     {"label", array_of({3}, first)},
                     {"second_label", array_of({3}, second)},
                     {"label_weight", array_of({3}, weights)}});
  const auto task = make_classifier(
      {.model_name = "lenet", .num_classes = 4, .image_size = 4, .label_smoothing = smoothing});
  const TempDir dir;
  const TrainerOptions options{.optimizer = {.name = "sgd", .weight_decay = 0},
                               .schedule = [](std::uint64_t) { return 1.0; },
                               .train_dir = dir.path()};
  Checkpoint start = Trainer(*task, flow_of({batch}), {}, options).snapshot();
  std::ranges::fill(start.weights.at("fc4.weight").as<float>(), 0);
  start.weights["fc4.bias"] = array_of({4}, logits);
  write_checkpoint(dir.path(), start);

  std::vector<double> mean_target(4, smoothing / 4);
  for (std::size_t row = 0; row < 3; ++row) {
    mean_target[first[row]] += (1 - smoothing) * weights[row] / 3;
    mean_target[second[row]] += (1 - smoothing) * (1 - weights[row]) / 3;
  }
  double sum = 0;
  for (const double logit : logits) sum += std::exp(logit);
  double loss = 0;
  std::vector<double> after;
  for (std::size_t c = 0; c < 4; ++c) {
    const double probability = std::exp(logits[c]) / sum;
    loss -= mean_target[c] * std::log(probability);
    after.push_back(logits[c] - (probability - mean_target[c]));
  }

  Trainer trainer(*task, flow_of({batch}), {}, options);
  const StepResult result = *trainer.step();
  EXPECT_NEAR(result.loss, loss, 1e-6);
  EXPECT_NEAR(result.metrics.at("accuracy"), 2.0 / 3, 1e-9);  // The heavier labels are 0, 0 and 2.
  EXPECT_THAT(floats_of(trainer.snapshot().weights.at("fc4.bias")),
              Pointwise(DoubleNear(1e-6), after));
}

}  // namespace
}  // namespace stoker::testing
