// What a host's own libtorch code uses: tensors.h and module_task.h.

#include <thread>

#include <ATen/ops/empty_like.h>
#include <ATen/ops/ones.h>
#include <ATen/ops/zeros.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <torch/ordered_dict.h>

#include "stoker/trainer/module_task.h"
#include "stoker/trainer/tensors.h"
#include "stoker/trainer/trainer.h"
#include "tests/trainer/arrays.h"
#include "tests/trainer/flows.h"
#include "tests/trainer/late_device.h"

namespace stoker::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

Batch batch_of(const std::vector<float>& values) {
  return Batch({{"x", array_of({std::ssize(values)}, values)}});
}

std::vector<Batch> one_to_four() {
  return {batch_of({1}), batch_of({2}), batch_of({3}), batch_of({4})};
}

std::vector<float> rest_of(TensorStream& stream) {
  std::vector<float> values;
  for (Tensors& batch : stream) values.push_back(batch["x"].item<float>());
  return values;
}

void wait_until_ready(const TensorStream& stream, std::size_t batches) {
  while (stream.statistics().stages.back().elements < batches) std::this_thread::yield();
}

TEST(TensorStream, OnTheCpuATensorIsTheBatchsOwnMemoryAndKeepsIt) {
  std::vector<Batch> batches = one_to_four();
  const void* memory = batches[0]["x"].data();
  const at::Tensor first = TensorStream(flow_of(std::move(batches))).next()->at("x");
  EXPECT_EQ(first.data_ptr(), memory);
  EXPECT_EQ(first.item<float>(), 1);
}

TEST(TensorStream, CopiesAheadButSavesOnlyWhatItHasGiven) {
  const auto device = std::make_shared<LateDevice>();
  std::string state;
  {
    TensorStream stream(flow_of(one_to_four()), device, {});
    wait_until_ready(stream, 2);
    EXPECT_EQ(stream.next()->at("x").item<float>(), 1);
    EXPECT_EQ(device->uploads, 2);
    state = stream.save();
    stream = TensorStream(flow_of(one_to_four()), device, {.state = state});
    EXPECT_THAT(rest_of(stream), ElementsAre(2, 3, 4));
  }
  EXPECT_EQ(device->unfinished, 0);
}

TEST(TensorStream, AnErrorThatItMeetsAheadWaitsForItsTurn) {
  const auto second_fails = [](Batch batch) {
    if (batch["x"].as<float>()[0] == 2) throw DataError("the second is bad");
    return batch;
  };
  TensorStream stream(flow_of(one_to_four()).map(second_fails), std::make_shared<LateDevice>(), {});
  wait_until_ready(stream, 2);
  EXPECT_EQ(stream.next()->at("x").item<float>(), 1);
  EXPECT_THROW(stream.next(), DataError);
}

TEST(TensorStream, ADeviceThatFailsLosesNoBatch) {
  struct FullDevice final : detail::CpuDevice {
    std::unique_ptr<detail::DeviceCopy> upload(Tensors host) override {
      ++uploads;
      if (uploads == 2 || uploads == 3) throw std::bad_alloc();
      return CpuDevice::upload(std::move(host));
    }
    int uploads = 0;
  };
  TensorStream stream(flow_of(one_to_four()), std::make_shared<FullDevice>(), {});
  wait_until_ready(stream, 2);
  EXPECT_EQ(stream.next()->at("x").item<float>(), 1);
  EXPECT_THROW(stream.next(), std::bad_alloc);
  EXPECT_EQ(stream.next()->at("x").item<float>(), 2);
  stream.cancel();
  EXPECT_THROW(stream.next(), Cancelled);
}

TEST(TensorStream, RefusesADeviceThatItCannotServe) {
  EXPECT_THAT([] { TensorStream(flow_of(one_to_four()), at::kMeta); },
              ThrowsMessage<ConfigError>(HasSubstr("not meta")));
}

// As much of a torch::nn::Module as a task uses. examples/clones.cpp has a real one.
struct Module {
  using Named = torch::OrderedDict<std::string, at::Tensor>;

  Named named_parameters() const {
    return {{"weight", weight}, {"tied", weight}, {"bias", bias}, {"frozen", frozen}};
  }
  Named named_buffers() const { return {{"steps", steps}, {"absent", {}}, {"mask", mask}}; }
  void train(bool on) { training = on; }

  at::Tensor weight = at::ones({1, 1}).set_requires_grad(true);
  at::Tensor bias = at::ones({1}).set_requires_grad(true);
  at::Tensor frozen = at::ones({1});
  at::Tensor steps = at::zeros({}, at::kLong);
  at::Tensor mask = at::ones({2}, at::kBool);
  bool training = false;
};

TEST(ModuleTask, TrainsDecaysAndSavesEachKindOfVariableAsItShould) {
  const auto loss = [](std::shared_ptr<Module>& module, const Tensors& batch, const Pass& pass) {
    module->steps.add_(module->training && pass.training ? 1 : 0);
    return batch.at("x").mul(module->weight[0].add(module->bias).add(module->frozen));
  };
  const ModuleTask task([] { return std::make_shared<Module>(); }, loss);
  Trainer trainer(task, flow_of({batch_of({1, 3})}), {},
                  {.placement = {.num_clones = 2},
                   .optimizer = {.name = "sgd", .weight_decay = 0.5},
                   .schedule = [](std::uint64_t) { return 0.25; }});
  ASSERT_TRUE(trainer.step());

  const Arrays weights = trainer.snapshot().weights;  // Each gradient is the mean of x.
  EXPECT_EQ(weights.size(), 5);
  EXPECT_THAT(weights.at("mask").as<std::uint8_t>(), ElementsAre(1, 1));
  EXPECT_THAT(floats_of(weights.at("weight")), ElementsAre(1 - 0.25 * (2 + 0.5)));
  EXPECT_THAT(floats_of(weights.at("bias")), ElementsAre(1 - 0.25 * 2));
  EXPECT_THAT(floats_of(weights.at("frozen")), ElementsAre(1));
  EXPECT_EQ(weights.at("steps").as<std::int64_t>()[0], 1);
}

TEST(ModuleTask, WhatAModuleDrawsFollowsFromTheSeedAndTheStep) {
  const auto draws = [](std::uint64_t seed) {
    const auto loss = [](std::shared_ptr<Module>& module, const Tensors& /*batch*/) {
      return module->bias.mul(0).add(at::empty_like(module->frozen).uniform_());
    };
    Trainer trainer(ModuleTask([] { return std::make_shared<Module>(); }, loss),
                    flow_of(one_to_four()), {}, {.optimizer = {.weight_decay = 0}, .seed = seed});
    return std::pair{trainer.step()->loss, trainer.step()->loss};
  };
  const auto first = draws(1);
  EXPECT_NE(first.first, first.second);
  EXPECT_EQ(draws(1), first);
  EXPECT_NE(draws(2), first);
}

}  // namespace
}  // namespace stoker::testing
