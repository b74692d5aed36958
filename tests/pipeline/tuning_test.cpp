// What Stoker makes of a slow stage: the settings that it adjusts, its verdict, and its search.

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <string>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "stoker/pipeline/benchmark.h"
#include "stoker/pipeline/verdict.h"
#include "stoker/tools/tune/tuning_search.h"
#include "tests/pipeline/slow_reads.h"
#include "tests/support/records.h"
#include "tests/support/streams.h"
#include "tests/support/waiting.h"

namespace stoker::testing {
namespace {

using namespace std::chrono_literals;
using ::testing::HasSubstr;

std::string small_example(std::int64_t label) {
  return raw_example(label);
}

// A tiny image beside 100K of something else.
std::string padded_example(std::int64_t label) {
  static const std::string padding =
      ExampleBuilder().add_bytes("notes", noise(100'000, 1)).serialize();
  return raw_example(label) + padding;
}

Verdict verdict_on(InputOptions options, std::chrono::milliseconds step = {}) {
  options.common_queue_min = 4;
  Input input = make_input(options);
  input.run.threads = 2;
  const Benchmark result = run_benchmark(std::move(input.batches), input.run,
                                         {.duration = 400ms, .warm_up = 100ms, .step = step});
  return diagnose(input, result.statistics, {result.statistics.consumer_wait_seconds});
}

TEST(Verdict, NamesStorageWhenReadsWait) {
  const TempDir dir;
  const std::string data = write_shards(dir, {8, 8, 8, 8}, "gzip", small_example);
  const SlowReads slow(20ms);
  const Verdict verdict = verdict_on({.data = {data}, .batch_size = 8, .num_readers = 1});
  EXPECT_EQ(verdict.bottleneck, "storage");
  EXPECT_THAT(verdict.evidence, HasSubstr("reads were waiting for storage"));
  EXPECT_THAT(verdict.advice, HasSubstr("Raise --num_readers from 1"));
}

TEST(Verdict, BlamesStorageOnlyForReadsThatSleepMoreThanTheyWork) {
  const TempDir dir;
  const Input input = make_input({.data = {write_shards(dir, {4, 4}, "gzip", small_example)}});
  const auto bottleneck = [&](double blocked_seconds) {
    const Statistics statistics{.seconds = 10,
                                .threads = 2,
                                .stages = {{.name = "read",
                                            .concurrency = 2,
                                            .busy_seconds = 19,
                                            .blocked_seconds = blocked_seconds}}};
    return diagnose(input, statistics, {.input_seconds = 9}).bottleneck;
  };
  EXPECT_EQ(bottleneck(6), "decompression");
  EXPECT_EQ(bottleneck(13), "storage");
}

#ifndef __SANITIZE_THREAD__  // Its own locks put the readers to sleep, as slow storage would.
TEST(Verdict, NamesDecompressionWhenRecordsAreMostlyInflated) {
  const TempDir dir;
  const std::string data = write_shards(dir, {8, 8}, "gzip", padded_example);
  const Verdict verdict = verdict_on({.data = {data}, .batch_size = 16});
  EXPECT_EQ(verdict.bottleneck, "decompression");
  EXPECT_THAT(verdict.advice, HasSubstr("uncompressed"));
}
#endif

TEST(Verdict, TellsDecodingFromPreprocessingThoughOnePassDoesBoth) {
  const TempDir dir;
  const std::string data = write_shards(dir, {200}, "none", jpeg_example);
  const Verdict cropped = verdict_on(
      {.data = {data}, .preprocessing_name = "lenet", .image_size = 4, .resize = "none"});
  EXPECT_EQ(cropped.bottleneck, "decoding");
  EXPECT_THAT(cropped.advice, HasSubstr("--cache"));
  EXPECT_EQ(verdict_on({.data = {data}, .image_size = 2000, .batch_size = 1}).bottleneck,
            "preprocessing");
}

TEST(Verdict, NamesTheModelWhenThePipelineKeepsUp) {
  const TempDir dir;
  const std::string data = write_shards(dir, {50}, "none", small_example);
  EXPECT_EQ(verdict_on({.data = {data}, .batch_size = 4}, 100ms).bottleneck, "model");
}

TEST(Verdict, NamesTheSettingThatLeavesCoresIdle) {
  const TempDir dir;
  const Input input = make_input(
      {.data = {write_shards(dir, {4}, "none", small_example)}, .num_preprocessing_threads = 2});
  const auto advice = [&](double decoding_seconds, std::size_t peak_bytes) {
    const Statistics statistics{
        .seconds = 10,
        .threads = 16,
        .memory_budget = 1 << 20,
        .peak_memory_bytes = peak_bytes,
        .stages = {{.name = "read", .concurrency = 16, .busy_seconds = 1},
                   {.name = "decode", .concurrency = 2, .busy_seconds = decoding_seconds}}};
    return diagnose(input, statistics, {.input_seconds = 9}).advice;
  };
  EXPECT_THAT(advice(19, 1000), HasSubstr("Raise --num_preprocessing_threads from 2"));
  EXPECT_THAT(advice(9, 1'000'000), HasSubstr("Raise --memory_budget from 1M"));
}

TEST(Verdict, AdvisesNothingThatIsSetAlreadyAndKnowsAModelThatSharesTheCores) {
  const TempDir dir;
  const std::string data = write_shards(dir, {4}, "none", small_example);
  Statistics statistics{.seconds = 10,
                        .threads = 2,
                        .stages = {{.name = "decode", .concurrency = 2, .busy_seconds = 19}}};
  const auto verdict = [&](const InputOptions& options) {
    return diagnose(make_input(options), statistics, {.input_seconds = 1});
  };
  EXPECT_THAT(verdict({.data = {data}}).advice, HasSubstr("uint8"));
  EXPECT_THAT(verdict({.data = {data}, .output_dtype = DType::uint8}).advice,
              ::testing::Not(HasSubstr("uint8")));
  EXPECT_THAT(verdict({.data = {data}, .cache = "memory"}).advice, HasSubstr("Drop --cache"));
  statistics.stages[0].busy_seconds = 2;
  statistics.stages.push_back({.name = "clones", .concurrency = 2, .busy_seconds = 17});
  EXPECT_EQ(verdict({.data = {data}}).bottleneck, "model");
}

TEST(SerialWork, IsTheLargestPartThatCoresCannotShare) {
  Benchmark run{.samples = 1000, .cpu_seconds = 60};
  run.statistics = {
      .scheduler_seconds = 0.2,
      .stages = {
          {.name = "read", .max_concurrency = 8, .busy_seconds = 10.8, .blocked_seconds = 10},
          {.name = "shuffle", .max_concurrency = 1, .busy_seconds = 0.3},
          {.name = "decode", .busy_seconds = 50}}};
  const detail::SerialWork serial = detail::serial_work(run);
  EXPECT_EQ(serial.part, "shuffle");
  EXPECT_DOUBLE_EQ(serial.seconds_per_sample, 0.0003);
  EXPECT_DOUBLE_EQ(serial.core_limit, 200);
}

std::vector<std::int64_t> labels_of(const InputOptions& options) {
  Input input = make_input(options);
  std::vector<std::int64_t> labels;
  for (const Batch& batch : collect(std::move(input.batches), input.run)) {
    std::ranges::copy(batch["label"].as<std::int64_t>(), std::back_inserter(labels));
  }
  return labels;
}

TEST(SlowStorage, GetsFewerAndLargerReadsAndGivesTheSameBatches) {
  const TempDir dir;
  const std::string data = write_shards(dir, {200, 200}, "none", padded_example);
  for (const std::size_t workers : {1, 2}) {
    const InputOptions options{
        .data = {data}, .num_epochs = 1, .common_queue_min = 8, .worker_replicas = workers};
    const std::vector<std::int64_t> expected = labels_of(options);
    const SlowReads slow(20ms);
    EXPECT_EQ(labels_of(options), expected);
    EXPECT_LT(SlowReads::reads, 100) << "for 400 records, with " << workers << " workers";
  }
}

TEST(SlowStorage, ChangesNeitherTheCountOfRecordsNorWhatACacheMayTake) {
  const TempDir dir;
  const std::string data = write_shards(dir, {20}, "none", padded_example);
  std::string file = read_file(dir / "train-0");
  file[file.size() - 100] ^= 1;
  write_file(dir / "train-0", file);
  const InputOptions options{.data = {data},
                             .num_classes = 20,
                             .cache = "memory",
                             .num_epochs = 1,
                             .common_queue_min = 16,
                             .memory_budget = 8 << 20,
                             .on_error = OnError::skip};
  const SlowReads slow(6ms);
  EXPECT_EQ(count_dataset(options, find_data(options)).records, 20);

  Input input = make_input(options);
  Stream<Batch> stream = std::move(input.batches).start(input.run);
  drain(stream);
  const StageStatistics fetch = stream.statistics().stages.at(3);
  EXPECT_EQ(fetch.name, "fetch");
  EXPECT_GE(fetch.busy_seconds, 20 * 0.006) << "the window should have held no record's bytes";
}

TEST(LargeRecords, WaitInTheWindowWithoutTheirBytes) {
  const TempDir dir;
  InputOptions options{.data = {write_shards(dir, {100}, "none", padded_example)}, .num_epochs = 1};
  const std::vector<std::int64_t> expected = labels_of(options);
  options.memory_budget = 1 << 20;  // A tenth of the window's records.
  EXPECT_EQ(labels_of(options), expected);
  const SlowReads slow(1ms);
  EXPECT_EQ(labels_of(options), expected);
}

// Reads one picture over and over, at 100 ms a read, until `wanted` reads have been under way at
// once and then for three batches more. Returns the most that there were.
int most_reads_at_once(std::size_t num_readers, int wanted) {
  const TempDir dir;
  write_file(dir / "a/0.jpg", read_file(test_data("images/tall.jpg")));
  Input input = make_input(
      {.data = {dir.path()}, .image_size = 4, .batch_size = 8, .num_readers = num_readers});
  const SlowReads slow(100ms);
  Stream<Batch> stream = std::move(input.batches).start(input.run);
  eventually([&] { return !stream.next() || SlowReads::most_at_once >= wanted; });
  for (int batch = 0; batch < 3; ++batch) stream.next();
  return SlowReads::most_at_once;
}

TEST(SlowStorage, GetsMoreReadersThanTheFirstSixteen) {
  EXPECT_GT(most_reads_at_once(automatic, 25), 24);
}

TEST(SlowStorage, GetsAsManyReadersAsWereAskedFor) {
  EXPECT_EQ(most_reads_at_once(5, 5), 5);
}

// Each reader brings 30 samples a second and each thread 100, to a model that takes `most`.
TuningTrial searched(double most, std::size_t cores, bool numbers_help = true) {
  const auto rate = [&](const TuningTrial& trial) {
    const auto of = [](std::size_t setting, std::size_t otherwise) {
      return static_cast<double>(setting == automatic ? otherwise : setting);
    };
    const double readers =
        numbers_help || trial.num_readers == automatic ? of(trial.num_readers, 256) : 1;
    return std::min({most, 30 * readers, 100 * of(trial.num_preprocessing_threads, cores)});
  };
  return detail::smallest_fast_settings({.samples_per_second = rate({})}, cores, rate);
}

TEST(Search, FindsTheSmallestSettingsThatAreAsFast) {
  const TuningTrial fed = searched(350, 48);
  EXPECT_EQ(fed.num_preprocessing_threads, 4);
  EXPECT_EQ(fed.num_readers, 16);
  EXPECT_EQ(fed.prefetch_capacity, 2);
  EXPECT_EQ(searched(1e9, 48).num_preprocessing_threads, 48);
  EXPECT_EQ(searched(350, 48, /*numbers_help=*/false).num_readers, automatic);
}

}  // namespace
}  // namespace stoker::testing
