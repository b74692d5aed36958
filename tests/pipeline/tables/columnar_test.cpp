// Parquet and Arrow's streams. tests/reference/tables.py wrote the files, and has their values.

#include <algorithm>

#include "tests/pipeline/tables/tables.h"

namespace stoker::testing {
namespace {

class Columnar : public ::testing::TestWithParam<const char*> {
 protected:
  static std::string path(const std::string& name) {
    return test_data("tables/" + name + GetParam());
  }
  static Batch kinds(const std::string& features) {
    return first_batch(path("kinds"), {"--features=" + features});
  }
  static Strings numbers(const Strings& flags) {
    return with({"--data=" + path("numbers"), "--features=n:int64"}, flags);
  }
};

INSTANTIATE_TEST_SUITE_P(Formats, Columnar, ::testing::Values(".parquet", ".arrows"));

TEST_P(Columnar, GivesEveryColumnInItsOwnType) {
  const Batch batch = first_batch(path("numbers"), {"--batch_size=3"});
  EXPECT_THAT(values_of<std::int16_t>(batch["n"]), ElementsAre(0, 1, 2));
  EXPECT_THAT(values_of<std::int16_t>(batch["input_ids"]), ElementsAre(0, 0, 0, 1, 2, 0, 2, 3, 4));
  EXPECT_THAT(values_of<std::int64_t>(batch["input_ids_shape"]), ElementsAre(1, 2, 3));
  EXPECT_EQ(open_data(Strings{path("numbers")})->info().records, 200);
}

TEST_P(Columnar, DefaultsFillNulls) {
  const Batch batch = kinds(
      "flag:bool=true,price:float32=9,word:string=none,blob:bytes=,gaps:int64[?]=7,meta.score:"
      "float64=-1");
  EXPECT_THAT(values_of<bool>(batch["flag"]), ElementsAre(true, true, false));
  EXPECT_THAT(values_of<float>(batch["price"]), ElementsAre(1.25, -2.5, 9));
  EXPECT_THAT(texts_of(batch, "word"), ElementsAre("café", "none", "café"));
  EXPECT_THAT(texts_of(batch, "blob"), ElementsAre(std::string("\xff\0", 2), "", ""));
  EXPECT_THAT(values_of<std::int64_t>(batch["gaps"]), ElementsAre(1, 7, 3, 7, 0, 0, 7, 0, 0));
  EXPECT_THAT(values_of<double>(batch["meta.score"]), ElementsAre(0.5, -1, -1));
}

TEST_P(Columnar, NullWithoutADefaultIsABadRecord) {
  const auto failure = [](const std::string& features) {
    return failure_of({"--data=" + path("kinds"), "--features=" + features});
  };
  EXPECT_THAT(failure("flag:bool"), AllOf(HasSubstr("record 1"), HasSubstr("'flag' is null")));
  EXPECT_THAT(failure("gaps:int64[?]"),
              AllOf(HasSubstr("record 0"), HasSubstr("has a null in it")));
}

TEST_P(Columnar, ListsAndStructsNest) {
  const Batch batch =
      kinds("grid:int64[2],ragged:int64[?,?],objects.id:int64[?],meta.tags:string[?]=[]");
  EXPECT_THAT(values_of<std::int64_t>(batch["grid"]), ElementsAre(1, 2, 3, 4, 5, 6));
  EXPECT_THAT(values_of<std::int64_t>(batch["ragged"]),
              ElementsAre(1, 0, 2, 3, 0, 0, 0, 0, 4, 0, 0, 0));
  EXPECT_THAT(values_of<std::int64_t>(batch["ragged_lengths"]), ElementsAre(1, 2, 0, 0, 1, 0));
  EXPECT_THAT(values_of<std::int64_t>(batch["objects.id"]), ElementsAre(1, 2, 0, 0, 3, 0));
  EXPECT_THAT(values_of<std::int64_t>(batch["meta.tags_lengths"]), ElementsAre(1, 2, 0, 0, 0, 0));
}

TEST_P(Columnar, UnknownColumnIsRefused) {
  EXPECT_THAT(failure_of<ConfigError>({"--data=" + path("kinds"), "--features=flags:bool=true"}),
              HasSubstr("flag"));
}

TEST_P(Columnar, EachRowComesOnceInAnyOrder) {
  for (const char* order : {"--shuffle", "--shuffle=global"}) {
    Numbers epoch = column_of(numbers({order, "--num_epochs=1"}), "n");
    EXPECT_NE(epoch, count_to(200));
    std::ranges::sort(epoch);
    EXPECT_EQ(epoch, count_to(200));
  }
}

TEST_P(Columnar, ResumesOnAnyNumberOfWorkers) {
  expect_resumes(numbers({"--num_epochs=2", "--common_queue_min=30"}), "n");
  expect_resumes(numbers({"--num_epochs=1", "--shuffle=global"}), "n");
}

// With so many workers, the groups of 20 rows are fetched only as they are needed.
TEST_P(Columnar, WorkersThatSkipGroupsGiveTheSameRows) {
  for (const char* order : {"--shuffle", "--noshuffle"}) {
    const Strings flags = numbers({order, "--num_epochs=1"});
    EXPECT_EQ(column_of_workers(flags, "n", 10, 50),
              column_of(with(flags, {"--batch_size=50"}), "n"));
  }
}

TEST_P(Columnar, DamageNeverGivesACrash) {
  const std::string whole = read_file(path("kinds"));
  const TempDir dir;
  std::size_t refused = 0;
  for (std::size_t at = 0; at < whole.size(); at += 37) {
    std::string bytes = whole;
    bytes[at] = static_cast<char>(~bytes[at]);
    write_file(dir / "table", at % 5 == 0 ? whole.substr(0, at) : bytes);
    try {
      refused += inspect(open_data(Strings{dir / "table"}), {}).bad_records > 0 ? 1 : 0;
    } catch (const Error&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, whole.size() / 37 / 5);
}

TEST(Parquet, DamagedPageLosesOnlyItsGroupOnAnyNumberOfWorkers) {
  std::string bytes = read_file(test_data("tables/numbers.parquet"));
  bytes[40] = static_cast<char>(~bytes[40]);
  const TempDir dir;
  write_file(dir / "a.parquet", bytes);
  const Strings flags{"--data=" + (dir / "a.parquet"), "--features=n:int64", "--nois_training"};
  EXPECT_THAT(failure_of(flags), AllOf(HasSubstr("a.parquet: record 0"), HasSubstr("CRC")));
  const Numbers all = count_to(200);
  const Numbers rest(all.begin() + 20, all.end());
  EXPECT_EQ(column_of(with(flags, {"--on_error=skip"}), "n"), rest);
  EXPECT_EQ(column_of_workers(with(flags, {"--on_error=skip"}), "n", 4, 40), rest);
}

TEST(Parquet, FileWithOtherColumnsIsNamed) {
  const TempDir dir;
  std::filesystem::copy(test_data("tables/numbers.parquet"), dir / "a.parquet");
  std::filesystem::copy(test_data("tables/kinds.parquet"), dir / "b.parquet");
  EXPECT_THAT(failure_of({"--data=" + dir.path()}),
              AllOf(HasSubstr("b.parquet"), HasSubstr("first file lacks")));
}

TEST(Parquet, OtherWritersFilesAreSound) {
  if (!std::filesystem::exists(corpus() / "parquet")) GTEST_SKIP() << "there is no corpus";
  for (const char* folder : {"parquet", "arrow"}) {
    for (const auto& file : std::filesystem::directory_iterator(corpus() / folder)) {
      const auto data = open_data(Strings{file.path()});
      const Inspection found = inspect(data, {});
      EXPECT_EQ(found.bad_records, 0) << file;
      EXPECT_EQ(found.records, data->info().records) << file;
    }
  }
}

}  // namespace
}  // namespace stoker::testing
