// Dividing data among workers by files, and between training and validation; and going on when it
// has changed.

#include <map>
#include <set>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "stoker/pipeline/input.h"
#include "tests/support/records.h"
#include "tests/support/streams.h"

namespace stoker::testing {
namespace {

using ::testing::Contains;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Pair;
using ::testing::SizeIs;
using ::testing::ThrowsMessage;

struct Row {
  Identity identity;
  std::string file;
  std::int64_t label = 0;
  bool operator==(const Row&) const = default;
};

std::vector<Row> rows_in(const std::vector<Batch>& batches) {
  std::vector<Row> rows;
  for (const Batch& batch : batches) {
    for (std::size_t i = 0; i < batch.size(); ++i) {
      rows.push_back(
          {batch.identity(i), batch.location(i).file, batch["label"].as<std::int64_t>()[i]});
    }
  }
  return rows;
}

Stream<Batch> started(const InputOptions& options, std::string state = "",
                      std::function<void()> on_other_data = nullptr) {
  Input input = make_input(options);
  input.run.state = std::move(state);
  input.run.on_other_data = std::move(on_other_data);
  return std::move(input.batches).start(input.run);
}

std::vector<Row> rows_in(Stream<Batch> stream) {
  return rows_in(drain(stream));
}

InputOptions shards(const TempDir& dir, const std::vector<int>& sizes) {
  return {.data = {write_shards(dir, sizes, "gzip",
                                [](std::int64_t label) { return raw_example(label); })},
          .image_size = 8,
          .batch_size = 4,
          .num_epochs = 1};
}

TEST(ShardFiles, EachRecordComesOnceAnEpochAndEachWorkerHasEachInTurn) {
  for (const std::vector<int>& sizes : {std::vector{9, 1, 0, 4, 2}, {5}}) {
    const TempDir dir;
    InputOptions options = shards(dir, sizes);
    options.num_epochs = options.worker_replicas = 3;
    options.shard = Shard::files;
    const std::size_t records = sizes.size() == 1 ? 5 : 16;
    std::map<std::pair<std::uint64_t, std::int64_t>, int> by_epoch_and_label;
    for (options.task = 0; options.task < 3; ++options.task) {
      const std::vector<Row> rows = rows_in(started(options));
      EXPECT_THAT(rows, SizeIs(records));
      for (const Row& row : rows) ++by_epoch_and_label[{row.identity.epoch, row.label}];
    }
    EXPECT_THAT(by_epoch_and_label, SizeIs(3 * records));
  }
}

TEST(ShardFiles, AWorkerWithNoFileEndsButDataWithNoRecordIsAnError) {
  const TempDir dir;
  InputOptions options = shards(dir, {5});
  options.shard = Shard::files;
  options.worker_replicas = 2;
  options.task = 1;
  EXPECT_THAT(rows_in(started(options)), SizeIs(0));
  write_file(dir / "train-0", "");
  options.num_epochs = endless;
  EXPECT_THAT([&] { rows_in(started(options)); }, ThrowsMessage<DataError>(HasSubstr("is empty")));
}

TEST(ShardFiles, AWorkerResumesExactlyAndOnlyAsItself) {
  const TempDir dir;
  InputOptions options = shards(dir, {9, 3, 6});
  options.shard = Shard::files;
  options.worker_replicas = 2;
  options.num_epochs = 4;
  const std::vector<Row> all = rows_in(started(options));
  Stream<Batch> stream = started(options);
  for (std::size_t taken = 4; taken < all.size(); taken += 4) {
    stream.next();
    EXPECT_EQ(rows_in(started(options, stream.save())),
              std::vector(all.begin() + static_cast<int>(taken), all.end()));
  }
  options.task = 1;
  EXPECT_THROW(started(options, stream.save()), StateMismatch);
}

TEST(OtherData, BeginsANewEpochEvenInAnotherFormat) {
  const TempDir dir;
  InputOptions options = shards(dir, {700, 700});
  options.num_epochs = 3;
  options.batch_size = 2200;
  options.shuffle = false;
  Stream<Batch> stream = started(options);
  stream.next();
  const std::string state = stream.save();
  int told = 0;
  const auto epochs = [&] {
    std::map<std::uint64_t, int> counts;
    for (const Row& row : rows_in(started(options, state, [&] { ++told; })))
      ++counts[row.identity.epoch];
    return counts;
  };
  EXPECT_THAT(epochs(), ElementsAre(Pair(1, 600), Pair(2, 1400)));
  EXPECT_EQ(told, 0);

  write_file(dir / "train-2", tfrecords({raw_example(0)}));
  EXPECT_THAT(epochs(), ElementsAre(Pair(1, 1401), Pair(2, 1401)));
  write_file(dir / "a-images-idx3-ubyte", idx({2, 8, 8}, noise(128, 0)));
  write_file(dir / "a-labels-idx1-ubyte", idx({2}, "ab"));
  options.data = {dir / "a-images-idx3-ubyte"};
  EXPECT_THAT(epochs(), ElementsAre(Pair(1, 2), Pair(2, 2)));
  EXPECT_EQ(told, 2);
}

TEST(ValidationSplit, HoldsOutItsShareOfEachClassFolderWhateverTheSeed) {
  const TempDir dir;
  const std::string picture = read_file(test_data("images/png/rgb8.png"));
  for (const auto& [name, count] : {std::pair("ant/", 10), {"bee/", 20}, {"cat/", 1}}) {
    for (int i = 0; i < count; ++i) write_file(dir / (name + std::to_string(i) + ".png"), picture);
  }
  InputOptions options{
      .data = {dir.path()}, .validation_split = 0.6, .image_size = 4, .num_epochs = 1};
  std::set<std::string> files;
  std::map<std::int64_t, int> held_out;
  for (const Row& row : rows_in(started(options))) files.insert(row.file);
  EXPECT_THAT(files, SizeIs(4 + 8 + 1));
  options.is_training = false;
  options.seed = 1;
  for (const Row& row : rows_in(started(options))) {
    EXPECT_TRUE(files.insert(row.file).second);
    ++held_out[row.label];
  }
  EXPECT_THAT(held_out, ElementsAre(Pair(0, 6), Pair(1, 12)));
  options.validation_split = 0.01;
  EXPECT_THAT([&] { started(options); }, ThrowsMessage<ConfigError>(HasSubstr("holds out none")));
}

TEST(ValidationSplit, PartsRecordsAlikeInEveryEpochAndTheCensusCountsOneSide) {
  const TempDir dir;
  InputOptions options = shards(dir, {200, 200});
  options.validation_split = 0.25;
  options.num_epochs = 2;
  std::map<std::int64_t, int> seen;
  for (const bool training : {true, false}) {
    options.is_training = training;
    const std::vector<Row> rows = rows_in(started(options));
    for (const Row& row : rows) seen[row.label] += training ? 1 : 10;
    const DatasetStats stats = count_dataset(options, find_data(options));
    EXPECT_EQ(2 * stats.records, rows.size());
    EXPECT_NEAR(static_cast<double>(stats.records), training ? 300 : 100, 30);
    EXPECT_EQ(stats.classes, 400);
  }
  EXPECT_THAT(seen, SizeIs(400));
  EXPECT_THAT(seen, Each(Pair(::testing::_, ::testing::AnyOf(2, 20))));
  EXPECT_THAT(seen, Contains(Pair(::testing::_, 20)));
}

}  // namespace
}  // namespace stoker::testing
