// What the commands say of a folder's layout, and that the commands which they advise work.

#include <filesystem>
#include <sstream>
#include <string>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include "tests/support/program.h"
#include "tests/support/records.h"

namespace stoker::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;

class Layouts : public ProgramTest {
 protected:
  using Names = std::vector<std::string>;

  void picture(const std::string& name) const {
    write_file(dir / name, read_file(test_data("images/tall.jpg")));
  }

  // Two pictures in each.
  void pictures(const std::string& parent, const Names& folders) const {
    for (const std::string& folder : folders) {
      for (const char* name : {"0.jpg", "1.jpg"})
        picture(std::filesystem::path(parent) / folder / name);
    }
  }

  void shards(const Names& names) const {
    for (const std::string& name : names) write_file(dir / name, tfrecords({raw_example(0)}));
  }

  // How many samples each of the commands gives that the refusal of `data` prints.
  std::vector<int> samples_of_readings(const std::string& data) {
    EXPECT_EQ(stoker("dump --image_size=8 --json " + data), 2) << err;
    std::istringstream message(err);
    const std::string prefix = "    stoker ";
    std::vector<int> samples;
    for (std::string line; std::getline(message, line);) {
      if (!line.starts_with(prefix)) continue;
      EXPECT_EQ(stoker(line.substr(prefix.size())), 0) << line << "\n" << err;
      samples.push_back(nlohmann::json::parse(out).value("samples", -1));
    }
    return samples;
  }

  // The three files that follow a state of the first release, each with its label. `advice` is what
  // the state is first refused with, and is then added to the flags.
  Names after_state(const std::string& name, const std::string& flags, const std::string& advice) {
    const bool has_labels = name != "text";
    const std::string dump =
        "dump --batch_size=1 --num_batches=3 --origins=from "
        "--output=out --restore_state='" +
        test_data("states-by-layout/" + name + ".txt").string() + "' " + flags +
        (has_labels ? " --image_size=8" : "");
    if (!advice.empty()) {
      EXPECT_EQ(stoker(dump), 2) << name;
      EXPECT_THAT(err, HasSubstr("add " + advice + "."));
    }
    EXPECT_EQ(stoker(dump + " " + advice), 0) << err;
    const std::string labels = has_labels ? read_file(dir / "out/label.npy") : "";
    std::istringstream origins(read_file(dir / "from"));
    Names rows;
    for (std::string line; std::getline(origins, line);) {
      rows.push_back(nlohmann::json::parse(line).at("file"));
      if (has_labels)
        rows.back() += " " + std::to_string(labels.at(labels.size() - 8 * (4 - rows.size())));
    }
    return rows;
  }
};

TEST_F(Layouts, TheFirstLineSaysWhatWasUnderstood) {
  pictures("d", {"Training/cat", "Training/dog", "Testing/cat", "samples"});
  for (const char* command : {"dump --data=d", "bench --data=d --seconds=0.01 --image_size=8"}) {
    ASSERT_EQ(stoker(command), 0) << err;
    EXPECT_THAT(
        err,
        AllOf(StartsWith("Data: split Training, 4 records in 4 files (image_folder), 2 "
                         "classes (cat, dog), as imagenet"),
              HasSubstr("flip"), HasSubstr("\nPassed over, as no part of this data: d/samples.")));
  }
  ASSERT_EQ(stoker("dump --data=d --split=test"), 0) << err;
  EXPECT_THAT(err,
              AllOf(StartsWith("Data: split Testing, 2 records"), HasSubstr("no augmentation")));
}

TEST_F(Layouts, InspectShowsEverySplitAndIsNotAllSoundBesideAFault) {
  pictures("d", {"train/cat", "train/dog", "val"});
  ASSERT_EQ(stoker("inspect d"), 0) << err;
  EXPECT_THAT(out, AllOf(HasSubstr("2 images without a label"), Not(HasSubstr("All are sound"))));
  ASSERT_EQ(stoker("inspect d --json"), 0) << err;
  const auto report = nlohmann::json::parse(out);
  EXPECT_EQ(report.at("records"), 6);
  EXPECT_EQ(report.at("splits"), nlohmann::json::parse(R"([
    {"name": "train", "role": "train", "path": "d/train", "has_labels": true, "read": true, "files": 4},
    {"name": "val", "role": "validation", "path": "d/val", "has_labels": false, "read": true, "files": 2}
  ])"));
  ASSERT_EQ(stoker("inspect d --split=train"), 0) << err;
  EXPECT_THAT(out, StartsWith("4 records"));
}

TEST_F(Layouts, EachReadingOfFoldersOfImagesHasACommandThatWorks) {
  pictures("my [pets]", {"cat", "dog", "test"});
  EXPECT_THAT(samples_of_readings("--data 'my [pets]'"), ElementsAre(4, 6));
  pictures("vehicles", {"car", "plane", "train/steam", "train/diesel"});
  EXPECT_THAT(samples_of_readings("--data=vehicles"), ElementsAre(4, 8));
  pictures("plants", {"colour/a", "colour/b", "grey/a", "grey/b"});
  EXPECT_THAT(samples_of_readings("--data=plants"), ElementsAre(4, 4, 8, 8));
  pictures("two", {"x/train/a", "x/train/b", "x/val/a", "y/train/c", "y/val/c"});
  EXPECT_THAT(samples_of_readings("--data=two"), ElementsAre(4, 2, 10, 6));
  pictures("copy", {"a", "b", "c", "copy/a", "copy/b"});
  EXPECT_THAT(samples_of_readings("--data=copy"), ElementsAre(4, 10));
  pictures("masks", {"images", "masks"});
  for (const auto& mask : std::vector(std::filesystem::directory_iterator(dir / "masks/masks"), {}))
    std::filesystem::rename(mask, dir / ("masks/masks/unlike-" + mask.path().filename().string()));
  EXPECT_THAT(samples_of_readings("--data=masks"), ElementsAre(2, 4));
  pictures("flat", {"train/a", "train/b", "val"});
  EXPECT_THAT(samples_of_readings("--data=flat --split=val"), ElementsAre(4, 2));
  pictures("twice", {"train/a", "train/b", "train2/a", "val/a"});
  EXPECT_THAT(samples_of_readings("--data=twice"), ElementsAre(4, 2));
  pictures("loose", {"few", "."});
  picture("loose/2.jpg");
  EXPECT_THAT(samples_of_readings("--data=loose"), ElementsAre(2, 3));
}

