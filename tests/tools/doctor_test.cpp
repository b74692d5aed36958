// The doctor's findings on machines that are made up.

#include <chrono>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "stoker/tools/doctor/problems.h"
#include "stoker/tools/doctor/subprocess.h"

namespace stoker::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::FieldsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Optional;

MachineSurvey sound_machine() {
  return {
      .usable_cores = 16,
      .vector_instructions = "AVX2",
      .graphics = {.on_bus = 2, .driver = "580.65.06", .cards = {{"H100", 0, 9.0}, {"T4", 0, 7.5}}},
      .trainer = {.present = true,
                  .cuda = CudaSurvey{"13.0", "9.10.2", "2.27.5", {"", ""}},
                  .mpi = "Open MPI 5.0.8",
                  .built_with_mpi = true}};
}

auto is_one_problem(const std::string& problem, const std::string& fix, bool matters) {
  return ElementsAre(FieldsAre(HasSubstr(problem), HasSubstr(fix), matters));
}

TEST(Problems, AreNoneUntilThereAreMoreClonesThanGpus) {
  EXPECT_THAT(find_problems(sound_machine(), {.num_clones = 2}), IsEmpty());
  EXPECT_THAT(find_problems(sound_machine(), {.num_clones = 2, .worker_replicas = 2}),
              is_one_problem("4 clones are more than the 2 GPUs", "--devices=0,0", true));
}

TEST(Problems, AreNoneOfTheDriversIfAKernelHasRunOrThereIsNoCard) {
  MachineSurvey machine = sound_machine();
  machine.graphics = {.on_bus = 2};
  EXPECT_THAT(find_problems(machine, {}), IsEmpty());
  machine.graphics = {.failure = "It could not communicate with the driver."};
  machine.trainer.cuda.reset();
  EXPECT_FALSE(find_problems(machine, {}).at(0).matters);
}

TEST(Problems, NameOnlyTheFirstCauseOfAnUnusedGpu) {
  MachineSurvey machine = sound_machine();
  machine.trainer.cuda->faults.clear();
  EXPECT_THAT(find_problems(machine, {}),
              is_one_problem("CUDA sees none", "CUDA_VISIBLE_DEVICES", true));
  machine.graphics.driver = "570.86.15";
  EXPECT_THAT(
      find_problems(machine, {}),
      is_one_problem("too old for CUDA 13", "580 or later, or run `STOKER_LIBTORCH=cuda129", true));
  machine.trainer.cuda.reset();
  EXPECT_THAT(find_problems(machine, {}), is_one_problem("for the CPU alone", "./run build", true));
  machine.graphics.driver = "470.57.02";
  EXPECT_THAT(find_problems(machine, {}),
              is_one_problem("too old for CUDA 12", "525 or later.", true));
  machine.graphics = {.on_bus = 1};
  EXPECT_THAT(find_problems(machine, {}),
              is_one_problem("no driver", "Install NVIDIA's driver", true));
  machine.graphics = {};
  EXPECT_THAT(find_problems(machine, {}), is_one_problem("no NVIDIA GPU", "--clone_on_cpu", false));
}

TEST(Problems, ACardThatCannotServeMattersOnlyIfItIsNeeded) {
  MachineSurvey machine = sound_machine();
  machine.trainer.cuda->faults[1] =
      "CUDA error: no kernel image is available for execution on the device";
  EXPECT_THAT(find_problems(machine, {}),
              is_one_problem("GPU 1 cannot run a kernel", "no code for the card", false));
  machine.graphics.cards[1] = {"GTX 1080", 0, 6.1};
  EXPECT_THAT(find_problems(machine, {}),
              is_one_problem("GTX 1080 has compute capability 6.1", "cuda129", false));
  EXPECT_TRUE(find_problems(machine, {.num_clones = 2}).at(0).matters);
}

TEST(Problems, AMissingLibraryMattersToTheRunsThatNeedIt) {
  MachineSurvey machine = sound_machine();
  machine.trainer.missing_mpi_libraries = {"libmpi.so.40"};
  EXPECT_THAT(find_problems(machine, {}), is_one_problem("libmpi.so.40", "Open MPI", false));
  EXPECT_TRUE(find_problems(machine, {.worker_replicas = 2}).at(0).matters);
  machine.trainer.missing_libraries = {"libcudnn.so.9"};
  EXPECT_THAT(find_problems(machine, {}), is_one_problem("libcudnn.so.9", "LD_LIBRARY_PATH", true));
}

TEST(Survey, FindsNoTrainerWhereNoProgramIs) {
  EXPECT_THAT(
      find_problems(survey_machine({.trainer_program = "/no/such/program"}), {}),
      ::testing::Contains(::testing::Field(&MachineProblem::problem, HasSubstr("has no trainer"))));
}

TEST(RunProgram, GivesBothOutputsOfAProgramThatFails) {
  EXPECT_THAT(detail::run_program({"sh", "-c", "echo out; echo error >&2; exit 3"},
                                  std::chrono::seconds(60)),
              Optional(FieldsAre(false, "out\nerror\n")));
}

TEST(RunProgram, GivesUpOnAProgramThatHangs) {
  EXPECT_THAT(detail::run_program({"sleep", "60"}, std::chrono::seconds(0)),
              Optional(FieldsAre(false, HasSubstr("no answer"))));
}

TEST(RunProgram, GivesNothingForAProgramThatIsNotInstalled) {
  EXPECT_FALSE(detail::run_program({"no-such-program"}, std::chrono::seconds(60)));
}

}  // namespace
}  // namespace stoker::testing
