// Mixes and concats of data sets, and the guarantees where workers have files of their own.

#include <algorithm>
#include <string>
#include <tuple>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>
#include <sys/resource.h>

#include "tests/pipeline/reading.h"
#include "tests/support/records.h"

namespace stoker::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::SizeIs;
using ::testing::UnorderedElementsAre;

template <class... Parts>
Dataset concat_of(Parts... parts) {
  std::vector<Dataset> all;
  (all.push_back(std::move(parts)), ...);
  return concat(std::move(all));
}

template <class... Parts>
Dataset even_mix_of(Parts... parts) {
  std::vector<WeightedDataset> all;
  (all.push_back({std::move(parts)}), ...);
  return mix_by_weight(std::move(all));
}

class OpenFileLimit {
 public:
  explicit OpenFileLimit(rlim_t files) {
    getrlimit(RLIMIT_NOFILE, &before_);
    const rlimit lower{files, before_.rlim_max};
    setrlimit(RLIMIT_NOFILE, &lower);
  }
  OpenFileLimit(const OpenFileLimit&) = delete;
  OpenFileLimit& operator=(const OpenFileLimit&) = delete;
  ~OpenFileLimit() { setrlimit(RLIMIT_NOFILE, &before_); }

 private:
  rlimit before_{};
};

class Combining : public ::testing::Test {
 protected:
  Dataset records(const std::string& name, const Strings& payloads) const {
    write_file(folder / name, tfrecords(payloads));
    return read(folder / name);
  }

  Dataset images(const std::string& name, const std::string& class_name) const {
    write_file(folder / (name + "/" + class_name + "/0.jpg"),
               read_file(test_data("images/tall.jpg")));
    return read(folder / name);
  }

  TempDir folder;
};

TEST_F(Combining, AConcatGivesOnePartAfterAnother) {
  EXPECT_THAT(read_all(concat_of(records("b", {"1", "2"}), records("a", {"3"}))).payloads,
              ElementsAre("1", "2", "3"));
}

TEST_F(Combining, NestedPartsAreNumberedAndLocatedByTheirLeaves) {
  write_file(folder / "b-1", tfrecords({"b-1"}));
  write_file(folder / "b-2", tfrecords({"b-2"}));
  Dataset all = even_mix_of(records("a", {"a"}),
                            concat_of(read(folder / "b-*"), even_mix_of(records("c", {"c"}))),
                            records("d", {"d"}));
  const std::shared_ptr<const Catalog> catalog = all.catalog();
  const auto describe = [&](const Record& record, Context& context) {
    return std::tuple(std::string(record.bytes.text()), context.identity().source,
                      catalog->locate(context.identity(), 0).file);
  };
  const auto row = [&](const std::string& name, std::uint32_t source) {
    return std::tuple(name, source, folder / name);
  };
  EXPECT_THAT(
      collect(std::move(all).records().map(describe)),
      UnorderedElementsAre(row("a", 0), row("b-1", 1), row("b-2", 1), row("c", 2), row("d", 3)));
}

TEST_F(Combining, NestedPartsHaveTheirClassesJoinedByName) {
  write_file(folder / "all/ant/0.jpg", read_file(test_data("images/tall.jpg")));
  write_file(folder / "all/bee/0.jpg", read_file(test_data("images/tall.jpg")));
  Dataset all =
      concat_of(images("all", "cat"), concat_of(images("one", "cat"), images("other", "cat")));
  EXPECT_THAT(all.catalog()->info().class_names, ElementsAre("ant", "bee", "cat"));
  EXPECT_THAT(read_all(std::move(all)).labels, ElementsAre(0, 1, 2, 2, 2));
}

