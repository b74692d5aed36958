// `stoker bench`, `dump` and `inspect`, and the flags that all commands share.

#include <algorithm>
#include <filesystem>
#include <string>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include "tests/support/program.h"
#include "tests/support/records.h"

namespace stoker::testing {
namespace {

using namespace std::string_literals;
using Json = nlohmann::json;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;

class Cli : public ProgramTest {
 protected:
  Cli() {
    write_shards(dir, {10, 7, 8}, "gzip", [](std::int64_t label) { return raw_example(label); });
  }

  // What follows the header of a .npy file.
  std::string array(const std::string& name) const {
    const std::string file = read_file(dir / name);
    const std::size_t start = file.find('\n', 10) + 1;
    EXPECT_EQ(start % 64, 0);
    EXPECT_EQ(file.substr(0, 10), "\x93NUMPY\x01\x00"s + little_endian(start - 10, 2));
    return file.substr(start);
  }

  std::vector<std::int64_t> numbers(const std::string& name) const {
    const std::string bytes = array(name);
    std::vector<std::int64_t> values(bytes.size() / 8);
    std::ranges::copy(bytes, reinterpret_cast<char*>(values.data()));
    return values;
  }

  std::string dumped(const std::string& flags) {
    EXPECT_EQ(stoker("dump --data='train-*' --output=o " + flags), 0) << err;
    return array("o/image.npy");
  }
};

TEST_F(Cli, DumpWritesOneEpochAsNumpyFiles) {
  ASSERT_EQ(stoker("dump --data='train-*' --output=a/b --noshuffle --interleave=1 --batch_size=4 "
                   "--origins=from --json"),
            0)
      << err;
  const Json result = Json::parse(out);
  EXPECT_EQ(result.at("samples"), 25);
  EXPECT_EQ(result.at("skipped"), 0);
  EXPECT_THAT(read_file(dir / "a/b/image.npy"),
              HasSubstr("{'descr': '<f4', 'fortran_order': False, 'shape': (25, 1, 28, 28, ), }"));
  EXPECT_EQ(array("a/b/image.npy").size(), 25 * 28 * 28 * 4);
  EXPECT_EQ(numbers("a/b/label.npy").at(24), 24);
  EXPECT_THAT(read_file(dir / "from"),
              ::testing::EndsWith("{\"file\":\"train-2\",\"record\":7,\"epoch\":0}\n"));
}

TEST_F(Cli, DumpWritesTheSameBytesAtAnySpeedAndAfterAnyStop) {
  const std::string order =
      "--preprocessing_name=cifarnet --image_size=8 --batch_size=8 --num_epochs=2 "
      "--common_queue_min=5 ";
  const std::string whole = dumped(order);
  for (const char* speed :
       {"--num_readers=1 --num_preprocessing_threads=1 --common_queue_capacity=6",
        "--num_readers=64 --num_preprocessing_threads=64 --memory_budget=16K"}) {
    EXPECT_TRUE(dumped(order + speed) == whole) << speed;
  }
  const std::string saving = order + "--save_state=state --num_batches=";
  for (int stop = 0; stop <= 7; ++stop) {
    const std::string before = dumped(saving + std::to_string(stop));
    const std::string after = dumped(order + "--restore_state=state");
    EXPECT_TRUE(before + after == whole) << stop;
  }
  EXPECT_EQ(stoker("dump --data='train-*' --restore_state=state --seed=1 " + order), 2);
  EXPECT_THAT(err, HasSubstr("seed=0"));
}

TEST_F(Cli, DumpPadsImagesOfDifferentSizesAcrossBatchesAndDrawsThem) {
  write_file(dir / "sizes", tfrecords({raw_example(0, 1), raw_example(1, 2)}));
  ASSERT_EQ(stoker("dump --data=sizes --preprocessing_name=none --is_training=False --batch_size=1 "
                   "--output=o --preview=grid.png"),
            0)
      << err;
  EXPECT_THAT(numbers("o/image_shape.npy"), ElementsAre(1, 1, 3, 2, 2, 3));
  EXPECT_THAT(array("o/image.npy"),
              AllOf(::testing::SizeIs(24),
                    StartsWith(std::string(3, noise(1, 0)[0]) + std::string(9, '\0'))));
  // Two cells of 2 x 2 in a row, with 7 rows for the label and gaps of 2: 10 wide and 13 high.
  EXPECT_EQ(read_file(dir / "grid.png").substr(12, 12), "IHDR\0\0\0\x0a\0\0\0\x0d"s);
}

TEST_F(Cli, ABadRecordStopsADumpThatLeavesNoFileUnlessItIsSkipped) {
  write_file(dir / "cut", tfrecords({raw_example(0), raw_example(1)}).substr(0, 300));
  EXPECT_EQ(stoker("dump --data=cut --batch_size=1 --noshuffle --output=o --json"), 1);
  EXPECT_THAT(err, AllOf(HasSubstr("cut: record 1 at byte "), HasSubstr("cut short"),
                         HasSubstr("--on_error=skip")));
  EXPECT_TRUE(Json::parse(out).contains("error"));
  EXPECT_TRUE(std::filesystem::is_empty(dir / "o"));
  EXPECT_EQ(stoker("dump --data=cut --on_error=skip --json"), 0);
  EXPECT_EQ(Json::parse(out).at("skipped"), 1);
  EXPECT_THAT(err, HasSubstr("Skipped cut: record 1"));
}

TEST_F(Cli, FlagsTakeSlimsFormsAndOverrideAConfigFile) {
  const std::string expected =
      dumped("--batch_size=3 --num_batches=2 --shuffle=false --image_size=8");
  EXPECT_EQ(expected.size(), 6 * 64 * 4);
  EXPECT_EQ(dumped("--batch-size 3 --num_batches 2 --noshuffle --train_image_size=8"), expected);
  EXPECT_EQ(
      dumped("-batch_size=9 --batch_size=3 --num-batches=2 --shuffle False --eval_image_size 8"),
      expected);
  write_file(dir / "run.yaml",
             "\xef\xbb\xbf# A run\r\nbatch-size: 3\r\nnum_batches: 5\r\nshuffle: no\r\nimage_size: "
             "8\r\ndata: [missing]\r\n");
  EXPECT_EQ(dumped("--num_batches=2 --config=run.yaml"), expected);
}

TEST_F(Cli, BadUsageGivesStatus2AndSaysWhatToDo) {
  write_file(dir / "typo.yaml", "seed: 1\nbatchsize: 3\n");
  write_file(dir / "lc0.yaml", "dataset: {input: games}\n");
  write_file(dir / "tab.yaml", "seed: 1\n\tbatch_size: 3\n");
  const std::vector<std::pair<std::string, std::string>> cases{
      {"dunp", "Did you mean 'dump'?"},
      {"dump --bach_size=1", "Did you mean --batch_size?"},
      {"dump --config=typo.yaml", "typo.yaml, line 2: unknown flag --batchsize"},
      {"dump --bs=1", "Did you mean --batch_size?"},
      {"dump --config=lc0.yaml", "line 1: dataset is a section"},
      {"dump --config=tab.yaml", "tab.yaml, line 2: this is not valid YAML"},
      {"dump --batch_size=-1", "--batch_size=-1: it must be a whole number"},
      {"dump --batch_size", "needs a value"},
      {"dump --memory_budget=4X", "such as 512M"},
      {"dump --data train-*", "in quotes"},
      {"dump", "give --data"},
      {"bench --data='nothing-*'", "no file matches 'nothing-*'"},
      {"bench --data=train-0 --preprocessing_name=imagnet", "Did you mean 'imagenet'?"},
      {"bench --data=train-0 --common_queue_min=8 --common_queue_capacity=8",
       "common_queue_min (8) must be below common_queue_capacity (8)"},
      {"bench --data=train-0 --task=1", "below worker_replicas"},
      {"bench --data=train-0 --memory_budget=300", "Raise memory_budget"},
      {"inspect \"$(printf 'a\\033b')\"", "a\\x1bb"}};
  for (const auto& [arguments, advice] : cases) {
    EXPECT_EQ(stoker(arguments), 2) << arguments;
    EXPECT_THAT(err, HasSubstr(advice));
    EXPECT_EQ(out, "");
  }
}

TEST_F(Cli, AnEmptyDataSetIsBadData) {
  write_file(dir / "empty", "");
  for (const std::string command : {"bench --data=", "dump --data=", "inspect "}) {
    EXPECT_EQ(stoker(command + "empty"), 1);
    EXPECT_THAT(err, HasSubstr("the data set is empty"));
  }
}

TEST_F(Cli, InspectCountsSoundRecordsAndListsTheBad) {
  ASSERT_EQ(stoker("inspect train-0 'train-{1..2}' --json"), 0) << err;
  const Json result = Json::parse(out);
  EXPECT_EQ(result.at("format"), "tfrecord");
  EXPECT_EQ(result.at("compression"), "gzip");
  EXPECT_EQ(result.at("records"), 25);
  EXPECT_EQ(result.at("fields").at("image/class/label").at("type"), "int64_list");

  const std::string jpeg = read_file(test_data("images/wide.jpg"));
  write_file(dir / "pets/cat/sound.jpg", jpeg);
  write_file(dir / "pets/dog/cut.jpg", jpeg.substr(0, 2000));
  EXPECT_EQ(stoker("inspect pets"), 1);
  EXPECT_THAT(err, AllOf(HasSubstr("pets/dog/cut.jpg"), Not(HasSubstr("sound.jpg"))));
  EXPECT_THAT(out, AllOf(HasSubstr("image_folder"), HasSubstr("1 bad record")));
}

TEST_F(Cli, BenchReportsItsRatesAndEveryStage) {
  ASSERT_EQ(stoker("bench --data='train-*' --seconds=0.1 --step_ms=10 --batch_size=4 --json"), 0)
      << err;
  const Json result = Json::parse(out);
  EXPECT_GT(result.at("samples_per_second"), 0);
  EXPECT_LE(result.at("samples_per_second"), 400);  // The steps alone allow no more.
  EXPECT_GT(result.at("samples_per_cpu_second"), 0);
  EXPECT_GT(result.at("peak_rss_bytes"), 1'000'000);
  EXPECT_TRUE(result.at("bottleneck").is_string());
  std::vector<std::string> stages;
  for (const Json& stage : result.at("stages")) stages.push_back(stage.at("name"));
  EXPECT_THAT(stages, ElementsAre("read", "interleave", "shuffle", "decode"));

  ASSERT_EQ(stoker("bench --data='train-*' --num_epochs=1 --json"), 0) << err;
  EXPECT_EQ(Json::parse(out).at("samples"), 25);
}

TEST_F(Cli, BenchEndsWithAVerdictAndMeasuresAWarmCache) {
  ASSERT_EQ(stoker("bench --data='train-*' --seconds=0.2 --step_ms=100 --batch_size=25 "
                   "--cache=memory --warm_up_epochs=2"),
            0)
      << err;
  EXPECT_THAT(out, AllOf(HasSubstr("Cache: "), HasSubstr("Limited by the model. It waited"),
                         HasSubstr("The pipeline keeps up")));
}

TEST_F(Cli, TuneSavesAConfigThatGivesTheSameBatches) {
  std::filesystem::rename(dir / "train-2", dir / "odd: #name");
  const std::string flags =
      "--data='train-*' --data='odd: #name' --batch_size=5 --noshuffle --train_image_size=6";
  ASSERT_EQ(
      stoker("tune " + flags + " --seconds=0.02 --num_readers=77 --save_config=c.yaml --json"), 0)
      << err;
  const Json chosen = Json::parse(out).at("flags");
  ASSERT_EQ(chosen.size(), 3);
  for (const auto& [name, value] : chosen.items()) {
    EXPECT_THAT(read_file(dir / "c.yaml"),
                HasSubstr(name + ": " + (value.is_string() ? "auto" : value.dump()) + "\n"));
  }
  ASSERT_EQ(stoker("dump --config=c.yaml --output=tuned"), 0) << err;
  ASSERT_EQ(stoker("dump --output=plain " + flags), 0) << err;
  EXPECT_EQ(numbers("tuned/label.npy").size(), 25);
  EXPECT_EQ(array("tuned/image.npy"), array("plain/image.npy"));

  EXPECT_EQ(stoker("tune --data='train-*' --save_config=no/such/folder"), 1);
  EXPECT_THAT(err, AllOf(HasSubstr("no/such"), Not(HasSubstr("samples a second"))));
}

TEST_F(Cli, TakesNoWordForACachesFolderAndSaysWhenAFolderIsOfNoUse) {
  const std::string dump = "dump --data='train-*' --output=o --json --cache=";
  for (const char* word : {"none", "False", "MEMORY"}) {
    EXPECT_EQ(stoker(dump + word), 0) << err;
    EXPECT_FALSE(std::filesystem::exists(dir / word));
  }
  EXPECT_EQ(Json::parse(out).at("cache").at("stored"), 25);
  EXPECT_EQ(stoker(dump + "true"), 2);
  EXPECT_EQ(stoker(dump + "train-0"), 0) << err;
  EXPECT_TRUE(Json::parse(out).at("cache").at("problem").is_string());
}

TEST_F(Cli, SaysHowFullTheWindowIsWhileItWaits) {
  write_file(dir / "slow", tfrecords(std::vector(3000, raw_example(1))));
  // It goes on once the notice is there, and is ended early wherever only its start is wanted.
  EXPECT_EQ(stoker("dump --common_queue_min=9000 "
                   "--data='pipe:cat slow; for i in $(seq 600); do "
                   "grep -q Filling stderr && break; sleep 0.1; done'"),
            0);
  EXPECT_THAT(err,
              ::testing::ContainsRegex("Filling the shuffle window: [0-9,]+ of 9,001 records"));
}

TEST_F(Cli, DumpKeepsAFieldsFileInsideItsFolder) {
  write_file(dir / "a.npy", npy("[('../up', '<i8')]", "(1,)", little_endian(7, 8)));
  EXPECT_EQ(stoker("dump --data=a.npy --output=o"), 0) << err;
  EXPECT_THAT(numbers("o/.._up.npy"), ElementsAre(7));
}

TEST_F(Cli, InspectAndBenchWarnOfFilesThatAreSortedByClass) {
  const std::array examples{raw_example(0, 1), raw_example(1, 1)};
  write_file(dir / "sorted",
             tfrecords(std::vector(2000, examples[0])) + tfrecords(std::vector(2000, examples[1])));
  write_file(dir / "labels.txt", "a\nb\n");
  EXPECT_EQ(stoker("inspect sorted"), 0);
  EXPECT_THAT(err, HasSubstr("Warning: The files look sorted by class"));
  EXPECT_EQ(stoker("bench --data=sorted --seconds=0.01 --json"), 0);
  EXPECT_EQ(Json::parse(out)["warnings"].size(), 1);
}

TEST_F(Cli, InspectCountsCodecsAndTheImagesThatExifWouldTurn) {
  const std::string jpeg = read_file(test_data("images/tall.jpg"));
  const std::string exif =
      "\xff\xe1\0\x22"
      "Exif\0\0MM\0*\0\0\0\x08\0\1\1\x12\0\3\0\0\0\1\0\6\0\0\0\0\0\0"s;
  write_file(dir / "x.tar", tar_file("a.jpg", jpeg) +
                                tar_file("b.png", jpeg.substr(0, 2) + exif + jpeg.substr(2)) +
                                tar_file("c.jpg", jpeg.substr(0, 900)) + tar_end());
  EXPECT_EQ(stoker("inspect x.tar --json"), 1);
  const Json found = Json::parse(out);
  EXPECT_EQ(found["image_formats"], Json({{"JPEG", 2}}));
  EXPECT_EQ(found["exif_oriented"], 1);
  EXPECT_THAT(err, HasSubstr("x.tar: record 2"));
}

TEST_F(Cli, ExpandsATildeInPaths) {
  ASSERT_EQ(stoker("dump --data='train-*' --output=~/o --cache=~/c"), 0) << err;
  EXPECT_TRUE(std::filesystem::exists(dir / "o/label.npy") && std::filesystem::exists(dir / "c"));
  EXPECT_FALSE(std::filesystem::exists(dir / "~"));
}

TEST_F(Cli, LoadsNoLibraryFromTheWorkingFolder) {
  for (const char* name : {"libc.so.6", "libm.so.6"}) write_file(dir / name, "not a library");
  EXPECT_EQ(stoker("--version"), 0) << err;
}

TEST_F(Cli, HelpListsTheCommandsAndTheirFlags) {
  EXPECT_EQ(stoker("--help"), 0);
  EXPECT_THAT(out, AllOf(HasSubstr("train"), HasSubstr("inspect")));
  EXPECT_EQ(stoker("dump --help"), 0);
  EXPECT_THAT(out, AllOf(HasSubstr("--save_state=FILE"), HasSubstr("--num_readers=N"),
                         HasSubstr("[auto]")));
}

}  // namespace
}  // namespace stoker::testing
