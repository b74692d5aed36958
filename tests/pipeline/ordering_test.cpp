// The global shuffle, buckets, and mixing by weight.

#include <algorithm>
#include <set>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "stoker/pipeline/input/class_order.h"
#include "stoker/runtime/live_queue.h"
#include "stoker/tools/inspect/inspect.h"
#include "tests/pipeline/reading.h"
#include "tests/support/records.h"

namespace stoker::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

using Ids = std::vector<std::int64_t>;

std::int64_t length_of_id(std::int64_t id) {
  return id * 7 % 30;
}

// For buckets of ten lengths each.
bool is_mixed(const Ids& step) {
  return std::ranges::any_of(
      step, [&](auto id) { return length_of_id(id) / 10 != length_of_id(step[0]) / 10; });
}

// Records with an `id`, and a `text` whose length follows from it.
class Ordering : public ::testing::Test {
 protected:
  std::string write(const std::string& name, const std::string& format, int first, int count,
                    const char* compression = "none") const {
    std::string file;
    for (int id = first; id < first + count; ++id) {
      const std::string key = std::to_string(id);
      const std::string text(length_of_id(id), 'x');
      file += format == "tar"
                  ? tar_file(key + ".id", key) + tar_file(key + ".text", text)
                  : tfrecords(
                        {ExampleBuilder().add_int64("id", id).add_bytes("text", text).serialize()});
    }
    write_file(folder / name, compressed(format == "tar" ? file + tar_end() : file, compression));
    return "--data=" + folder / name;
  }

  static Strings with(Strings flags, const Strings& more) {
    flags.insert(flags.end(), more.begin(), more.end());
    return flags;
  }

  static Stream<Batch> begin(const Strings& flags, const std::string& state = "") {
    return start_flags(with({"--features=id:int64,text:bytes"}, flags), state);
  }

  static std::vector<Ids> steps_of(Stream<Batch>& stream, std::size_t most = SIZE_MAX) {
    std::vector<Ids> steps;
    for (const Batch& batch : drain(stream, most))
      steps.push_back(values_of<std::int64_t>(batch["id"]));
    return steps;
  }

  static std::vector<Ids> steps_of(const Strings& flags) {
    Stream<Batch> stream = begin(flags);
    return steps_of(stream);
  }

  static Ids joined(const std::vector<Ids>& steps) {
    Ids all;
    for (const Ids& step : steps) all.insert(all.end(), step.begin(), step.end());
    return all;
  }

  static void expect_each_once_an_epoch(const Ids& ids, std::ptrdiff_t records,
                                        std::ptrdiff_t epochs) {
    ASSERT_EQ(std::ssize(ids), records * epochs);
    for (auto epoch = ids.begin(); epoch != ids.end(); epoch += records) {
      EXPECT_EQ(std::set(epoch, epoch + records).size(), records);
    }
  }

  // Speed settings, stops and workers change nothing. `batch_size` is even.
  static void expect_guarantees(const Strings& settings, int batch_size, std::size_t stride) {
    const Strings flags = with(settings, {"--batch_size=" + std::to_string(batch_size)});
    const std::vector<Ids> unbroken = steps_of(flags);
    EXPECT_EQ(steps_of(with(flags, {"--num_readers=1", "--num_preprocessing_threads=1",
                                    "--memory_budget=2M"})),
              unbroken);

    std::vector<Ids> resumed;
    std::string state;
    for (std::size_t run = 0; run <= unbroken.size() / stride; ++run) {
      Stream<Batch> stream = begin(flags, state);
      for (const Ids& step : steps_of(stream, stride)) resumed.push_back(step);
      state = stream.save();
    }
    EXPECT_EQ(resumed, unbroken);

    const Strings half =
        with(settings, {"--worker_replicas=2", "--batch_size=" + std::to_string(batch_size / 2)});
    std::vector<Ids> together = steps_of(with(half, {"--task=0"}));
    const std::vector<Ids> second = steps_of(with(half, {"--task=1"}));
    ASSERT_EQ(together.size(), second.size());
    for (std::size_t i = 0; i < second.size(); ++i) together[i] = joined({together[i], second[i]});
    EXPECT_EQ(joined(together), joined(unbroken));
  }

  TempDir folder;
};

