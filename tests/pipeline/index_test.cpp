// The indexes of shards, which let a worker read only its own records.

#include <chrono>
#include <numeric>
#include <thread>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "stoker/pipeline/convert/convert.h"
#include "stoker/pipeline/formats/index_store.h"
#include "tests/pipeline/reading.h"
#include "tests/support/records.h"

namespace stoker::testing {
namespace {

namespace fs = std::filesystem;
using Labels = std::vector<std::int64_t>;

// A file that is newer than this gets no index.
void let_files_settle() {
  std::this_thread::sleep_for(std::chrono::milliseconds(15));
}

class ShardIndexes : public ::testing::TestWithParam<std::string> {
 protected:
  ShardIndexes() {
    std::iota(labels.begin(), labels.end(), 0);
    write();
  }

  /// Every fifth record is small, as thumbnails are among photographs.
  void write() const {
    std::string file;
    for (const std::int64_t label : labels) {
      const std::string bytes(label % 5 == 4 ? 9000 : 40'000 + (600 * label), 'x');
      const std::string key = std::to_string(label);
      file +=
          GetParam() == "tar"
              ? tar_file(key + ".bin", bytes) + tar_file(key + ".cls", key)
              : tfrecords(
                    {ExampleBuilder().add_bytes("bin", bytes).add_int64("cls", label).serialize()});
    }
    write_file(shard, GetParam() == "tar" ? file + tar_end() : file);
    let_files_settle();
  }

  Stream<Batch> start(Strings flags, const std::string& state = "") const {
    flags.insert(flags.begin(), {"--data=" + shard, "--index_dir=" + indexes,
                                 "--features=cls:int64", "--batch_size=1", "--nois_training"});
    return start_flags(flags, state);
  }

  static Labels labels_in(Stream<Batch>& stream, std::size_t most = SIZE_MAX) {
    Labels found;
    for (const Batch& batch : drain(stream, most))
      found.push_back(batch["cls"].as<std::int64_t>()[0]);
    return found;
  }

  Labels read(const Strings& flags, const std::string& state = "") const {
    Stream<Batch> stream = start(flags, state);
    return labels_in(stream);
  }

  TempDir dir;
  std::string shard = dir / "data/train";
  std::string indexes = dir / "indexes";
  Labels labels = Labels(64);
  Strings second_of_32{"--worker_replicas=32", "--task=1"};
};

TEST_P(ShardIndexes, AWorkerReadsItsShareAndLeavesAnIndexThatSavesTheRest) {
  const auto bytes_read = [&] {
    const std::size_t before = bytes_read_so_far();
    EXPECT_EQ(read(second_of_32), (Labels{1, 33}));
    return bytes_read_so_far() - before;
  };
  const std::size_t without = bytes_read();
  EXPECT_LT(without, content_sample_bytes + (fs::file_size(shard) / 5));
  EXPECT_FALSE(fs::is_empty(indexes));
  EXPECT_LE(bytes_read(), without);
}

TEST_P(ShardIndexes, AStateGoesOnWithOrWithoutTheIndex) {
  const Strings flags{"--worker_replicas=4", "--task=3", "--shuffle", "--common_queue_min=9"};
  const Labels whole = read(flags);
  Stream<Batch> indexed = start(flags);
  EXPECT_EQ(labels_in(indexed, 6), Labels(whole.begin(), whole.begin() + 6));
  const Labels rest(whole.begin() + 6, whole.end());
  EXPECT_EQ(read(flags, indexed.save()), rest);
  fs::remove_all(indexes);
  EXPECT_EQ(read(flags, indexed.save()), rest);
}

TEST_P(ShardIndexes, AFileRewrittenWithItsSizeAndTimeIsListedAgain) {
  read(second_of_32);
  const fs::file_time_type time = fs::last_write_time(shard);
  std::swap(labels[33], labels[34]);
  write();
  fs::last_write_time(shard, time);
  let_files_settle();
  EXPECT_EQ(read(second_of_32), (Labels{1, 34}));
}

TEST_P(ShardIndexes, AGlobalShuffleIsTheSameFromAnIndexThatIsNewStoredOrDamaged) {
  const Labels first = read({"--shuffle=global"});
  EXPECT_THAT(first, ::testing::UnorderedElementsAreArray(labels));
  EXPECT_EQ(read({"--shuffle=global"}), first);
  const fs::path index = fs::directory_iterator(indexes)->path();
  std::string bytes = read_file(index);
  ++bytes[bytes.size() - 20];
  write_file(index, bytes);
  EXPECT_EQ(read({"--shuffle=global"}), first);
}

TEST_P(ShardIndexes, ConvertWritesTheIndexThatReadingWouldMake) {
  const std::string format = GetParam() == "tar" ? "webdataset" : "tfrecord";
  const Conversion done = convert({.data = {write_shards(dir, {5}, "none", jpeg_example)}},
                                  {.output = dir / "out", .output_format = format});
  let_files_settle();
  const std::string written = done.splits[0].files[0];
  const DataFile file{written, fs::file_size(written)};
  const detail::IndexStore store(format, 0, {.index_dir = "none"});
  const auto index = store.find(file, detail::ShardStamp::of(file));
  ASSERT_TRUE(index.has_value());
  std::vector<std::uint64_t> indexed;
  for (const detail::ShardIndex::Place& place : index.value_or(detail::ShardIndex()).places)
    indexed.push_back(place.offset);
  std::vector<std::uint64_t> offsets;
  for (const Record& record : stoker::read(written).records().start())
    offsets.push_back(record.offset);
  EXPECT_EQ(indexed, offsets);
  EXPECT_THAT(read_all(stoker::read(written).shuffle_globally()).payloads,
              ::testing::UnorderedElementsAreArray(read_all(written).payloads));

  fs::last_write_time(written, fs::last_write_time(written) + std::chrono::seconds(1));
  EXPECT_FALSE(store.find(file, detail::ShardStamp::of(file)).has_value());
}

// Without the index, the damage would count as one record, and the later ones have other numbers.
TEST_P(ShardIndexes, DamageThatAnIndexDoesNotKnowOfIsNeverSkipped) {
  const Conversion done = convert(
      {.data = {write_shards(dir, {9}, "none", jpeg_example)}},
      {.output = dir / "out", .output_format = GetParam() == "tar" ? "webdataset" : "tfrecord"});
  const std::string written = done.splits[0].files[0];
  const fs::file_time_type time = fs::last_write_time(written);
  std::string bytes = read_file(written);
  std::fill_n(bytes.begin() + 2000, (bytes.size() / 2) - 4000, 0);
  write_file(written, bytes);
  const auto shuffled = [&](fs::file_time_type modified) {
    fs::last_write_time(written, modified);
    let_files_settle();
    return read_all(Dataset(open_data({&written, 1}, {.index_dir = "none"})).shuffle_globally());
  };
  EXPECT_THAT(message_of<Error>([&] { shuffled(time); }), ::testing::HasSubstr("touch it"));
  EXPECT_THAT(shuffled(time + std::chrono::seconds(1)).problems,
              ::testing::Not(::testing::IsEmpty()));
}

INSTANTIATE_TEST_SUITE_P(Formats, ShardIndexes, ::testing::Values("tfrecord", "tar"));

TEST(ManyWorkers, SmallRecordsWaitWithoutTheirBytesInAWindowThatNeedsThat) {
  const TempDir dir;
  const auto small = [](std::int64_t label) { return raw_example(label, 50); };
  EXPECT_EQ(
      first_batch(write_shards(dir, {1000}, "none", small),
                  {"--shuffle", "--common_queue_min=900", "--memory_budget=1M", "--batch_size=2",
                   "--worker_replicas=32", "--index_dir=none", "--preprocessing_name=none"})
          .size(),
      2);
}

TEST(StoredIndex, Version1Opens) {
  const detail::StoredIndex stored =
      detail::StoredIndex::parse(read_file(test_data("index-v1"))).value_or(detail::StoredIndex());
  EXPECT_EQ(stored.format, "tfrecord");
  EXPECT_EQ(stored.stamp, (detail::ShardStamp{.size = 348, .sample = 7}));
  EXPECT_THAT(stored.index.places,
              ::testing::ElementsAre(::testing::FieldsAre(0, 300), ::testing::FieldsAre(316, 16)));
}

}  // namespace
}  // namespace stoker::testing
