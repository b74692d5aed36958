// Updates, precisions, placements and resuming on the accelerator.

#include <gmock/gmock.h>

#include "stoker/runtime/trace.h"
#include "stoker/tools/trace/trace_json.h"
#include "stoker/trainer/process.h"
#include "tests/accelerator/accelerator.h"
#include "tests/support/files.h"
#include "tests/trainer/pull_task.h"

namespace stoker::testing {
namespace {

using ::testing::DoubleNear;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Pointwise;
using ::testing::ThrowsMessage;

class Training : public OnAccelerator {
 protected:
  void TearDown() override {
    use_deterministic_kernels(false);
    at::globalContext().setBenchmarkCuDNN(false);
  }
};

TEST_F(Training, EachOptimizerFollowsTheCpu) {
  for (const std::string& name : optimizer_names()) {
    const auto course = [&](const Placement& placement) {
      TrainerOptions options = descent_on(placement, /*rate=*/0.01);
      options.optimizer = {.name = name, .epsilon = 1e-3, .weight_decay = 0.01};
      return train(*classifier(), noisy_batches(3), options);
    };
    const Course wanted = course(on_cpu(2));
    const Course found = course(on_gpus({0, 1}));
    EXPECT_THAT(found.losses, Pointwise(DoubleNear(1e-4), wanted.losses)) << name;
    EXPECT_LT(straying(found, wanted), 1e-2) << name;
  }
}

// The last batch leaves some clones with no row.
TEST_F(Training, ClonesThatShareDevicesOrNotFollowOneCloneOnTheCpu) {
  const auto course = [](const Placement& placement) {
    TrainerOptions options = descent_on(placement);
    options.optimizer = {.name = "momentum", .weight_decay = 0.01, .clip_gradient_norm = 0.1};
    return train(*classifier(),
                 {noisy_images(7, 8, 1), noisy_images(7, 8, 3), noisy_images(1, 8, 5)}, options);
  };
  const Course wanted = course(on_cpu(1));
  for (const std::vector<int>& gpus : {std::vector{0}, {0, 0}, {1, 0}, {0, 1, 0}, {0, 1, 2}}) {
    const Course found = course(on_gpus(gpus));
    EXPECT_THAT(found.losses, Pointwise(DoubleNear(1e-4), wanted.losses)) << gpus;
    EXPECT_LT(straying(found, wanted), 1e-2) << gpus;
  }
}

TEST_F(Training, BothMixedPrecisionsStayNearFloat32ButAreNotIt) {
  const Course wanted = train(*classifier(), noisy_batches(2), descent_on(on_cpu(2)));
  for (const Precision precision : {Precision::bfloat16, Precision::float16}) {
    TrainerOptions options = descent_on(on_gpus({0, 1}));
    options.precision = precision;
    options.optimizer.loss_scale = 1024;
    const Course found = train(*classifier(), noisy_batches(2), options);
    EXPECT_THAT(found.losses, Pointwise(DoubleNear(0.02), wanted.losses));
    EXPECT_THAT(straying(found, wanted), ::testing::AllOf(::testing::Gt(1e-5), ::testing::Lt(0.2)));
  }
}

// The first batch's loss is finite, but not its gradient times the scale. After the second, w is 1.
TEST_F(Training, AnUpdateThatOverflowsIsTakenBackOnEveryDeviceAndHalvesTheScale) {
  TrainerOptions options = descent_on(on_gpus({0, 1}), /*rate=*/0.5);
  options.optimizer = {
      .name = "momentum", .weight_decay = 0, .clip_gradient_norm = 10, .loss_scale = 0x1p100};
  options.precision = Precision::float16;
  Trainer trainer(PullTask({0}),
                  flow_of({rows_of({1e10F, 1e10F}), rows_of({2, 2}), rows_of({3, 1})}), {},
                  options);
  trainer.step();
  EXPECT_EQ(trainer.step()->loss, 2);
  EXPECT_EQ(trainer.step()->loss, (4 + 0) / 4.0);
  EXPECT_THAT(trainer.snapshot().optimizer_state.at("loss_scale").as<double>(),
              ElementsAre(0x1p99, 2));
}

TEST_F(Training, AGradientThatIsNotFiniteEndsTheRunWithItsOwnStepAndSavesNothing) {
  const TempDir dir;
  TrainerOptions options = descent_on(on_gpus({0}));
  options.optimizer.clip_gradient_norm = 1;
  options.train_dir = dir.path();
  // The gradient of a root at 0 is not finite.
  const ModuleTask task(make_picture, [](std::shared_ptr<Picture>& module, const Tensors&) {
    return module->pixels.mul(0).sqrt().sum();
  });
  Trainer trainer(task, flow_of({rows_of({1})}, endless), {}, options);
  EXPECT_THAT(
      [&] {
        trainer.step();
        trainer.step();
      },
      ThrowsMessage<Error>(HasSubstr("the gradient is not finite at step 1")));
  EXPECT_FALSE(newest_checkpoint(dir.path()));
}

TEST_F(Training, DeterministicKernelsGiveTheSameBitsWithAResumeInBetween) {
  use_deterministic_kernels();
  EXPECT_TRUE(at::globalContext().deterministicCuDNN() && !at::globalContext().benchmarkCuDNN());
  const auto task = make_classifier({.model_name = "cifarnet", .num_classes = 5, .image_size = 8});
  const auto run = [&](const std::string& folder, std::uint64_t steps) {
    TrainerOptions options = descent_on(on_gpus({0, 1, 1}), /*rate=*/0.01);
    options.optimizer = {.name = "adam"};
    options.precision = Precision::float16;
    options.moving_average_decay = 0.5;
    options.train_dir = folder;
    options.max_number_of_steps = steps;
    return finish({*task, flow_of(noisy_batches(4)), {}, options});
  };
  const TempDir dir;
  const Checkpoint whole = run(dir / "whole", 4);
  run(dir / "parts", 2);
  const Checkpoint resumed = run(dir / "parts", 4);
  EXPECT_THAT(differences(resumed.weights, whole.weights), IsEmpty());
  EXPECT_THAT(differences(resumed.averages, whole.averages), IsEmpty());
  EXPECT_THAT(differences(resumed.optimizer_state, whole.optimizer_state), IsEmpty());
}

TEST_F(Training, GoesOnFromTheCpusCheckpointOnAnotherNumberOfClones) {
  const TempDir dir;
  const auto course = [](const Placement& placement, const std::string& folder,
                         std::uint64_t steps) {
    TrainerOptions options = descent_on(placement);
    options.optimizer.name = "momentum";
    options.train_dir = folder;
    options.max_number_of_steps = steps;
    return train(*classifier(), noisy_batches(4), options);
  };
  const Course wanted = course(on_cpu(1), "", 4);
  course(on_cpu(1), dir.path(), 2);
  EXPECT_LT(straying(course(on_gpus({0, 1, 0}), dir.path(), 4), wanted), 1e-2);
}

TEST_F(Training, AutotunesItsOwnStepsButNotAnEvaluations) {
  use_deterministic_kernels(false);
  std::vector<bool> autotuned;
  const PullTask task({0}, [&](const at::Tensor&, const Pass&) {
    autotuned.push_back(at::globalContext().benchmarkCuDNN());
  });
  TrainerOptions options = descent_on(on_gpus({0}));
  options.validation = {.score =
                            [&](const Arrays& weights, const EvaluationOptions& evaluation) {
                              return evaluate(task, weights, flow_of({rows_of({1})}), {},
                                              evaluation);
                            },
                        .every_n_steps = 1};
  train(task, {rows_of({1}), rows_of({2})}, options);
  EXPECT_THAT(autotuned, ElementsAre(true, false, true, false));
}

TEST_F(Training, AnEvaluationGivesTheCpusScoresAndOutputsInOrder) {
  const Arrays weights = train(*classifier(), noisy_batches(1), descent_on(on_cpu(1))).after;
  const auto outputs_on = [&](const Placement& placement) {
    std::vector<double> numbers;
    const auto keep = [&](const Batch& /*rows*/, const Array& array) {
      numbers.insert(numbers.end(), array.as<float>().begin(), array.as<float>().end());
    };
    const Evaluation scores =
        evaluate(*classifier(), weights, flow_of(noisy_batches(3, 5)), {},
                 {.placement = placement, .on_outputs = keep, .on_embeddings = keep});
    numbers.push_back(scores.loss);
    return numbers;
  };
  EXPECT_THAT(outputs_on(on_gpus({0, 1})), Pointwise(DoubleNear(1e-4), outputs_on(on_cpu(2))));
}

TEST_F(Training, ATraceHasTheDevicesOwnRows) {
  const auto trace = std::make_shared<Trace>(TraceOptions{.duration = std::chrono::hours(1)});
  const Placement placement = on_gpus({0});
  finish({*classifier(), flow_of(noisy_batches(2)), {.trace = trace}, descent_on(placement)});
  std::string file;
  write_trace(*trace, [&](std::string_view piece) { file += piece; });
  const std::string row = detail::open_gpu(0).str() + ", clone 0";
  EXPECT_THAT(file, HasSubstr(row + "\""));
  EXPECT_THAT(file, HasSubstr(row + ", uploads"));
}

}  // namespace
}  // namespace stoker::testing
