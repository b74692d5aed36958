// Endless data whose records are bad, where a skipped record leaves its batch short.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/pipeline/reading.h"
#include "tests/support/records.h"

namespace stoker::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

// Of the first 500 batches of 20 records, of which the first `sound` have the feature.
std::size_t rows_from_endless(int sound, Strings flags) {
  const TempDir folder;
  Strings records(20, ExampleBuilder().add_int64("other", 1).serialize());
  std::fill_n(records.begin(), sound, ExampleBuilder().add_int64("ids", 1).serialize());
  write_file(folder / "a", tfrecords(records));
  flags.insert(flags.end(), {"--data=" + folder / "a", "--features=ids:int64[?]", "--on_error=skip",
                             "--batch_size=2", "--noshuffle"});
  Stream<Batch> stream = start_flags(flags);
  std::size_t rows = 0;
  for (const Batch& batch : drain(stream, 500)) rows += batch.size();
  return rows;
}

TEST(AllBad, EndsInAnErrorWithBucketsAndOnEveryWorker) {
  for (const Strings& flags :
       {Strings{"--bucket_boundaries=3"}, Strings{"--worker_replicas=2"},
        Strings{"--worker_replicas=3", "--task=2", "--bucket_boundaries=3"}}) {
    EXPECT_THAT(
        message_of<Error>([&] { rows_from_endless(0, flags); }),
        AllOf(HasSubstr("the same bad records keep coming"), HasSubstr("'ids' is missing")));
  }
}

TEST(AllBad, ButOneGoesOn) {
  EXPECT_EQ(rows_from_endless(1, {"--bucket_boundaries=3"}), 50);
  EXPECT_EQ(rows_from_endless(1, {"--worker_replicas=2"}), 100);
}

}  // namespace
}  // namespace stoker::testing