TEST_F(Layouts, EachReadingOfShardsHasACommandThatWorks) {
  pictures("stray", {"a", "b"});
  shards({"stray/sample"});
  EXPECT_THAT(samples_of_readings("--data=stray"), ElementsAre(1, 4));
  shards({"sets/a/train-0-of-1", "sets/a/test-0-of-1", "sets/b/train-0-of-1"});
  EXPECT_THAT(samples_of_readings("--data=sets"), ElementsAre(1, 1, 2));
  shards(
      {"one/cars_train", "one/cars_test", "one/pets_train_0", "one/pets_train_1", "one/pets_test"});
  EXPECT_THAT(samples_of_readings("--data=one"), ElementsAre(1, 2, 3));
  shards({"beside/0", "beside/1", "beside/val/0"});
  EXPECT_THAT(samples_of_readings("--data=beside"), ElementsAre(2, 1, 3));
  shards({"odd/data-0", "odd/data-1", "odd/test-0"});
  EXPECT_THAT(samples_of_readings("--data=odd"), ElementsAre(2, 1, 3));
}

TEST_F(Layouts, ConvertNamesShardsAfterTheirSplit) {
  pictures("d", {"train/cat", "train/dog", "val/dog"});
  ASSERT_EQ(stoker("convert --data=d/val --output=a"), 0) << err;
  EXPECT_THAT(out, HasSubstr("a/validation@1.tfrecord"));
  EXPECT_EQ(read_file(dir / "a/labels.txt"), "0:cat\n1:dog\n");
  pictures("mine", {"cat", "dog"});
  ASSERT_EQ(stoker("convert --data=mine --output=b --dataset_split_name=test"), 0) << err;
  EXPECT_THAT(out, HasSubstr("b/test@1.tfrecord"));
}

// The rows are those that the first release gave after each of its states.
TEST_F(Layouts, AStateOfTheFirstReleaseGoesOnUnderItsOwnReading) {
  pictures("same", {"cat", "dog"});
  EXPECT_THAT(after_state("same", "--data=same", ""),
              ElementsAre("same/cat/1.jpg 0", "same/dog/1.jpg 1", "same/cat/0.jpg 0"));
  pictures("splits", {"Training/cat", "Training/dog", "Testing/cat", "Testing/dog"});
  EXPECT_THAT(after_state("splits", "--data=splits", "--layout=plain"),
              ElementsAre("splits/Testing/cat/1.jpg 0", "splits/Training/dog/0.jpg 1",
                          "splits/Testing/cat/0.jpg 0"));
  pictures("wrapper/all", {"cat", "dog"});
  EXPECT_THAT(
      after_state("wrapper", "--data=wrapper", "--layout=plain"),
      ElementsAre("wrapper/all/cat/1.jpg 0", "wrapper/all/dog/1.jpg 0", "wrapper/all/cat/0.jpg 0"));

  pictures("pair", {"train/cat", "train/dog", "train/fox", "val/cat", "val/fox"});
  EXPECT_THAT(after_state("val-folder", "--data=pair/val", "--layout=plain --is_training"),
              ElementsAre("pair/val/cat/1.jpg 0", "pair/val/fox/1.jpg 1", "pair/val/cat/0.jpg 0"));
  EXPECT_THAT(after_state("val-split", "--data=pair --dataset_split_name=val", "--is_training"),
              ElementsAre("pair/val/cat/1.jpg 0", "pair/val/fox/1.jpg 2", "pair/val/cat/0.jpg 0"));
  EXPECT_THAT(
      after_state("not-training", "--data=pair --nois_training", "--split=train"),
      ElementsAre("pair/train/cat/1.jpg 0", "pair/train/dog/0.jpg 1", "pair/train/dog/1.jpg 1"));

  pictures("listed", {"cat", "dog"});
  write_file(dir / "listed/labels.txt", "0 dog\n1 cat\n");
  EXPECT_THAT(after_state("listed", "--data=listed", "--layout=plain --labels_file=none"),
              ElementsAre("listed/cat/1.jpg 0", "listed/dog/1.jpg 1", "listed/cat/0.jpg 0"));
  pictures("unnamed", {"train/cat", "train/dog", "val/cat", "val/dog"});
  picture("unnamed/train/cat/download");
  EXPECT_THAT(after_state("unnamed", "--data=unnamed", "--layout=plain --split=train"),
              ElementsAre("unnamed/train/cat/1.jpg 0", "unnamed/train/dog/1.jpg 1",
                          "unnamed/train/cat/0.jpg 0"));
  write_file(dir / "text/train.txt", "a\nb\nc\n");
  write_file(dir / "text/test.txt", "d\ne\nf\n");
  EXPECT_THAT(after_state("text", "--data=text", "--split=all"),
              ElementsAre("text/test.txt", "text/train.txt", "text/train.txt"));
}

}  // namespace
}  // namespace stoker::testing
