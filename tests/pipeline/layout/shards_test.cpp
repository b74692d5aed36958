// Which files of records are a split, and which are missing.

#include "stoker/pipeline/input/class_order.h"
#include "tests/pipeline/layout/trees.h"

namespace stoker::testing {
namespace {

using Shards = TreeTest;

TEST_F(Shards, TheirNamesGiveTheSplits) {
  int number = 0;
  for (const auto& [train, other] :
       {std::pair<std::string, std::string>{"train-00000-of-00001", "validation-00000-of-00001"},
        {"pets-train.tfrecord-00000-of-00001", "pets-test.tfrecord-00000-of-00001"},
        {"flowers_train_00000-of-00001.tfrecord", "flowers_dev_00000-of-00001.tfrecord"},
        {"data/Training.rec", "data/Eval.rec"},
        {"eval_set-train", "eval_set-test"},
        {"train/0000", "val/0000"},
        {"v1/Train/2024/a", "v1/Test/2024/a"}}) {
    const std::string root = std::to_string(number++) + "/";
    shard(root + train);
    shard(root + other);
    for (const std::string& pattern : {root, root + "*"}) {
      SCOPED_TRACE(pattern + train);
      EXPECT_THAT(files(pattern), ElementsAre(root + train));
      EXPECT_THAT(files(pattern, {"--nois_training"}), ElementsAre(root + other));
      EXPECT_EQ(files(pattern, {"--split=all"}).size(), 2);
    }
    EXPECT_TRUE(make_input(options(root + train)).options.is_training);
  }
  EXPECT_FALSE(make_input(options("0/validation-*")).options.is_training);
  EXPECT_FALSE(make_input(options("5/val/*")).options.is_training);
}

TEST_F(Shards, SplitsThatAreEachNamedAreAllRead) {
  shard("train-0");
  shard("val-0");
  const Input both = make_input(options("train-0", {"--data=" + (dir / "val-0")}));
  EXPECT_EQ(both.data->layout().splits_read(), "train, validation");
  EXPECT_TRUE(both.options.is_training);
}

TEST_F(Shards, AWordThatIsInAFewNamesByChanceIsNoSplit) {
  for (const char* name : {"emma", "ulysses", "the test of time", "walden", "dracula", "beloved",
                           "strangers on a train"}) {
    write_file(dir / "books/" + name + ".txt", "a line");
  }
  EXPECT_EQ(files("books").size(), 7);
}

TEST_F(Shards, AFileOfNoSplitAmongSplitsNeedsAChoice) {
  for (const char* name : {"d/train-0", "d/test-0", "d/extra-0"}) shard(name);
  EXPECT_THAT(refusal("d"), AllOf(HasSubstr("extra-0"), HasSubstr("--split=all")));
  EXPECT_THAT(files("d", {"--split=extra"}), ElementsAre("d/extra-0"));
  const Data train = find("d", {"--split=train"});
  EXPECT_EQ(train->files().size(), 1);
  EXPECT_THAT(train->layout().passed_over_notice(), HasSubstr("extra-0"));
}

TEST_F(Shards, AFileOfNoSplitIsNotTrainedOnBesideTrainingFiles) {
  for (const char* name : {"d/train-0", "d/kept-back-0"}) shard(name);
  EXPECT_THAT(refusal("d"), AllOf(HasSubstr("kept-back-0"), HasSubstr("--split=all")));
  EXPECT_THAT(files("d", {"--split=train"}), ElementsAre("d/train-0"));
  EXPECT_EQ(files("d", {"--split=all"}).size(), 2);
}

TEST_F(Shards, SubFoldersAreReadOnceEach) {
  for (const char* name : {"d/a.tfrecord", "d/2024/b.tfrecord", "d/2025/01/c.tfrecord"})
    shard(name);
  std::filesystem::create_directory_symlink("2025", dir / "d/latest");
  write_file(dir / "d/logs/run.txt", "done");
  shard("d/runs/lenet-1/events.out.tfevents.1.host");
  EXPECT_THAT(files("d"), ElementsAre("d/a.tfrecord", "d/2024/b.tfrecord", "d/2025/01/c.tfrecord"));
  EXPECT_THAT(files("d", {"--layout=plain"}), ElementsAre("d/a.tfrecord"));
  for (const char* name : {"t/a.txt", "t/b.text", "t/old/c.txt"}) write_file(dir / name, name);
  for (const char* pattern : {"t", "t/*"})
    EXPECT_THAT(files(pattern), ElementsAre("t/a.txt", "t/b.text", "t/old/c.txt"));
}

TEST_F(Shards, AGapInASeriesIsAnErrorUnlessThePatternLeavesItOut) {
  for (const char* number : {"0", "1", "3"})
    shard(std::string("d/train-0000") + number + "-of-00004");
  for (const char* pattern : {"d", "d/train-*", "d/{train,}*-of-00004"})
    EXPECT_THAT(refusal<DataError>(pattern),
                HasSubstr("train-00002-of-00004: this shard is missing"));
  EXPECT_EQ(files("d/train-0000[013]-*").size(), 3);
  EXPECT_EQ(files("d/train-{00000..00001}-of-00004").size(), 2);
  EXPECT_EQ(files("d", {"--layout=plain"}).size(), 3);
  shard("d/train-00002-of-00004", {});
  EXPECT_THAT(refusal<DataError>("d"), HasSubstr("train-00002-of-00004: this shard is empty"));
  shard("d/train-00002-of-00004");
  shard("d/test-00001-of-00002");
  EXPECT_EQ(files("d").size(), 4);
  EXPECT_THAT(refusal<DataError>("d", {"--split=test"}), HasSubstr("test-00000-of-00002"));
}

TEST_F(Shards, ASeriesMayCountFromOneAndMayNotBeMixedWithAnOlderOne) {
  for (const char* name : {"d/part-1-of-2.rec", "d/part-2-of-2.rec"}) shard(name);
  EXPECT_EQ(files("d").size(), 2);
  shard("d/part-1-of-1.rec");
  EXPECT_THAT(refusal<DataError>("d"), HasSubstr("two series"));
}

TEST_F(Shards, TrainingMixesFilesThatAreSortedByClass) {
  Strings sorted;
  Strings mixed;
  for (int i = 0; i < 4000; ++i) {
    sorted.push_back(raw_example(i / 2000, 2));
    mixed.push_back(raw_example(i % 2, 2));
  }
  write_file(dir / "mixed", tfrecords(mixed));
  write_file(dir / "sorted", tfrecords(sorted));
  write_file(dir / "sorted.gz", compressed(tfrecords(sorted), "gzip"));
  const auto chosen = [&](const char* name, const Strings& flags = {},
                          const std::string& position = "") {
    InputOptions given = options(name, flags);
    detail::mix_sorted_classes(given, find_data(given), 4000, position, std::identity());
    return given;
  };
  EXPECT_FALSE(chosen("mixed").global_shuffle);
  EXPECT_FALSE(chosen("sorted", {"--shuffle"}).global_shuffle);
  EXPECT_TRUE(chosen("sorted").global_shuffle);
  EXPECT_EQ(chosen("sorted.gz").common_queue_min, 4000);
  EXPECT_THAT(message_of<ConfigError>([&] { chosen("sorted.gz", {"--memory_budget=1M"}); }),
              HasSubstr("sorted by class"));
  for (const std::string shuffle : {"global", "true"}) {
    Stream<Batch> run = start_flags(
        {"--data=" + (dir / "sorted"), "--shuffle=" + shuffle, "--preprocessing_name=none"});
    run.next();
    EXPECT_EQ(chosen("sorted", {}, run.save()).global_shuffle, shuffle == "global");
  }
}

TEST_F(Shards, SlimsFoldersGiveTheHeldOutSplitForEvaluation) {
  shard("flowers_train_00000-of-00001.tfrecord");
  shard("flowers_validation_00000-of-00001.tfrecord");
  const auto input = [&](const char* flag) {
    return make_input(parse_input_options(
        Strings{"--dataset_dir=" + dir.path(), "--dataset_name=flowers", flag}));
  };
  EXPECT_EQ(input("--seed=0").data->layout().splits_read(), "train");
  EXPECT_EQ(input("--nois_training").data->layout().splits_read(), "validation");
  EXPECT_FALSE(input("--split=val").options.is_training);
}

TEST_F(Shards, CifarIsFoundInItsWrapperBesideItsArchive) {
  const std::string row = std::string(3073, '\1');
  write_file(dir / "d/cifar-10-binary.tar.gz", "half a download");
  write_file(dir / "d/cifar-10-batches-bin/data_batch_1.bin", row + row);
  write_file(dir / "d/cifar-10-batches-bin/test_batch.bin", row);
  EXPECT_EQ(find("d")->info().records, 2);
  EXPECT_EQ(find("d", {"--nois_training"})->info().records, 1);
  EXPECT_THAT(find("d")->layout().passed_over_notice(), HasSubstr("cifar-10-binary.tar.gz"));
}

}  // namespace
}  // namespace stoker::testing
