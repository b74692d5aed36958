// What grows with the threads, or with the records' sizes, stays within the budget.

#include <map>
#include <mutex>
#include <thread>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "stoker/pipeline/core/catalog_access.h"
#include "stoker/pipeline/core/decoding_notes.h"
#include "stoker/pipeline/core/workspace.h"
#include "stoker/runtime/sources.h"
#include "stoker/runtime/stages/bucket_stage.h"
#include "tests/pipeline/reading.h"
#include "tests/support/records.h"

namespace stoker::testing {
namespace {

constexpr std::size_t mebibyte = std::size_t{1} << 20U;

/// The most bytes that were ever counted at once.
class HighWater {
 public:
  void add(std::size_t bytes) {
    const std::scoped_lock lock(mutex_);
    peak_ = std::max(peak_, now_ += bytes);
  }
  void remove(std::size_t bytes) {
    const std::scoped_lock lock(mutex_);
    now_ -= bytes;
  }
  std::size_t peak() const { return peak_; }

 private:
  std::mutex mutex_;
  std::size_t now_ = 0;
  std::size_t peak_ = 0;
};

/// It stands for that many bytes, and takes none.
class Pretended {
 public:
  Pretended(HighWater& water, std::size_t bytes) : water_(&water), bytes_(bytes) {
    water.add(bytes);
  }
  Pretended(Pretended&& other) noexcept
      : water_(other.water_), bytes_(std::exchange(other.bytes_, 0)) {}
  Pretended& operator=(Pretended&& other) noexcept {
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~Pretended() { water_->remove(bytes_); }
  std::size_t size_bytes() const noexcept { return bytes_; }

 private:
  HighWater* water_;
  std::size_t bytes_;
};

/// Each writer takes scratch memory in two steps, and keeps it.
class Hungry final : public Transform {
 public:
  Hungry(HighWater& water, std::size_t step) : water_(&water), step_(step) {}

  Schema fields(const DataInfo& /*data*/) const override { return {{"x", DType::int64, {}}}; }
  RowWriter writer(const DataInfo& /*data*/) const override {
    struct Kept {
      detail::ScratchCharge charge;
      Pretended bytes;
    };
    return [this, kept = std::make_shared<std::vector<Kept>>()](const Record& record,
                                                                stoker::Row& row, Context&) {
      while (kept->size() < 2) {
        kept->push_back({detail::ScratchCharge(step_), Pretended(*water_, step_)});
        std::this_thread::yield();
      }
      row.field<std::int64_t>(0)[0] = record.label;
    };
  }