TEST_F(Ordering, TarsKeepTheGuaranteesCompressedOrNot) {
  const Strings flags{write("a", "tar", 0, 900), write("b", "tar", 900, 400, "gzip"),
                      "--num_epochs=2", "--common_queue_min=20"};
  expect_each_once_an_epoch(joined(steps_of(flags)), 1300, 2);
  expect_guarantees(flags, 100, 7);
}

TEST_F(Ordering, LinesResumeWhereTheyWere) {
  std::string text;
  for (int i = 0; i < 3000; ++i) text += std::to_string(i) + "\r\n";
  for (const char* compression : {"none", "gzip"}) {
    write_file(folder / "a.txt", compressed(text, compression));
    const Strings flags{"--data=" + folder.path(), "--nois_training", "--batch_size=2500"};
    Stream<Batch> first = start_flags(flags);
    first.next();
    Stream<Batch> second = start_flags(flags, first.save());
    const Strings rest = texts_of(drain(second).at(0), "text");
    EXPECT_EQ(rest.size(), 500);
    EXPECT_EQ(rest.at(0), "2500");
  }
}

TEST_F(Ordering, AGlobalShufflePermutesAllTheRecordsAfreshEachEpoch) {
  for (const char* format : {"tar", "tfrecord"}) {
    const Strings flags{write("a", format, 0, 190), write("b", format, 190, 10), "--shuffle=global",
                        "--num_epochs=2", "--common_queue_min=1"};
    const Ids ids = joined(steps_of(flags));
    expect_each_once_an_epoch(ids, 200, 2);
    EXPECT_FALSE(std::equal(ids.begin(), ids.begin() + 200, ids.begin() + 200));
    // 25 are expected, with a deviation of 3.
    EXPECT_NEAR(std::count_if(ids.begin(), ids.begin() + 50, [](auto id) { return id >= 100; }), 25,
                12);
    expect_guarantees(flags, 30, 4);
  }
  EXPECT_THAT(message_of<ConfigError>(
                  [&] { begin({write("c", "tar", 0, 1, "gzip"), "--shuffle=global"}); }),
              HasSubstr("neither compressed"));
}

