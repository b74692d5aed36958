// What each verb promises: order, errors, memory and saved state.

#include <algorithm>
#include <atomic>
#include <cmath>
#include <set>
#include <thread>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/runtime/numbers.h"
#include "tests/support/files.h"

namespace stoker::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

Function failing_at(std::set<Number> bad) {
  return [bad = std::move(bad)](Number number, Context&) {
    if (bad.contains(number)) throw DataError({"numbers", number}, "bad");
    return number;
  };
}

TEST(Flow, FilesTakeTurnsAndAFinishedOneGivesItsSlotToTheNext) {
  EXPECT_THAT(collect(number_files({{3, 1, 2}}, {.interleave = 2})),
              ElementsAre(0, 100'000, 1, 200'000, 2, 200'001));
}

TEST(Flow, BatchesRunAcrossEpochsAndOnlyTheLastIsShort) {
  EXPECT_THAT(collect(from_values(up_to(5), {.num_epochs = 2}).batch(4)),
              ElementsAre(Numbers{0, 1, 2, 3}, Numbers{4, 0, 1, 2}, Numbers{3, 4}));
  EXPECT_EQ(collect(from_values(up_to(10)).batch(4, {.drop_remainder = true})).size(), 2);
}

TEST(Flow, CarriesValuesThatCannotBeCopied) {
  const auto boxes =
      collect(from_values(up_to(3)).map([](Number n) { return std::make_unique<Number>(n); }));
  ASSERT_EQ(boxes.size(), 3);
  EXPECT_EQ(*boxes[2], 2);
}

TEST(Flow, RandomNumbersDifferByStageRecordEpochAndSeed) {
  const Function draw = [](Number, Context& context) { return context.random().next(); };
  const auto source = [] { return from_values(up_to(50), {.num_epochs = 2}); };
  std::set<Number> distinct;
  for (const Numbers& drawn :
       {collect(mapped(source(), draw)), collect(mapped(source(), draw), {.seed = 1}),
        collect(mapped(mapped(source(), draw), draw))}) {
    distinct.insert(drawn.begin(), drawn.end());
  }
  EXPECT_EQ(distinct.size(), 300);
}

TEST(Flow, AUsedUpFlowSaysSo) {
  Flow<Number> flow = from_values(up_to(3));
  const auto start = [&] { std::move(flow).start(); };
  start();
  EXPECT_THAT(message_of<ConfigError>(start), HasSubstr("used up"));
}

TEST(Shuffle, DrawsOnlyFromTheFirstMinimumPlusOne) {
  const Numbers order =
      collect(number_files({{2000}}).shuffle({.capacity = 500, .min_after_dequeue = 10}));
  Number furthest = 0;
  for (Number i = 0; i < order.size(); ++i)
    furthest = std::max(furthest, order[i] - std::min(order[i], i));
  EXPECT_EQ(furthest, 10);
}

TEST(Shuffle, IsUniformWithAWindowAndWithout) {
  constexpr std::size_t size = 5;
  constexpr std::uint64_t epochs = 3000;
  for (const bool indexed : {true, false}) {
    Flow<Number> source =
        indexed ? from_values(up_to(size), {epochs}) : number_files({{size}}, {epochs});
    // A window of one would leave an indexed source in order, if it were used.
    const Numbers order =
        collect(std::move(source).shuffle({.min_after_dequeue = indexed ? 0 : size}));
    std::vector<double> counts(size * size);
    for (std::size_t i = 0; i < order.size(); ++i) ++counts[i % size * size + order[i]];
    double chi_square = 0;
    for (const double count : counts) chi_square += std::pow(count - 600, 2) / 600;
    EXPECT_LT(chi_square, 50);  // 16 degrees of freedom.
  }
}

TEST(Shuffle, TakesTheFilesInANewOrderEachEpoch) {
  const Numbers order = collect(number_files({std::vector<std::size_t>(20, 1)}, {.num_epochs = 2})
                                    .shuffle({.min_after_dequeue = 0}));
  EXPECT_FALSE(std::equal(order.begin(), order.begin() + 20, order.begin() + 20));
  EXPECT_TRUE(std::is_permutation(order.begin(), order.begin() + 20, order.begin() + 20));
}

TEST(Shuffle, RefusesACapacityThatIsNotAboveTheMinimum) {
  EXPECT_THAT(message_of<ConfigError>(
                  [] { from_values(up_to(3)).shuffle({.capacity = 8, .min_after_dequeue = 9}); }),
              AllOf(HasSubstr("(8)"), HasSubstr("(9)")));
}

TEST(Share, SpreadsTheLastGlobalBatchOverAllTheClones) {
  const auto of = [](std::size_t task, std::size_t records) {
    return collect(from_values(up_to(records)).share({2, 2, 2, task}).batch(4));
  };
  EXPECT_THAT(of(0, 13), ElementsAre(Numbers{0, 1, 2, 3}, Numbers{8, 9, 10}));
  EXPECT_THAT(of(1, 13), ElementsAre(Numbers{4, 5, 6, 7}, Numbers{11, 12}));
  EXPECT_THAT(of(1, 9), ElementsAre(Numbers{4, 5, 6, 7}, Numbers{}));
}

TEST(Share, CanFillTheLastGlobalBatchFromTheOneBefore) {
  const auto of = [](std::size_t task, std::size_t records) {
    const ShareOptions share{
        .batch_size = 3, .worker_replicas = 3, .task = task, .avoid_empty = true};
    return collect(from_values(up_to(records)).share(share).batch(3));
  };
  EXPECT_THAT(of(0, 10), ElementsAre(Numbers{0, 1, 2}, Numbers{7}));
  EXPECT_THAT(of(1, 10), ElementsAre(Numbers{3, 4}, Numbers{8}));
  EXPECT_THAT(of(2, 10), ElementsAre(Numbers{5, 6}, Numbers{9}));
  EXPECT_THAT(of(2, 12), ElementsAre(Numbers{6, 7, 8}, Numbers{11}));
  EXPECT_THAT(of(2, 9), ElementsAre(Numbers{6, 7, 8}));
}

TEST(Share, LeavesAWorkersBatchShortWhereItSkipped) {
  EXPECT_THAT(
      collect(mapped(from_values(up_to(8)).share({2, 1, 2, 1}), failing_at({0, 2})).batch(2),
              {.on_error = OnError::skip}),
      ElementsAre(Numbers{3}, Numbers{6, 7}));
}

TEST(Share, RefusesStagesThatWouldPutWorkersOutOfStep) {
  const auto shared = [] { return from_values(up_to(8)).share({2, 1, 2, 0}); };
  EXPECT_THROW(shared().shuffle(), ConfigError);
  EXPECT_THROW(shared().batch(3), ConfigError);
  EXPECT_THROW(shared().start(), ConfigError);
  EXPECT_THROW(from_values(up_to(8)).share({2, 1, 2, 2}), ConfigError);
}

TEST(Errors, ComeAtTheirPlaceInTheOrderAndNeverLookLikeTheEnd) {
  auto stream = mapped(from_values(up_to(100)), failing_at({9, 50})).batch(4).start();
  EXPECT_EQ(drain(stream, 2).size(), 2);
  for (int again = 0; again < 2; ++again) {
    EXPECT_EQ(message_of<DataError>([&] { stream.next(); }), "numbers: record 9: bad");
  }
  EXPECT_EQ(collect(from_values(up_to(100)).batch(4), {.state = stream.save()}).front().front(), 8);
}

TEST(Errors, OfTheUsersOwnArriveWholeAndAreNeverSkipped) {
  const Function broken = [](Number, Context&) -> Number { throw std::out_of_range("mine"); };
  EXPECT_THROW(collect(mapped(from_values(up_to(3)), broken), {.on_error = OnError::skip}),
               std::out_of_range);
}

TEST(Errors, ThatAreSkippedAreCountedAndReportedAndLeaveNoGap) {
  Numbers reported;
  auto stream = mapped(from_values(up_to(10)), failing_at({1, 2, 9}))
                    .batch(3)
                    .start({.on_error = OnError::skip, .on_skip = [&](const DataError& error) {
                              reported.push_back(*error.location()->record);
                            }});
  EXPECT_THAT(drain(stream), ElementsAre(Numbers{0, 3, 4}, Numbers{5, 6, 7}, Numbers{8}));
  EXPECT_THAT(reported, ElementsAre(1, 2, 9));
  EXPECT_EQ(stream.statistics().skipped, 3);
}

TEST(Errors, CountOnceAgainstTheLimitHoweverManyEpochsMeetThem) {
  int reported = 0;
  const auto run = [&](std::uint64_t limit) {
    return collect(mapped(from_values(up_to(4), {50}), failing_at({0, 2})),
                   {.on_error = OnError::skip,
                    .max_errors = limit,
                    .on_skip = [&](const DataError&) { ++reported; }});
  };
  EXPECT_EQ(run(2).size(), 100);
  EXPECT_EQ(reported, 2);
  EXPECT_THAT(message_of<Error>([&] { run(1); }),
              AllOf(HasSubstr("max_errors=1"), HasSubstr("record 2: bad")));
}

TEST(Errors, InEveryRecordStopAnEndlessRun) {
  EXPECT_THAT(message_of<Error>([] {
                collect(mapped(from_values(up_to(1), {endless}), failing_at({0})).batch(4),
                        {.on_error = OnError::skip});
              }),
              AllOf(HasSubstr("keep coming"), HasSubstr("record 0: bad")));
}

TEST(Errors, AnEmptyDataSetIsOneEvenWhenEndlessAndSkipping) {
  const RunOptions skip{.on_error = OnError::skip};
  EXPECT_THAT(message_of<DataError>(
                  [&] { collect(number_files({{0, 0}}, {endless}).shuffle().batch(2), skip); }),
              HasSubstr("empty"));
  EXPECT_THAT(message_of<DataError>([&] { collect(number_files({}, {endless}), skip); }),
              HasSubstr("empty"));
  EXPECT_THAT(message_of<DataError>([&] { collect(from_values(Numbers(), {endless}), skip); }),
              HasSubstr("empty"));
}

TEST(Errors, AFilterThatKeepsNothingOfAnEndlessSourceIsReported) {
  EXPECT_THAT(message_of<Error>([] {
                collect(from_values(up_to(100), {endless})
                            .filter([](Number) { return false; }, {.name = "sieve"}));
              }),
              HasSubstr("'sieve' has dropped"));
}

// Counts its living bytes, which the pipeline's own accounts have no part in.
class Heavy {
 public:
  static constexpr std::size_t bytes = 10'000;

  explicit Heavy(std::atomic<std::size_t>& alive)
      : hold_(&alive, [](auto* count) { *count -= bytes; }) {
    alive += bytes;
  }
  static std::size_t size_bytes() { return bytes; }

 private:
  std::shared_ptr<std::atomic<std::size_t>> hold_;
};

Flow<Heavy> heavy_flow(std::atomic<std::size_t>& alive, const ShuffleOptions& window) {
  return number_files({{3000}})
      .map([&alive](Number) { return Heavy(alive); })
      .shuffle(window)
      .prefetch(1000);
}

TEST(Memory, StaysWithinTheBudgetWhateverTheCapacities) {
  constexpr std::size_t budget = 100 * Heavy::bytes;
  std::atomic<std::size_t> alive = 0;
  Stream<Heavy> stream = heavy_flow(alive, {.capacity = 5000, .min_after_dequeue = 40})
                             .start({.memory_budget = budget});
  std::size_t most = 0;
  std::size_t count = 0;
  for (; stream.next(); ++count) {
    if (count % 500 == 0) std::this_thread::sleep_for(std::chrono::milliseconds(10));
    most = std::max(most, alive.load());
  }
  EXPECT_EQ(count, 3000);
  EXPECT_GT(most, 40 * Heavy::bytes);
  EXPECT_LE(most, budget);
  EXPECT_LE(stream.statistics().peak_memory_bytes, budget);
}

TEST(Memory, AdmitsTheOldestElementUnderAnyBudget) {
  std::atomic<std::size_t> alive = 0;
  EXPECT_EQ(drain(*std::make_unique<Stream<Heavy>>(
                      heavy_flow(alive, {.min_after_dequeue = 0}).start({.memory_budget = 1})),
                  50)
                .size(),
            50);
  EXPECT_EQ(alive, 0);
}

TEST(Memory, AWindowThatCannotFitSaysWhatWould) {
  std::atomic<std::size_t> alive = 0;
  const auto run = [&](std::size_t minimum, std::size_t budget) {
    heavy_flow(alive, {.min_after_dequeue = minimum}).start({.memory_budget = budget}).next();
  };
  EXPECT_THAT(message_of<ConfigError>([&] { run(999, 1U << 20U); }),
              AllOf(HasSubstr("memory_budget=1M"), HasSubstr("to 12M"), HasSubstr("to 82.")));
  EXPECT_NO_THROW(run(999, 12U << 20U));
  EXPECT_NO_THROW(run(82, 1U << 20U));
}

TEST(State, RestoringComputesNothingThatWasDelivered) {
  std::atomic<int> calls = 0;
  const auto flow = [&] {
    const Function count = [&](Number number, Context&) {
      ++calls;
      return number;
    };
    return mapped(number_files({{900, 900}}), count).shuffle({.min_after_dequeue = 100}).batch(10);
  };
  std::string state;
  {
    auto stream = flow().start();
    drain(stream, 150);
    state = stream.save();
  }
  calls = 0;
  EXPECT_EQ(collect(flow(), {.state = state}).size(), 30);
  EXPECT_EQ(calls, 300);
}

Flow<Number> stored_flow(std::size_t records = 2000, std::size_t interleave = 2,
                         std::size_t minimum = 20) {
  return number_files({{records, 30, 500}}, {.num_epochs = 3, .interleave = interleave})
      .shuffle({.min_after_dequeue = minimum});
}

TEST(State, ForOtherDataOrOtherOrderSettingsIsRefusedByName) {
  const std::string state = stored_flow().start().save();
  const auto refusal = [&](Flow<Number> flow, std::uint64_t seed = 0) {
    return message_of<StateMismatch>(
        [&] { std::move(flow).start({.seed = seed, .state = state}); });
  };
  EXPECT_THAT(refusal(stored_flow(1999)), HasSubstr("other data"));
  EXPECT_THAT(refusal(stored_flow(2000, 3)), HasSubstr("interleave=2"));
  EXPECT_THAT(refusal(stored_flow(2000, 2, 21)), HasSubstr("common_queue_min=20"));
  EXPECT_THAT(refusal(stored_flow(), 1), HasSubstr("seed=0"));
  EXPECT_THAT(refusal(stored_flow().shuffle()), HasSubstr("another pipeline"));
}

TEST(State, ThatIsDamagedOrCutAnywhereIsRefused) {
  Stream<Number> stream = stored_flow().start();
  drain(stream, 50);
  const std::string state = stream.save();
  for (std::size_t at = 1; at + 1 < state.size(); at += 3) {
    std::string damaged = state;
    damaged[at] = damaged[at] == '1' ? '2' : '1';
    EXPECT_THROW(stored_flow().start({.state = damaged}), Error) << at;
    EXPECT_THROW(stored_flow().start({.state = state.substr(0, at)}), Error) << at;
  }
}

// The file also pins the order: a change to any algorithm behind it needs a new version.
TEST(State, OfVersion1StillRestoresToTheSamePlace) {
  const Numbers all = collect(stored_flow(), {.seed = 7});
  const Numbers rest =
      collect(stored_flow(), {.seed = 7, .state = read_file(test_data("state-v1.txt"))});
  EXPECT_EQ(rest, Numbers(all.begin() + 4000, all.end()));
  EXPECT_THAT(Numbers(rest.begin(), rest.begin() + 4), ElementsAre(956, 860, 953, 945));
  EXPECT_THAT(collect(from_values(up_to(8)).shuffle({.seed = 7})),
              ElementsAre(4, 3, 6, 5, 7, 1, 2, 0));
}

}  // namespace
}  // namespace stoker::testing
