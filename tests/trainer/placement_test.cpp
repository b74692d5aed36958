#include "stoker/trainer/placement.h"

#include <set>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "stoker/runtime/error.h"
#include "stoker/trainer/devices/gpu_survey.h"

namespace stoker::detail {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::ThrowsMessage;

GpuSurvey machine(int gpus, const std::set<int>& broken = {}) {
  return {.driver_loaded = true,
          .libtorch_has_cuda = true,
          .count = gpus,
          .fault = [broken](int gpu) -> std::optional<std::string> {
            if (broken.contains(gpu)) return "no kernel image";
            return std::nullopt;
          }};
}

TEST(Placement, GivesEachCloneAWorkingGpuOfItsOwn) {
  const Placement placement = place_clones({.num_clones = 2}, machine(4, {1}));
  EXPECT_THAT(placement.gpus, ElementsAre(0, 2));
  EXPECT_THAT(placement.notice, IsEmpty());
  EXPECT_EQ(to_string(placement), "2 clones on GPUs 0, 2");
}

TEST(Placement, WorkersOfOneMachineTakeItsGpusInTurnUnlessEachSeesOnlyItsOwn) {
  const PlacementOptions second{.num_clones = 2, .local_count = 3, .local_task = 1};
  EXPECT_THAT(place_clones(second, machine(8)).gpus, ElementsAre(2, 3));
  EXPECT_THAT(place_clones(second, machine(2)).gpus, ElementsAre(0, 1));
  EXPECT_THAT([&] { place_clones(second, machine(4)); },
              ThrowsMessage<ConfigError>(HasSubstr("need 6 GPUs")));
}

TEST(Placement, TouchesNoGpuThatItDoesNotNeed) {
  std::set<int> tried;
  GpuSurvey survey = machine(8);
  survey.fault = [&](int gpu) {
    tried.insert(gpu);
    return std::nullopt;
  };
  place_clones({.devices = {5}}, survey);
  place_clones({}, survey);
  EXPECT_THAT(tried, ElementsAre(0, 5));
}

TEST(Placement, TheDeviceListSetsTheNumberOfClonesAndMayRepeatACard) {
  const Placement placement = place_clones({.devices = {0, 0}}, machine(1));
  EXPECT_EQ(placement.num_clones, 2);
  EXPECT_THAT(placement.gpus, ElementsAre(0, 0));
}

TEST(Placement, TheCpuByChoiceNeedsNoNotice) {
  const Placement placement =
      place_clones({.num_clones = 3, .clone_on_cpu = true, .threads_per_clone = 2}, machine(4));
  EXPECT_THAT(placement.notice, IsEmpty());
  EXPECT_EQ(to_string(placement), "3 clones on the CPU, 2 threads each");
}

TEST(Placement, FallsBackToTheCpuWithTheCauseAndItsRemedy) {
  const auto notice = [](const GpuSurvey& survey) {
    const Placement placement = place_clones({.devices = {0, 0}}, survey);
    EXPECT_EQ(placement.num_clones, 2);
    EXPECT_THAT(placement.gpus, IsEmpty());
    return placement.notice;
  };
  EXPECT_THAT(notice({}), AllOf(HasSubstr("No NVIDIA GPU"), HasSubstr("--clone_on_cpu")));
  EXPECT_THAT(notice({.driver_loaded = true}), HasSubstr("a CUDA build of libtorch"));
  EXPECT_THAT(notice(machine(0)), HasSubstr("CUDA_VISIBLE_DEVICES"));
  EXPECT_THAT(notice(machine(1, {0})), AllOf(HasSubstr("no kernel image"), HasSubstr("supports")));
}

TEST(Placement, RefusesWhatWorkingGpusCannotGive) {
  const auto refusal = [](const PlacementOptions& options) {
    return [options] { place_clones(options, machine(2, {1})); };
  };
  const auto says = [](const char* text) { return ThrowsMessage<ConfigError>(HasSubstr(text)); };
  EXPECT_THAT(refusal({.num_clones = 2}), says("--devices=0,0"));
  EXPECT_THAT(refusal({.devices = {0, 1}}), says("GPU 1 cannot run a kernel"));
  EXPECT_THAT(refusal({.devices = {2}}), says("there is no GPU 2"));
  EXPECT_THAT(refusal({.devices = {-1}}), says("from 0"));
  EXPECT_THAT(refusal({.num_clones = 3, .devices = {0, 0}}), says("--devices lists 2"));
  EXPECT_THAT(refusal({.clone_on_cpu = true, .devices = {0}}), says("not both"));
}

}  // namespace
}  // namespace stoker::detail
