// Each model's loss and gradient on the accelerator, against the CPU's.

#include <ATen/ops/avg_pool2d.h>
#include <ATen/ops/dropout.h>
#include <gmock/gmock.h>

#include "tests/accelerator/accelerator.h"

namespace stoker::testing {
namespace {

using ::testing::DoubleNear;
using ::testing::Pointwise;

class Models : public OnAccelerator {};
class EachModel : public OnAccelerator, public ::testing::WithParamInterface<std::string> {};

// The simulator's kernels are the CPU's, so there one model of each kind shows as much as all.
std::vector<std::string> models_to_try() {
  if (!is_simulated()) return model_names();
  return {"cifarnet", "inception_v3", "lenet", "mobilenet_v2_035", "resnet18", "resnet_v2_50"};
}

// A deep network with batch norm magnifies rounding. So the allowance follows from what a change in
// the images' last bits does on the CPU, and stays far below the 0.7 of a gradient off by a pixel.
TEST_P(EachModel, GivesTheLossAndGradientOfTheCpu) {
  const int side = GetParam() == "inception_v3" ? 107 : 40;
  const auto task = classifier(GetParam(), side);
  const auto one_step = [&](const Placement& placement, double nudge) {
    return train(*task, {noisy_images(is_simulated() ? 3 : 16, side, 1, nudge)},
                 descent_on(placement, /*rate=*/1));
  };
  const Course wanted = one_step(on_cpu(1), 0);
  const Course found = one_step(on_gpus({0}), 0);
  EXPECT_NEAR(found.losses[0], wanted.losses[0], 2e-3 * wanted.losses[0]);
  if (const double error = straying(found, wanted); !(error < 1e-3)) {
    EXPECT_LT(error, std::min(10 * straying(one_step(on_cpu(1), 1e-6), wanted), 0.35));
  }
}

INSTANTIATE_TEST_SUITE_P(BuiltIn, EachModel, ::testing::ValuesIn(models_to_try()),
                         [](const auto& each) { return each.param; });

TEST_F(Models, Lc0FollowsTheCpuWithEachPolicyHeadAndItsClipping) {
  for (const char* policy : {"convolution", "classical", "attention"}) {
    const auto course = [&](const Placement& placement) {
      TrainerOptions options = descent_on(placement);
      options.optimizer = {.name = "nesterov", .weight_decay = 1e-4, .clip_gradient_norm = 0.5};
      options.batch_splits = 2;
      return train(*lc0::make_task(small_chess(policy)),
                   {noisy_positions(16, 0), noisy_positions(16, 10)}, options);
    };
    const Course wanted = course(on_cpu(2));
    const Course found = course(on_gpus({0, 1}));
    EXPECT_THAT(found.losses, Pointwise(DoubleNear(1e-3), wanted.losses)) << policy;
    EXPECT_LT(straying(found, wanted), 1e-2) << policy;
  }
}

TEST_F(Models, AUsersPaddedAveragePoolWithTheChannelsLastGetsTheRightGradient) {
  const ModuleTask task(make_picture, [](std::shared_ptr<Picture>& module, const Tensors& batch) {
    return at::avg_pool2d(module->pixels, 3, /*stride=*/1, /*padding=*/1)
        .mul(batch.at("image"))
        .sum();
  });
  EXPECT_LT(straying(train(task, noisy_batches(1), descent_on(on_gpus({0}))),
                     train(task, noisy_batches(1), descent_on(on_cpu(1)))),
            1e-4);
}

TEST_F(Models, WhatAUsersModuleDrawsFollowsFromTheSeedAndTheStep) {
  const ModuleTask task(make_picture, [](std::shared_ptr<Picture>& module, const Tensors&) {
    return at::dropout(module->pixels, 0.5, /*train=*/true).sum();
  });
  const auto losses = [&](std::uint64_t seed) {
    TrainerOptions options = descent_on(on_gpus({0, 0}), /*rate=*/0);
    options.seed = seed;
    return train(task, noisy_batches(2), options).losses;
  };
  const std::vector<double> first = losses(1);
  EXPECT_NE(first[0], first[1]);
  EXPECT_EQ(losses(1), first);
  EXPECT_NE(losses(2), first);
}

}  // namespace
}  // namespace stoker::testing