TEST_F(Combining, ALargeRecordOfANestedPartIsFetchedFromItsOwnFile) {
  const auto large = [](int seed) { return noise(50'000, seed); };
  const auto part = [&](int seed) {
    return records(std::to_string(seed), {large(seed)}).shuffle_globally();
  };
  const Contents all =
      read_all(concat_of(records("small", {"x"}), concat_of(part(1), part(2)), part(3)));
  EXPECT_TRUE(all.payloads == (Strings{"x", large(1), large(2), large(3)}));
}

TEST_F(Combining, AShuffleIsRefusedAfterAMixWithinAConcat) {
  EXPECT_THAT(
      message_of<ConfigError>([&] { concat_of(even_mix_of(records("a", {"a"}))).shuffle(); }),
      HasSubstr("shuffle each part"));
}

TEST_F(Combining, AMixReadsMoreFilesAtOnceThanTheProcessMayOpen) {
  constexpr std::size_t parts = 300;
  constexpr std::size_t each = 12;  // With the small budget, a file takes several reads.
  std::vector<WeightedDataset> weighted;
  weighted.reserve(parts);
  for (std::size_t i = 0; i < parts; ++i)
    weighted.push_back({records(std::to_string(i), Strings(each, std::string(3000, 'x')))});
  const OpenFileLimit limit(128);
  const RunOptions run{.threads = 2, .memory_budget = 1 << 20};
  EXPECT_THAT(collect(mix_by_weight(std::move(weighted)).records(), run), SizeIs(parts * each));
}

// tests/data/state-v2-mixture.txt was saved after 1,100 batches by a release whose parts were
// pipelines of their own. The lines are those that it gave next.
TEST_F(Combining, AMixSavedByPipelinesOfItsOwnGoesOnWithTheSameLines) {
  Strings flags{"--data_weights=3,1,0.5", "--batch_size=4", "--common_queue_min=5", "--seed=7"};
  for (const char* name : {"a", "b", "c"}) {
    std::string text;
    for (int i = 0; i < 100; ++i) text += name + std::to_string(i) + "\n";
    write_file(folder / (std::string(name) + ".txt"), text);
    flags.push_back("--data=" + folder / (std::string(name) + ".txt"));
  }
  Stream<Batch> resumed = start_flags(flags, read_file(test_data("state-v2-mixture.txt")));
  const std::vector<Batch> batches = drain(resumed, 2);
  EXPECT_THAT(texts_of(batches.at(0), "text"), ElementsAre("a44", "a35", "c28", "c24"));
  EXPECT_THAT(texts_of(batches.at(1), "text"), ElementsAre("a47", "a48", "a43", "a42"));
}

// Random files of numbered lines, read with --shard=files by a random number of workers.
struct ShardedCase {
  ShardedCase() {
    for (int source = random.between(1, 2); source > 0; --source) {
      const std::string name = "source-" + std::to_string(source);
      for (int file = random.between(1, 5); file > 0; --file) {
        std::string text;
        for (int i = random.between(1, 20); i > 0; --i) text += std::to_string(lines++) + "\n";
        write_file(folder / (name + "/" + std::to_string(file) + ".txt"), text);
      }
      flags.push_back("--data=" + folder / name);
    }
    flags.insert(
        flags.end(),
        {"--nois_training", "--shard=files", random.chance(0.5) ? "--shuffle" : "--noshuffle",
         "--num_epochs=" + std::to_string(epochs), "--worker_replicas=" + std::to_string(workers),
         "--interleave=" + std::to_string(random.between(1, 4)),
         "--common_queue_min=" + std::to_string(random.between(1, 9))});
  }

  // Each call draws other speed settings, and another batch size.
  Stream<Batch> start(int task, const std::string& state = "") {
    Strings all = flags;
    all.insert(all.end(), {"--task=" + std::to_string(task),
                           "--batch_size=" + std::to_string(random.between(1, 7)),
                           "--num_readers=" + std::to_string(random.between(1, 4))});
    return start_flags(all, state);
  }

  // The rows as pairs of an epoch and a line.
  using Rows = std::vector<std::pair<std::uint64_t, std::string>>;
  static void take(Stream<Batch>& stream, std::size_t batches, Rows& rows) {
    for (const Batch& batch : drain(stream, batches)) {
      const Strings texts = texts_of(batch, "text");
      for (std::size_t i = 0; i < texts.size(); ++i)
        rows.emplace_back(batch.identity(i).epoch, texts[i]);
    }
  }

  Random random{
      *rc::gen::noShrink(rc::gen::resize(rc::kNominalSize, rc::gen::arbitrary<std::uint64_t>()))};
  TempDir folder;
  int workers = random.between(2, 4);
  int epochs = random.between(1, 3);
  int lines = 0;
  Strings flags;
};

RC_GTEST_PROP(ShardedFiles, AllWorkersTogetherHaveEachLineOnceAnEpoch, ()) {
  ShardedCase test;
  ShardedCase::Rows rows;
  for (int task = 0; task < test.workers; ++task) {
    Stream<Batch> stream = test.start(task);
    ShardedCase::take(stream, SIZE_MAX, rows);
  }
  ShardedCase::Rows expected;
  for (int epoch = 0; epoch < test.epochs; ++epoch) {
    for (int line = 0; line < test.lines; ++line)
      expected.emplace_back(epoch, std::to_string(line));
  }
  std::ranges::sort(rows);
  std::ranges::sort(expected);
  RC_ASSERT(rows == expected);
}

RC_GTEST_PROP(ShardedFiles, AWorkerStopsAndResumesWithTheSameLines, ()) {
  ShardedCase test;
  const int task = test.random.between(0, test.workers - 1);
  ShardedCase::Rows expected;
  Stream<Batch> unbroken = test.start(task);
  ShardedCase::take(unbroken, SIZE_MAX, expected);

  ShardedCase::Rows rows;
  std::string state;
  for (const std::size_t batches : {test.random.below(4), test.random.below(9), SIZE_MAX}) {
    Stream<Batch> stream = test.start(task, state);
    ShardedCase::take(stream, batches, rows);
    state = stream.save();
  }
  RC_ASSERT(rows == expected);
}

}  // namespace
}  // namespace stoker::testing
