// `stoker train` and `eval` from photographs to two devices, against the same on the CPU.

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "tests/accelerator/accelerator.h"
#include "tests/accelerator/photographs.h"

namespace stoker::testing {
namespace {

class Commands : public OnAccelerator {
 protected:
  Commands() {
    write_photographs(dir / "data", "train", 40);
    write_photographs(dir / "data", "validation", 13);
  }

  // `arguments` go through the shell.
  nlohmann::json run(const std::string& arguments) {
    std::string variables = "NVIDIA_TF32_OVERRIDE=0";
#ifdef STOKER_SIMULATOR
    // LD_PRELOAD would split a path at its spaces.
    const std::filesystem::path library = STOKER_SIMULATOR;
    variables += fmt::format(" LD_LIBRARY_PATH='{}':\"$LD_LIBRARY_PATH\" LD_PRELOAD={}",
                             library.parent_path().string(), library.filename().string());
#endif
    const std::string command = fmt::format("cd '{}' && {} '{}' {} --json >stdout 2>stderr",
                                            dir.path(), variables, STOKER_PROGRAM, arguments);
    // NOLINTNEXTLINE(bugprone-command-processor): the text is the test's own.
    const int status = std::system(command.c_str());
    err = read_file(dir / "stderr");
    if (status != 0) throw std::runtime_error(command + " has failed:\n" + err);
    return nlohmann::json::parse(read_file(dir / "stdout"));
  }

  nlohmann::json train_until(int step, const std::string& where) {
    return run(fmt::format(
        "train --data='data/train-*' --validation_data='data/validation-*' --model_name=resnet18 "
        "--image_size=48 --batch_size=8 --optimizer=momentum --learning_rate=0.0005 "
        "--output_dtype=uint8 --channels_last --max_to_keep=1 --max_number_of_steps={} {}",
        step, where));
  }

  TempDir dir;
  std::string err;
};

TEST_F(Commands, TwoClonesOfResNet18FollowTheCpusLossesThroughAResumeAndAnEvaluation) {
  const std::vector<int> gpus = on_gpus({0, 1}).gpus;
  const std::string devices = fmt::format("--devices={},{}", gpus[0], gpus[1]);
  const std::string cpu = "--num_clones=2 --clone_on_cpu --threads_per_clone=1";
  const double tolerance = is_simulated() ? 1e-5 : 5e-3;
  const auto expect_near = [&](const nlohmann::json& found, const nlohmann::json& wanted) {
    EXPECT_NEAR(found.at("loss"), wanted.at("loss"), tolerance * wanted.at("loss").get<double>());
  };

  const nlohmann::json wanted = train_until(4, cpu + " --train_dir=cpu");
  train_until(2, devices + " --train_dir=gpu");
  const nlohmann::json found = train_until(4, devices + " --train_dir=gpu");
  EXPECT_THAT(err, ::testing::HasSubstr(fmt::format("2 clones on GPUs {}, {}", gpus[0], gpus[1])));
  EXPECT_THAT(err, ::testing::HasSubstr("resuming from step 2"));
  expect_near(found, wanted);
  expect_near(found.at("validation"), wanted.at("validation"));

  const nlohmann::json scores =
      run("eval --data='data/validation-*' --batch_size=4 --output_dtype=uint8 "
          "--checkpoint_path=gpu " +
          devices);
  EXPECT_EQ(scores.at("examples"), 13);
  expect_near(scores, wanted.at("validation"));
}

TEST_F(Commands, DeterministicGivesTheSameBitsTwice) {
  for (const char* folder : {"first", "second"}) {
    train_until(2, fmt::format("--devices=0,0 --deterministic --train_dir={}", folder));
  }
  EXPECT_THAT(
      differences(read_checkpoint(dir / "first").weights, read_checkpoint(dir / "second").weights),
      ::testing::IsEmpty());
}

}  // namespace
}  // namespace stoker::testing
