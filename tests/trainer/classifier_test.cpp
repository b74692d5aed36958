#include "stoker/trainer/classifier.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "stoker/trainer/evaluation.h"
#include "stoker/trainer/trainer.h"
#include "tests/support/files.h"
#include "tests/trainer/arrays.h"
#include "tests/trainer/flows.h"

namespace stoker::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

// Numbers in offset + scale * [-0.5, 0.5) that depend on the name, as in reference_numbers.py.
Array pattern(const std::string& name, const Shape& shape, float scale, float offset = 0) {
  std::uint32_t key = 0;
  for (const char c : name) key = key * 31 + static_cast<std::uint32_t>(c);
  const std::int64_t count = std::reduce(shape.begin(), shape.end(), 1L, std::multiplies{});
  Array array(DType::float32, shape, Buffer(static_cast<std::size_t>(count) * sizeof(float)));
  float* values = array.as<float>().data();
  const auto size = static_cast<std::uint32_t>(count);
  for (std::uint32_t i = 1; i <= size; ++i) {
    const std::uint32_t bits = i * (i + key) * 2654435761U;
    values[i - 1] = (static_cast<float>(bits >> 8U) * 0x1p-24F - 0.5F) * scale + offset;
  }
  return array;
}

Array patterned_variable(const std::string& name, const Array& like) {
  const Shape& shape = like.shape();
  if (shape.empty()) return like;
  if (shape.size() == 1) {
    return pattern(name, shape, 1, name.ends_with("weight") || name.ends_with("var") ? 1 : 0);
  }
  const double inputs = std::reduce(shape.begin() + 1, shape.end(), 1.0, std::multiplies{});
  return pattern(name, shape, static_cast<float>(std::sqrt(12 / inputs)));
}

Batch images_for(const ClassifierOptions& model, const std::vector<std::int64_t>& labels) {
  const std::int64_t rows = std::ssize(labels);
  return Batch(
      {{"image", pattern("image", {rows, model.channels, model.image_size, model.image_size}, 40)},
       {"label", array_of({rows}, labels)}});
}

Checkpoint untrained(const ClassifierOptions& model, std::uint64_t seed = 0) {
  return Trainer(*make_classifier(model), flow_of({images_for(model, {0})}), {},
                 {.optimizer = {.name = "sgd"}, .seed = seed})
      .snapshot();
}

struct Reference {
  std::string model_name;
  int channels;
  int image_size;
  // The loss in evaluation, in a training step with its weight decay, and in evaluation after it.
  double before;
  double training;
  double after;
  double tolerance_after = 1e-3;
};

class BuiltInModel : public ::testing::TestWithParam<Reference> {};

// The weights depend on their names and shapes, so this holds those to the reference's too.
TEST_P(BuiltInModel, ScoresAndLearnsAsItsReferenceDoes) {
  const Reference& expected = GetParam();
  const ClassifierOptions model{.model_name = expected.model_name,
                                .num_classes = 7,
                                .channels = expected.channels,
                                .image_size = expected.image_size,
                                .dropout_keep_prob = 1,
                                .label_smoothing = 0.1};
  const std::unique_ptr<Task> task = make_classifier(model);
  const Batch batch = images_for(model, {1, 6, 3, 0});
  const Placement one_thread{.threads_per_clone = 1};
  const auto loss_of = [&](const Arrays& weights) {
    return evaluate(*task, weights, flow_of({batch}), {}, {.placement = one_thread}).loss;
  };

  Checkpoint start = untrained(model);
  for (auto& [name, array] : start.weights) array = patterned_variable(name, array);
  EXPECT_NEAR(loss_of(start.weights), expected.before, 2e-5 * expected.before);

  const TempDir dir;
  write_checkpoint(dir.path(), start);
  Trainer trainer(*task, flow_of({batch}), {},
                  {.placement = one_thread,
                   .optimizer = {.name = "sgd", .weight_decay = 0.01},
                   .schedule = [](std::uint64_t) { return 0.001; },
                   .train_dir = dir.path()});
  const StepResult step = *trainer.step();
  EXPECT_NEAR(step.loss + step.weight_decay, expected.training, 2e-5 * expected.training);
  EXPECT_NEAR(loss_of(trainer.snapshot().weights), expected.after,
              expected.tolerance_after * expected.after);
}

