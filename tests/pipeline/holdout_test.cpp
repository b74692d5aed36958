// Which records of shards a validation_split holds out.

#include <filesystem>
#include <set>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/pipeline/reading.h"
#include "tests/support/records.h"

namespace stoker::testing {
namespace {

class Holdout : public ::testing::Test {
 protected:
  /// 40 records, labelled from `first` up.
  void write_shard(const std::string& name, int first, const std::string& compression = "none") {
    Strings records;
    for (int label = first; label < first + 40; ++label) records.push_back(raw_example(label));
    write_file(dir / name, compressed(tfrecords(records), compression));
  }

  Stream<Batch> start(const std::string& pattern, Strings flags, const std::string& state = "") {
    flags.insert(flags.begin(), {"--data=" + dir / pattern, "--validation_split=0.25",
                                 "--batch_size=8", "--num_epochs=1"});
    return start_flags(flags, state);
  }

  static std::set<std::int64_t> labels_in(Stream<Batch> batches) {
    std::set<std::int64_t> labels;
    for (const Batch& batch : batches) {
      for (const std::int64_t label : batch["label"].as<std::int64_t>()) labels.insert(label);
    }
    return labels;
  }

  std::set<std::int64_t> held_out(const std::string& pattern) {
    return labels_in(start(pattern, {"--nois_training"}));
  }

  TempDir dir;
};

TEST_F(Holdout, MovesNoRecordWhenShardsAreCompressedOrRenumbered) {
  write_shard("a/part-00000-of-00002", 0);
  write_shard("a/part-00001-of-00002", 40);
  const std::set<std::int64_t> before = held_out("a");
  EXPECT_NEAR(static_cast<double>(before.size()), 20, 10);

  write_shard("b/part-00000-of-00003.gz", 40, "gzip");
  write_shard("b/part-00001-of-00003.gz", 80, "gzip");
  write_shard("b/part-00002-of-00003.gz", 0, "zstd");
  std::set<std::int64_t> after = held_out("b");
  EXPECT_GT(std::erase_if(after, [](std::int64_t label) { return label >= 80; }), 0);
  EXPECT_EQ(after, before);
}

TEST_F(Holdout, TakesItsShareOfRecordsThatAreAllAlike) {
  write_file(dir / "same", tfrecords(Strings(400, raw_example(1))));
  const InputOptions options{.data = {dir / "same"}, .validation_split = 0.25};
  EXPECT_NEAR(static_cast<double>(count_dataset(options, find_data(options)).records), 300, 30);
}

TEST_F(Holdout, GoesOnOnlyFromAStateOfTheSameSplit) {
  write_shard("part", 0);
  Stream<Batch> first = start("part", {});
  first.next();
  const std::string state = first.save();
  EXPECT_EQ(labels_in(start("part", {}, state)), labels_in(std::move(first)));
  for (const std::string flag : {"--validation_split=0.5", "--split_by=name"}) {
    EXPECT_THAT([&] { start("part", {flag}, state); },
                ::testing::ThrowsMessage<StateMismatch>(::testing::HasSubstr(flag.substr(2))));
  }
}

// The state, and the lines that followed it, are from the release that had only this rule.
TEST_F(Holdout, KeepsTheSidesOfAStateThatWasSplitByName) {
  std::string lines;
  for (int number = 10; number < 50; ++number) lines += std::to_string(number) + "\n";
  write_file(dir / "part.txt", lines);
  const std::string state = read_file(test_data("state-v1-split.txt"));
  EXPECT_THAT([&] { start("part.txt", {}, state); },
              ::testing::ThrowsMessage<StateMismatch>(::testing::HasSubstr("--split_by=name")));
  std::set<int> followed;
  for (const Batch& batch : start("part.txt", {"--split_by=name"}, state)) {
    for (const std::string& line : texts_of(batch, "text")) followed.insert(std::stoi(line));
  }
  EXPECT_THAT(followed, ::testing::ElementsAre(12, 13, 15, 16, 17, 19, 21, 24, 26, 27, 29, 30, 37,
                                               38, 39, 40, 42, 43, 48, 49));
}

}  // namespace
}  // namespace stoker::testing
