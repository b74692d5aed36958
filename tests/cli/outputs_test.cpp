// No output takes the place of an input, or of somebody's weights.

#include <filesystem>

#include <gmock/gmock.h>

#include "tests/support/program.h"
#include "tests/support/records.h"

namespace stoker::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

class Outputs : public ProgramTest {
 protected:
  Outputs() { write_file(dir / "data/a.tfrecord", tfrecords({raw_example(0), raw_example(1)})); }

  void expect_kept(const std::string& file, const std::string& arguments) {
    SCOPED_TRACE(arguments);
    const std::string before = read_file(dir / file);
    EXPECT_EQ(stoker(arguments), 2);
    EXPECT_THAT(err, AllOf(HasSubstr("would replace"), HasSubstr("another path")));
    EXPECT_EQ(read_file(dir / file), before);
  }
};

TEST_F(Outputs, OfEveryCommandLeaveTheData) {
  for (const std::string command : {"dump --origins", "dump --preview", "dump --save_state",
                                    "bench --trace", "tune --save_config"}) {
    expect_kept("data/a.tfrecord", command + "=data/a.tfrecord --data=data/a.tfrecord");
  }
  write_file(dir / "arrays/array.npy", npy("'|u1'", "(2,)", "ab"));
  expect_kept("arrays/array.npy", "dump --data=arrays --output=arrays --num_batches=1");
}

TEST_F(Outputs, KnowAnInputHoweverItIsNamed) {
  std::filesystem::create_directories(dir / "links");
  std::filesystem::create_symlink("../data/a.tfrecord", dir / "links/a.tfrecord");
  for (const std::string data : {"data", "'data/*'", "links", "'pipe:cat <data/{a,a}.tfrecord'"}) {
    expect_kept("data/a.tfrecord", "dump --origins=./links/../data/a.tfrecord --data=" + data);
  }
}

TEST_F(Outputs, LeaveTheSplitsLabelsAndSettingsThatGoWithTheData) {
  for (const char* name : {"arrays/x_train.npy", "arrays/x_test.npy"}) {
    write_file(dir / name, npy("'|u1'", "(2,)", "ab"));
  }
  expect_kept("arrays/x_test.npy", "dump --data=arrays --origins=arrays/x_test.npy");
  write_file(dir / "data/labels.txt", "cat\ndog\n");
  expect_kept("data/labels.txt", "dump --data=data/a.tfrecord --origins=data/labels.txt");
  write_file(dir / "run.yaml", "data: data\n");
  expect_kept("run.yaml", "tune --config=run.yaml --save_config=run.yaml");
}

TEST_F(Outputs, LeaveTheFileThatAnInputOptionNames) {
  write_file(dir / "names.lst", "cat\ndog\n");
  expect_kept("names.lst", "dump --data=data --labels_file=names.lst --origins=names.lst");
}

TEST_F(Outputs, MayLieInTheCachesFolder) {
  write_file(dir / "cache/grid.png", "an earlier preview");
  EXPECT_EQ(stoker("dump --data=data --cache=cache --preview=cache/grid.png"), 0) << err;
}

TEST_F(Outputs, LeaveWeightsAndTheFilesOfRuns) {
  write_file(dir / "run/checkpoint-1.json", R"({"format": "stoker-checkpoint"})");
  write_file(dir / "best.pt", "weights");
  expect_kept("run/checkpoint-1.json", "report run --output=run/checkpoint-1.json");
  expect_kept("best.pt", "dump --data=data --save_state=best.pt");
}

TEST_F(Outputs, LeaveEachOtherAndTheStateThatIsRestored) {
  EXPECT_EQ(stoker("dump --data=data --origins=new --save_state=./new"), 2);
  EXPECT_THAT(err, HasSubstr("which --save_state writes"));
  ASSERT_EQ(stoker("dump --data=data --num_batches=1 --save_state=state"), 0) << err;
  expect_kept("state", "dump --data=data --num_batches=1 --restore_state=state --origins=state");
}

TEST_F(Outputs, TakeThePlaceOfThoseOfAnEarlierRun) {
  const std::string command =
      "dump --data=data --num_batches=1 --output=out --preview=grid.png --origins=data/origins.log "
      "--save_state=state";
  ASSERT_EQ(stoker(command), 0) << err;
  const std::string first = read_file(dir / "state");
  EXPECT_EQ(stoker(command + " --restore_state=state"), 0) << err;
  EXPECT_NE(read_file(dir / "state"), first);
}

}  // namespace
}  // namespace stoker::testing