TEST_F(Ordering, AGlobalShuffleReadsNoLargeRecordBeforeItsTurnAndKeepsTheBadOnesApart) {
  std::string file = tfrecords(Strings(50, noise(100'000, 1)));
  file[20] ^= 1;
  write_file(folder / "a", file + "cut");
  Dataset records = read(folder / "a");
  const std::size_t before = bytes_read_so_far();
  const Flow<Record> indexed = Dataset(records.catalog()).shuffle_globally().records();
  EXPECT_LT(bytes_read_so_far() - before, 100'000);
  const Contents found = read_all(std::move(records).shuffle_globally());
  EXPECT_EQ(found.payloads.size(), 49);
  EXPECT_THAT(found.problems, ::testing::UnorderedElementsAre(HasSubstr("record 0 at byte 0"),
                                                              HasSubstr("record 50")));
}

TEST_F(Ordering, ABatchIsOfOneBucketButAtAnEpochsEnd) {
  const Strings flags{write("a", "tfrecord", 0, 203), "--num_epochs=3", "--bucket_boundaries=10,20",
                      "--common_queue_min=9"};
  const std::vector<Ids> steps = steps_of(with(flags, {"--batch_size=8"}));
  expect_each_once_an_epoch(joined(steps), 203, 3);
  // What three buckets have left makes at most three batches.
  EXPECT_LE(std::ranges::count_if(steps, is_mixed), 3 * 3);
  expect_guarantees(flags, 8, 5);
  EXPECT_THAT(message_of<ConfigError>([&] { begin(with(flags, {"--bucket_by=id"})); }),
              HasSubstr("text"));
  EXPECT_THAT(message_of<ConfigError>([&] { begin(with(flags, {"--bucket_boundaries=5,5"})); }),
              HasSubstr("rising"));
}

TEST_F(Ordering, ASkippedRecordShiftsNoBatchAgainstTheBuckets) {
  const std::string data = write("a", "tfrecord", 0, 90);
  write_file(folder / "a", tfrecords({"no example"}) + read_file(folder / "a"));
  const Strings flags{data, "--nois_training", "--bucket_boundaries=15", "--on_error=skip"};
  const std::vector<Ids> steps = steps_of(with(flags, {"--batch_size=4"}));
  expect_each_once_an_epoch(joined(steps), 90, 1);
  for (const Ids& step : std::span(steps).first(steps.size() - 1)) {
    EXPECT_EQ(length_of_id(step.front()) / 15, length_of_id(step.back()) / 15);
  }
  expect_guarantees(flags, 4, 6);
}

TEST_F(Ordering, AnErrorWaitsInNoBucket) {
  const std::string data = write("a", "tfrecord", 0, 90);
  write_file(folder / "a", tfrecords({"no example"}) + read_file(folder / "a"));
  Stream<Batch> stream =
      begin({data, "--nois_training", "--bucket_boundaries=1", "--batch_size=8"});
  EXPECT_THROW(stream.next(), DataError);
}

TEST_F(Ordering, BucketsGoOnWhereARunAtOrNearItsEndIsGivenMoreEpochs) {
  const Strings one{write("a", "tfrecord", 0, 203), "--bucket_boundaries=10,20", "--batch_size=8"};
  const Strings mixed = with(one, {write("b", "tfrecord", 1000, 10), "--data_weights=1000000,1"});
  for (const Strings& flags : {one, mixed}) {
    const std::size_t all = steps_of(with(flags, {"--num_epochs=1"})).size();
    for (std::size_t stop = all - 3; stop <= all; ++stop) {
      Stream<Batch> first = begin(with(flags, {"--num_epochs=1"}));
      const Ids before = joined(steps_of(first, stop));
      Stream<Batch> second = begin(with(flags, {"--num_epochs=2"}), first.save());
      const std::vector<Ids> after = steps_of(second);
      EXPECT_LE(std::ranges::count_if(after, is_mixed), 2 * 3) << stop;
      EXPECT_THAT(
          joined({before, joined(after)}),
          ::testing::UnorderedElementsAreArray(joined(steps_of(with(flags, {"--num_epochs=2"})))));
    }
  }
}

TEST_F(Ordering, AMixturesEarliestStateKnowsItsPartsDataAndWindow) {
  const Strings flags{write("a", "tfrecord", 0, 50), write("b", "tfrecord", 50, 50),
                      "--data_weights=1,1"};
  Stream<Batch> stream = begin(with(flags, {"--common_queue_min=9"}));
  stream.next();
  const std::string state = stream.save();
  Stream<Batch> resumed = begin(flags, state);
  EXPECT_EQ(steps_of(resumed, 3), steps_of(stream, 3));
  write("b", "tfrecord", 50, 51);
  EXPECT_THROW(begin(flags, state), ConfigError);
}

TEST_F(Ordering, AMixtureWithALivePartRunsButCannotSave) {
  write("a", "tfrecord", 0, 5000);
  LiveQueue<Record> live;
  Flow<Record> flow = live.flow();
  live.push({Buffer::copy_of("live")});
  live.close();
  std::vector<WeightedDataset> parts;
  parts.push_back({read(folder / "a")});
  parts.push_back({from_records(std::move(flow), {})});
  Stream<Record> stream = mix_by_weight(std::move(parts)).records().start();
  EXPECT_EQ(drain(stream).size(), 5001);
  EXPECT_THROW(stream.save(), ConfigError);
}

TEST_F(Ordering, AStateOfVersionOneWithAMixtureAndBucketsStillResumes) {
  const Strings flags{write("a", "tar", 0, 50), write("b", "tar", 50, 70), "--data_weights=2,1",
                      "--bucket_boundaries=15", "--batch_size=4",          "--common_queue_min=9"};
  Stream<Batch> unbroken = begin(flags);
  steps_of(unbroken, 1100);
  Stream<Batch> resumed = begin(flags, read_file(test_data("state-v1-mixture.txt")));
  const std::vector<Ids> rest = steps_of(resumed, 20);
  EXPECT_EQ(rest, steps_of(unbroken, 20));
  EXPECT_THAT(rest.at(0), ElementsAre(107, 45, 46, 34));
}

TEST_F(Ordering, CommandsAreDealtOutEvenlyThoughTheyHaveNoSize) {
  for (int i = 0; i < 4; ++i) write(std::to_string(i), "tfrecord", 10 * i, 10);
  for (const char* task : {"--task=0", "--task=1"}) {
    EXPECT_EQ(joined(steps_of({"--data=pipe:cat " + folder / "{0..3}", "--nois_training",
                               "--shard=files", "--worker_replicas=2", task}))
                  .size(),
              20);
  }
}

TEST_F(Ordering, SourcesAreMixedByTheirWeightsEachInEpochsOfItsOwn) {
  const Strings flags{write("a", "tfrecord", 0, 50, "gzip"), write("b", "tfrecord", 1000, 450),
                      "--data_weights=3,1", "--common_queue_min=16"};
  const Ids ids = joined(steps_of(with(flags, {"--num_epochs=2"})));
  ASSERT_EQ(ids.size(), 1000);
  Ids small;
  std::ranges::copy_if(ids, std::back_inserter(small), [](auto id) { return id < 1000; });
  EXPECT_NEAR(small.size(), 750, 55);  // Four deviations.
  small.resize(650);
  expect_each_once_an_epoch(small, 50, 13);
  expect_each_once_an_epoch(joined(steps_of(with(flags, {"--nois_training"}))), 500, 1);
  expect_guarantees(with(flags, {"--num_epochs=10", "--bucket_boundaries=15"}), 100, 22);
  // One part has ended where the other is restored.
  expect_guarantees(with(flags, {"--nois_training", "--num_epochs=10"}), 100, 45);
}

TEST_F(Ordering, AMixtureLocatesItsRowsAndErrorsAndRefusesUnlikeParts) {
  const std::string jpeg = read_file(test_data("images/tall.jpg"));
  write_file(folder / "a/cat/1.jpg", jpeg);
  write_file(folder / "b/cat/2.jpg", jpeg);
  write_file(folder / "c/dog/3.jpg", jpeg);
  const auto mixed = [&](const std::string& other) {
    return first_batch(folder / "a",
                       {other, "--data_weights=1,1", "--image_size=8", "--cache=memory"});
  };
  const Batch batch = mixed("--data=" + folder / "b");
  EXPECT_THAT((Strings{batch.location(0).file, batch.location(1).file}),
              ::testing::UnorderedElementsAre(folder / "a/cat/1.jpg", folder / "b/cat/2.jpg"));
  write_file(folder / "b/cat/2.jpg", jpeg.substr(0, 900));
  EXPECT_THAT(message_of<DataError>([&] { mixed("--data=" + folder / "b"); }),
              HasSubstr("2.jpg: "));
  const Batch cat_and_dog = mixed("--data=" + folder / "c");
  ASSERT_EQ(cat_and_dog.size(), 2);
  for (const std::size_t row : {0, 1}) {
    EXPECT_EQ(cat_and_dog["label"].as<std::int64_t>()[row],
              cat_and_dog.location(row).file == folder / "c/dog/3.jpg" ? 1 : 0);
  }
  EXPECT_THAT(message_of<ConfigError>([&] { mixed(write("d", "tar", 0, 1)); }),
              HasSubstr("cannot be mixed"));
}

TEST_F(Ordering, AnEndlessMixtureStopsWhenItIsCancelledAndReportsAnEmptyPart) {
  const Strings flags{write("a", "tfrecord", 0, 5), write("b", "tfrecord", 5, 5),
                      "--data_weights=1,1"};
  for (const std::size_t steps : {0, 1, 40}) {
    Stream<Batch> stream = begin(flags);
    EXPECT_EQ(drain(stream, steps).size(), steps);
  }
  write("b", "tfrecord", 0, 0);
  EXPECT_THAT(message_of<DataError>([&] { steps_of(with(flags, {"--on_error=skip"})); }),
              HasSubstr("b holds no records"));
}

TEST_F(Ordering, FilesSortedByClassGetAWarningUnlessTheShuffleMixesThem) {
  const auto catalog = [&](const char* name, auto label_of) {
    Strings payloads;
    for (int i = 0; i < 4500; ++i) payloads.push_back(raw_example(label_of(i), 1));
    write_file(folder / name, tfrecords(payloads));
    return open_data(Strings{folder / name});
  };
  const auto sorted = catalog("sorted", [](int i) { return i / 1500; });
  EXPECT_THAT(inspect(sorted).warnings, ElementsAre(AllOf(HasSubstr("about 1 of some 3 classes"),
                                                          HasSubstr("--shuffle=global"))));
  EXPECT_EQ(detail::poor_mixing({.global_shuffle = true}, sorted), "");
  EXPECT_EQ(detail::poor_mixing({.common_queue_min = 4500}, sorted), "");
  EXPECT_THAT(inspect(catalog("rare", [](int i) { return i % 20 == 0; })).warnings, ElementsAre());
}

}  // namespace
}  // namespace stoker::testing