// From reference_numbers.py: TensorFlow 2.19 for the first two, torchvision and timm for the rest.
// Those are in double precision; in single, torchvision's own last figure for resnet50 is 0.4% off.
INSTANTIATE_TEST_SUITE_P(
    Classifier, BuiltInModel,
    ::testing::Values(Reference{"lenet", 1, 14, 8.116514, 14.052773, 28.703239},
                      Reference{"cifarnet", 3, 10, 3.658637, 6.603720, 2.749201},
                      Reference{"resnet18", 3, 48, 17.225837, 26.274690, 4.092789},
                      Reference{"resnet50", 3, 48, 16.403040, 135.115291, 3.754857, 1e-2},
                      Reference{"resnet_v2_50", 3, 48, 33.261778, 134.873113, 9.259100, 1e-2},
                      Reference{"mobilenet_v2", 3, 48, 2.641612, 51.953578, 2.468993},
                      Reference{"mobilenet_v2_035", 3, 48, 2.227049, 24.338969, 2.165531},
                      Reference{"inception_v3", 3, 299, 1.987047, 93.545603, 1.942432}),
    [](const auto& test) { return test.param.model_name; });

// At this size fc3 is a large product, with gradients of its own. A short step down the true
// gradient lowers the loss by the step's length squared, over the rate.
TEST(Classifier, GradientsOfAndThroughALargeDenseLayerMatchTheSlopeOfTheLoss) {
  const ClassifierOptions model{.model_name = "lenet",
                                .num_classes = 7,
                                .channels = 1,
                                .image_size = 28,
                                .dropout_keep_prob = 1};
  const std::unique_ptr<Task> task = make_classifier(model);
  const Batch batch = images_for(model, {1, 6, 3});
  constexpr double rate = 2e-6;
  for (const auto& [variable, threads] :
       {std::pair{"conv2.weight", 1U}, {"conv2.weight", 2U}, {"fc3.weight", 2U}}) {
    Trainer trainer(*task, flow_of({batch, batch}), {},
                    {.placement = {.threads_per_clone = threads},
                     .optimizer = {.name = "sgd", .weight_decay = 0},
                     .schedule = [](std::uint64_t) { return rate; },
                     .trainable_scopes = {variable}});
    const auto before = floats_of(trainer.snapshot().weights.at(variable));
    const double loss = trainer.step()->loss;
    const auto after = floats_of(trainer.snapshot().weights.at(variable));
    double squares = 0;
    for (std::size_t i = 0; i < before.size(); ++i) squares += std::pow(after[i] - before[i], 2);
    EXPECT_NEAR((loss - trainer.step()->loss) * rate / squares, 1, 0.05) << variable;
  }
}

struct Head {
  std::string model_name;
  int image_size;
  std::vector<std::string> scopes;
  std::vector<std::string> trained;
};

TEST(Classifier, SlimsScopesChooseTheSameLayers) {
  const std::vector<Head> heads = {
      {"lenet", 4, {"LeNet/fc4"}, {"fc4.bias", "fc4.weight"}},
      {"cifarnet", 4, {"CifarNet/logits"}, {"logits.bias", "logits.weight"}},
      {"mobilenet_v2_035", 8, {"MobilenetV2/Logits"}, {"classifier.1.bias", "classifier.1.weight"}},
      {"resnet_v1_50", 8, {"resnet_v1_50/logits"}, {"fc.bias", "fc.weight"}},
      {"inception_v3",
       75,
       {"InceptionV3/Logits", "InceptionV3/AuxLogits/Conv2d_2b_1x1"},
       {"AuxLogits.fc.bias", "AuxLogits.fc.weight", "fc.bias", "fc.weight"}}};
  for (const Head& head : heads) {
    const ClassifierOptions model{
        .model_name = head.model_name, .num_classes = 2, .image_size = head.image_size};
    Trainer trainer(*make_classifier(model), flow_of({images_for(model, {0, 1})}), {},
                    {.optimizer = {.name = "momentum"}, .trainable_scopes = head.scopes});
    trainer.step();
    std::vector<std::string> trained;
    for (const auto& [name, velocity] : trainer.snapshot().optimizer_state)
      trained.push_back(name.substr(name.find('/') + 1));
    EXPECT_EQ(trained, head.trained);
  }
}

