// `stoker train` and `stoker eval`, run as a user runs them.

#include <string>

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include "tests/support/program.h"
#include "tests/trainer/images.h"

namespace stoker::testing {
namespace {

using Json = nlohmann::json;
using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::MatchesRegex;

class Commands : public ProgramTest {
 protected:
  Commands() {
    write_images(dir / "data", "train", 8);
    write_images(dir / "data", "t10k", 8);
  }
};

TEST_F(Commands, TrainResumeAndEvaluate) {
  const std::string train = "train --data=data --devices=0,0 --batch_size=5 --log_every_n_steps=2";
  ASSERT_EQ(stoker(train + " --max_number_of_steps=3"), 0) << err;
  EXPECT_THAT(err,
              MatchesRegex("Data: split train, 50 records[^\n]*4 classes[^\n]*no augmentation\n"
                           "Devices: 2 clones on the CPU[^\n]*so this runs on the CPU[^\n]*\n"
                           "Training: lenet with adam[^\n]*in runs/lenet-1\n"
                           "step 2/3  loss [^\n]*\n"
                           "step 3/3  loss [^\n]*\n"));
  EXPECT_THAT(out,
              AllOf(HasSubstr("Saved runs/lenet-1/checkpoint-3.json"), HasSubstr("queue fill")));

  ASSERT_EQ(stoker(train + " --max_number_of_steps=5 --train_dir=runs/lenet-1 --json"), 0) << err;
  EXPECT_THAT(err, HasSubstr("resuming from step 3"));
  const Json trained = Json::parse(out);
  EXPECT_EQ(trained.at("step"), 5);
  EXPECT_GT(trained.at("loss"), 0);
  EXPECT_GT(trained.at("samples_per_second"), 0);
  EXPECT_LE(trained.at("input_wait_fraction"), 1.001);

  ASSERT_EQ(stoker("eval --data=data --checkpoint_path=runs/lenet-1 --batch_size=7 --json"), 0)
      << err;
  const Json scored = Json::parse(out);
  EXPECT_EQ(scored.at("examples"), records);
  EXPECT_EQ(scored.at("step"), 5);
}

TEST_F(Commands, GiveAnUntrainedModelTheRecallOfChance) {
  write_images(dir / "ten", "train", 10, 10);
  ASSERT_EQ(stoker("train --data=ten --train_dir=run --max_number_of_steps=1 --learning_rate=1e-9"),
            0)
      << err;
  ASSERT_EQ(stoker("eval --data=ten --checkpoint_path=run --json"), 0) << err;
  EXPECT_NEAR(Json::parse(out).at("recall_5").get<double>(), 5.0 / 10, 0.25);
}

TEST_F(Commands, TakeMixingACacheAndBytes) {
  const std::string input = " --data=data --cache=kept --output_dtype=uint8 --channels_last --json";
  ASSERT_EQ(stoker("train --mixup_alpha=1 --cutmix_alpha=1 --max_number_of_steps=3" + input), 0)
      << err;
  for (const int hits : {0, records}) {
    ASSERT_EQ(stoker("eval --checkpoint_path=runs/lenet-1" + input), 0) << err;
    EXPECT_EQ(Json::parse(out).at("cache").at("hits"), hits);
  }
}

TEST_F(Commands, ATrainThatFailsBeforeItWritesLeavesNoFolderOfItsOwn) {
  const std::string failing =
      "train --data=data --optimizer=sgd --learning_rate=1e30 --save_summaries_secs=0";
  EXPECT_EQ(stoker(failing), 1);
  EXPECT_FALSE(std::filesystem::exists(dir / "runs"));
  std::filesystem::create_directory(dir / "mine");
  EXPECT_EQ(stoker(failing + " --train_dir=mine/a/b"), 1);
  EXPECT_TRUE(std::filesystem::is_empty(dir / "mine"));
}

TEST_F(Commands, HelpLeavesOutTheFlagsThatTheyRefuse) {
  using ::testing::Not;
  ASSERT_EQ(stoker("train --help"), 0);
  EXPECT_THAT(out, AllOf(HasSubstr("  --num_epochs="), Not(HasSubstr("  --quantize_delay"))));
  ASSERT_EQ(stoker("eval --help"), 0);
  EXPECT_THAT(out, AllOf(Not(HasSubstr("  --num_epochs=")), Not(HasSubstr("  --drop_remainder"))));
}

TEST_F(Commands, TellBadUsageFromAFailureWhileRunning) {
  EXPECT_EQ(stoker("train --data=data --optimizer=adm"), 2);
  EXPECT_THAT(err, HasSubstr("Did you mean 'adam'?"));
  EXPECT_FALSE(std::filesystem::exists(dir / "runs"));

  EXPECT_EQ(stoker("train --data=data --optimizer=sgd --learning_rate=1e30"), 1);
  EXPECT_THAT(err, HasSubstr("not finite at step 2"));
}

}  // namespace
}  // namespace stoker::testing