 private:
  HighWater* water_;
  std::size_t step_;
};

std::size_t decoded_rows(HighWater& water, std::size_t step, std::size_t budget) {
  std::size_t rows = 0;
  for (const Batch& batch : from_records(from_values(std::vector<Record>(300)), {})
                                .map(std::make_shared<Hungry>(water, step))
                                .batch(64)
                                .start({.threads = 16, .memory_budget = budget})) {
    rows += batch.size();
  }
  return rows;
}

TEST(Memory, ScratchStaysWithinTheBudgetOnManyThreads) {
  HighWater water;
  EXPECT_EQ(decoded_rows(water, 12 * mebibyte, 64 * mebibyte), 300);
  EXPECT_LE(water.peak(), (64 + 16) * mebibyte);
}

TEST(Memory, ARecordWhoseScratchCannotFitIsRefusedWithABudgetThatDoes) {
  HighWater water;
  EXPECT_THAT(message_of<ConfigError>([&] { decoded_rows(water, 100 * mebibyte, 64 * mebibyte); }),
              ::testing::HasSubstr("Raise memory_budget to 664M"));
  EXPECT_EQ(decoded_rows(water, 100 * mebibyte, 664 * mebibyte), 300);
}

/// A record's label says which of two buffers it needs, as a codec would.
class TwoCodecs final : public Transform {
 public:
  Schema fields(const DataInfo& /*data*/) const override { return {{"x", DType::int64, {}}}; }
  RowWriter writer(const DataInfo& /*data*/) const override {
    return [kept = std::make_shared<std::map<std::int64_t, detail::ScratchCharge>>()](
               const Record& record, stoker::Row& row, Context&) {
      kept->try_emplace(record.label, static_cast<std::size_t>(record.label) * mebibyte);
      row.field<std::int64_t>(0)[0] = record.label;
    };
  }
};

TEST(Memory, WhatEarlierRecordsLeftDoesNotCountAgainstALargeOne) {
  const std::vector<Record> records{{.label = 15}, {.label = 100}};
  EXPECT_EQ(
      collect(from_records(from_values(records), {}).map(std::make_shared<TwoCodecs>()).batch(2),
              {.threads = 1, .memory_budget = 64 * mebibyte})
          .size(),
      1);
}

struct FetchOfKnownSize {
  static std::size_t expected_bytes(std::size_t bytes) { return bytes; }
  void operator()(std::size_t bytes, detail::Chunk<Pretended>& out, Context& context) const {
    out.add(context.identity(), Pretended(*water, bytes));
  }
  HighWater* water;
};

TEST(Memory, LargeRecordsAmongSmallOnesAreFetchedOnlyAsTheyFit) {
  std::vector<std::size_t> sizes(3000, 100);
  std::fill_n(sizes.begin() + 2000, 200, 10 * mebibyte);
  HighWater water;
  std::vector<std::size_t> given;
  using Stage = detail::MapStage<std::size_t, Pretended, FetchOfKnownSize>;
  for (const Pretended& record :
       detail::flow_of(detail::chain_of(from_values(sizes))
                           .then<Stage>(detail::Blueprint::Role::one_to_one,
                                        FetchOfKnownSize{&water}, MapOptions(),
                                        detail::Outputs::exactly_one, 0))
           .start({.threads = 16, .memory_budget = 64 * mebibyte})) {
    given.push_back(record.size_bytes());
  }
  EXPECT_EQ(given, sizes);
  EXPECT_LE(water.peak(), 64 * mebibyte);
}

Flow<Pretended> megabytes(HighWater& water) {
  return from_values(std::vector<int>(1000)).map([&water](int) {
    return Pretended(water, mebibyte);
  });
}

std::string refusal_of(Flow<Pretended> flow) {
  return message_of<ConfigError>(
      [&] { collect(std::move(flow), {.memory_budget = 64 * mebibyte}); });
}

TEST(Memory, BucketsThatCannotFitAreRefusedWithABudgetThatDoes) {
  HighWater water;
  const auto by_turns = [](const Pretended&, const Identity& identity) -> std::int64_t {
    return static_cast<std::int64_t>(identity.record % 4);
  };
  EXPECT_THAT(refusal_of(detail::flow_of(detail::chain_of(megabytes(water))
                                             .then<detail::BucketStage<Pretended>>(
                                                 detail::Blueprint::Role::regrouping,
                                                 detail::BucketRules{{1, 2, 3}, 50}, by_turns))),
              ::testing::ContainsRegex("the buckets cannot fit.*Raise memory_budget to 25.M"));
}

TEST(Memory, AWindowThatManyWorkersMakeTooLargeSaysWhatWouldHelp) {
  HighWater water;
  const std::string message =
      refusal_of(megabytes(water)
                     .filter([](const Pretended&) { return true; })
                     .shuffle({.min_after_dequeue = 640})
                     .share({.worker_replicas = 64})
                     .batch(1)
                     .map([&](const auto&) { return Pretended(water, 0); }));
  EXPECT_THAT(message, ::testing::ContainsRegex("Each of the 64 workers.*shard=files"));
}

TEST(Memory, EntryPointsAreKeptOnlyWhereRecordsComeAgain) {
  const TempDir dir;
  const std::string pattern = "--data=" + write_shards(dir, {4}, "none", jpeg_example);
  const auto kept_after = [&](const Strings& flags, int runs) {
    const InputOptions options = parse_input_options(flags);
    const auto data = find_data(options);
    for (int run = 0; run < runs; ++run) collect(make_input(options, data).batches, {.threads = 1});
    return detail::CatalogAccess::notes(*data, /*repeats=*/true)->bytes();
  };
  EXPECT_EQ(kept_after({pattern, "--num_epochs=1"}, 1), 0);
  EXPECT_GT(kept_after({pattern, "--num_epochs=1"}, 2), 0);
  EXPECT_GT(kept_after({pattern, "--num_epochs=2"}, 1), 0);
  EXPECT_EQ(kept_after({pattern, "--num_epochs=2", "--noentry_points"}, 1), 0);
}

}  // namespace
}  // namespace stoker::testing