TEST(Classifier, LenetStartsFromATruncatedNormalThatTheSeedChooses) {
  const ClassifierOptions lenet{.model_name = "lenet", .num_classes = 2, .image_size = 4};
  const std::vector<float> weights = floats_of(untrained(lenet, 1).weights.at("fc3.weight"));
  const double squares = std::inner_product(weights.begin(), weights.end(), weights.begin(), 0.0);
  // Cutting at two deviations leaves 0.8796 of one.
  EXPECT_NEAR(std::sqrt(squares / static_cast<double>(weights.size())), 0.08796, 0.001);
  EXPECT_NEAR(std::ranges::max(weights), 0.1995, 0.00051);
  EXPECT_NE(floats_of(untrained(lenet, 2).weights.at("fc3.weight")), weights);
}

TEST(Classifier, AccuracyAndRecallGoByTheLabelsRank) {
  const ClassifierOptions lenet{.model_name = "lenet", .num_classes = 7, .image_size = 4};
  Arrays weights = untrained(lenet).weights;
  std::ranges::fill(weights.at("fc4.weight").as<float>(), 0);
  weights["fc4.bias"] = array_of<float>({7}, {6, 5, 4, 3, 2, 1, 0});
  const Evaluation result =
      evaluate(*make_classifier(lenet), weights, flow_of({images_for(lenet, {0, 1, 4, 5, 6})}), {});
  EXPECT_DOUBLE_EQ(result.metrics.at("accuracy"), 0.2);
  EXPECT_DOUBLE_EQ(result.metrics.at("recall_5"), 0.6);
}

TEST(Classifier, ABatchOfOneTinyImageLeavesTheMovingVarianceFinite) {
  const ClassifierOptions resnet{.model_name = "resnet18", .num_classes = 2, .image_size = 8};
  Trainer trainer(*make_classifier(resnet), flow_of({images_for(resnet, {1})}), {},
                  {.optimizer = {.name = "sgd"}});
  trainer.step();
  EXPECT_EQ(trainer.snapshot().weights.at("layer4.1.bn2.running_var").as<float>()[0], 1);
}

TEST(Classifier, RefusesAnotherModelsWeights) {
  const ClassifierOptions lenet{.model_name = "lenet", .num_classes = 2, .image_size = 4};
  const auto refusal = [&](const std::function<void(Arrays&)>& change) {
    Arrays weights = untrained(lenet).weights;
    change(weights);
    return
        [=] { evaluate(*make_classifier(lenet), weights, flow_of({images_for(lenet, {0})}), {}); };
  };
  EXPECT_THAT(refusal([](Arrays& weights) { weights.erase("fc3.bias"); }),
              ThrowsMessage<ConfigError>(HasSubstr("has no 'fc3.bias'")));
  EXPECT_THAT(refusal([](Arrays& weights) { weights["fc5.bias"] = weights["fc4.bias"]; }),
              ThrowsMessage<ConfigError>(HasSubstr("'fc5.bias', which the model lacks")));
  EXPECT_THAT(refusal([](Arrays& weights) { weights["fc4.bias"] = weights["fc3.bias"]; }),
              ThrowsMessage<ConfigError>(HasSubstr("[1024] in the checkpoint, but [2]")));
}

TEST(Classifier, ReadsTheDescriptionInACheckpointOfVersionOne) {
  const ClassifierOptions options = parse_classifier(
      R"({"kind": "image_classification", "model_name": "cifarnet", "num_classes": 2,
          "channels": 1, "image_size": 24, "preprocessing_name": "lenet", "labels_offset": 1,
          "class_names": ["cat", "dog"]})");
  EXPECT_EQ(options.model_name, "cifarnet");
  EXPECT_EQ(options.num_classes, 2);
  EXPECT_EQ(options.channels, 1);
  EXPECT_EQ(options.image_size, 24);
  EXPECT_EQ(options.preprocessing_name, "lenet");
  EXPECT_EQ(options.labels_offset, 1);
  EXPECT_THAT(options.class_names, ElementsAre("cat", "dog"));
  EXPECT_THROW(parse_classifier(R"({"kind": "chess"})"), ConfigError);
}

}  // namespace
}  // namespace stoker::testing
