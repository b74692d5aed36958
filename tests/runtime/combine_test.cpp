// Mixing by weight, concat and zip.

#include "stoker/runtime/combine.h"

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <future>
#include <string>
#include <tuple>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "stoker/runtime/live_queue.h"
#include "tests/runtime/numbers.h"
#include "tests/support/waiting.h"

namespace stoker::testing {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::SizeIs;

// The numbers from `first`, `count` of them.
Flow<Number> range(Number first, std::size_t count, std::uint64_t epochs = 1) {
  Numbers numbers = up_to(count);
  for (Number& number : numbers) number += first;
  return from_values(std::move(numbers), {epochs});
}

template <class... Flows>
std::vector<Flow<Number>> list(Flows... flows) {
  std::vector<Flow<Number>> all;
  (all.push_back(std::move(flows)), ...);
  return all;
}

Flow<Number> mix(std::vector<Flow<Number>> flows, const std::vector<double>& weights = {},
                 std::uint64_t length = endless) {
  std::vector<WeightedFlow<Number>> parts;
  parts.reserve(flows.size());
  for (Flow<Number>& flow : flows)
    parts.push_back({std::move(flow), weights.empty() ? 1 : weights[parts.size()]});
  return mix_by_weight(std::move(parts), length);
}

Flow<Number> many_parts(std::size_t count) {
  std::vector<Flow<Number>> parts;
  parts.reserve(count);
  for (std::size_t i = 0; i < count; ++i) parts.push_back(number_files({{20}}, {endless}));
  return mix(std::move(parts));
}

Numbers below(Numbers numbers, Number limit) {
  std::erase_if(numbers, [limit](Number number) { return number >= limit; });
  return numbers;
}

Flow<Number> failing_at(Flow<Number> flow, Number bad) {
  return mapped(std::move(flow), [bad](Number number, Context&) {
    if (number == bad) throw DataError("bad " + std::to_string(bad));
    return number;
  });
}

std::vector<std::string> names_in(const Statistics& statistics) {
  std::vector<std::string> names;
  names.reserve(statistics.stages.size());
  for (const StageStatistics& stage : statistics.stages) names.push_back(full_name(stage));
  return names;
}

TEST(Mix, DrawsByTheWeights) {
  const Numbers all =
      collect(mix(list(range(0, 10, endless), range(100, 10, endless)), {3, 1}, 4000));
  ASSERT_THAT(all, SizeIs(4000));
  EXPECT_NEAR(below(all, 100).size(), 3000, 110);  // Four deviations.
}

TEST(Mix, RefusesAWeightOfZero) {
  EXPECT_THAT(message_of<ConfigError>([] { mix(list(range(0, 1), range(1, 1)), {1, 0}); }),
              HasSubstr("above 0"));
}

TEST(Mix, RefusesAPartThatHoldsAShare) {
  EXPECT_THAT(message_of<ConfigError>([] { mix(list(range(0, 4).share({.worker_replicas = 2}))); }),
              HasSubstr("Put the share after the mix"));
}

TEST(Mix, NumbersTheSourcesOfNestedPartsFromLeftToRight) {
  const Function source = [](Number number, Context& context) {
    return 10 * number + context.identity().source;
  };
  Numbers all = collect(
      mapped(mix(list(range(0, 1), concat(list(range(1, 1), mix(list(range(2, 1), range(3, 1))))),
                      range(4, 1))),
             source));
  std::ranges::sort(all);
  EXPECT_THAT(all, ElementsAre(0, 11, 22, 33, 44));
}

TEST(Mix, ShufflesEqualPartsInDifferentOrders) {
  const Numbers all = collect(mix(list(range(0, 50).shuffle(), range(100, 50).shuffle())));
  Numbers second;
  for (const Number number : all) {
    if (number >= 100) second.push_back(number - 100);
  }
  EXPECT_NE(below(all, 100), second);
}

TEST(Mix, DeliversAPartsErrorAtItsPlace) {
  Numbers expected = collect(mix(list(range(0, 50), range(100, 50))));
  expected.erase(std::ranges::find(expected, 120), expected.end());
  Stream<Number> stream = mix(list(range(0, 50), failing_at(range(100, 50), 120))).start();
  EXPECT_EQ(drain(stream, expected.size()), expected);
  EXPECT_THAT(message_of<DataError>([&] { stream.next(); }), HasSubstr("bad 120"));
}

TEST(Mix, CancellingInterruptsABlockedPart) {
  std::atomic<bool> blocked = false;
  std::atomic<bool> interrupted = false;
  const Function block = [&](Number number, Context& context) {
    blocked = true;
    interrupted = is_stopped_eventually(context.stop_token());
    return number;
  };
  {
    Stream<Number> stream =
        mix(list(range(0, 5), mapped(range(5, 1), block, {1, Execution::blocking}))).start();
    auto consumer = std::async(std::launch::async, [&] { drain(stream); });
    EXPECT_TRUE(eventually([&] { return blocked.load(); }));
    stream.cancel();
    EXPECT_THROW(consumer.get(), Cancelled);
  }
  EXPECT_TRUE(interrupted);
}

TEST(Mix, WaitsForALivePartThatIsDrawn) {
  LiveQueue<Number> live;
  Stream<Number> stream = mix(list(range(0, 5), live.flow()), {1e-9, 1}).start();
  EXPECT_FALSE(stream.next_for(std::chrono::milliseconds(1)).value);
  live.push(100);
  EXPECT_EQ(stream.next_for(patience).value, 100);
  live.close();
  EXPECT_EQ(drain(stream), up_to(5));
}

TEST(Mix, RefusesAStateWithOtherWeights) {
  const std::string state = mix(list(range(0, 5), range(5, 5)), {1, 2}).start().save();
  EXPECT_THAT(message_of<StateMismatch>(
                  [&] { mix(list(range(0, 5), range(5, 5)), {2, 1}).start({.state = state}); }),
              HasSubstr("data_weights=1,2"));
}

TEST(Mix, RefusesAStateInWhichAPartHadAnotherStage) {
  const auto keep_all = [](Number) { return true; };
  const std::string state = mix(list(range(0, 5).filter(keep_all))).start().save();
  EXPECT_THROW(mix(list(range(0, 5))).start({.state = state}), StateMismatch);
}

TEST(Mix, OnOtherDataRestartsOnlyThePartThatChanged) {
  Stream<Number> first = mix(list(range(0, 50), range(100, 50))).start();
  const Numbers before = below(drain(first, 40), 100);
  int told = 0;
  const Numbers after = collect(mix(list(range(0, 50), range(100, 60))),
                                {.state = first.save(), .on_other_data = [&] { ++told; }});
  EXPECT_EQ(told, 1);
  EXPECT_EQ(below(after, 100).front(), before.back() + 1);
  EXPECT_EQ(after.size() - below(after, 100).size(), 60);
}

TEST(Mix, OnOtherDataTakesTheStateOfASingleSource) {
  Stream<Number> single = range(0, 50).start();
  drain(single, 10);
  EXPECT_THAT(collect(mix(list(range(0, 50), range(100, 50))),
                      {.state = single.save(), .on_other_data = [] {}}),
              SizeIs(100));
}

TEST(Mix, OnOtherDataASingleSourceTakesItsState) {
  Stream<Number> mixed = mix(list(range(0, 50), range(100, 50))).start();
  drain(mixed, 10);
  EXPECT_EQ(collect(range(0, 50), {.state = mixed.save(), .on_other_data = [] {}}), up_to(50));
}

TEST(Mix, AnOperatorThatSpansEpochsIsFlushedOnlyAtTheEnd) {
  class Counter final : public Operator<Number, Number> {
   public:
    void process(Number /*value*/, Emitter<Number>& /*out*/, Context& /*context*/) override {
      ++count_;
    }
    void flush(Emitter<Number>& out) override { out.emit(std::exchange(count_, 0)); }
    bool spans_epochs() const override { return true; }
    std::optional<std::string> save() const override { return std::nullopt; }
    void restore(std::string_view /*saved*/) override {}

   private:
    Number count_ = 0;
  };
  EXPECT_THAT(
      collect(mix(list(range(0, 2, 10), range(0, 10, 2))).through(std::make_shared<Counter>())),
      ElementsAre(40));
}

TEST(Mix, HoldsTheWindowsOfAllPartsToOneBudget) {
  const auto windows = [](std::size_t count) {
    std::vector<Flow<Number>> parts;
    parts.reserve(count);
    for (std::size_t i = 0; i < count; ++i)
      parts.push_back(number_files({{2000}}).shuffle({.min_after_dequeue = 999}));
    return mix(std::move(parts));
  };
  const RunOptions run{.memory_budget = 150'000};  // A window takes 40,000.
  EXPECT_THAT(collect(windows(2), run), SizeIs(4000));
  EXPECT_THAT(message_of<ConfigError>([&] { collect(windows(8), run); }),
              HasSubstr("the other parts hold"));
}

TEST(Mix, RunsAThousandPartsOnTheThreadsOfOne) {
  const auto threads = [] {
    return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
  };
  const std::ptrdiff_t before = threads();
  Stream<Number> stream = many_parts(1000).start({.threads = 2});
  EXPECT_THAT(drain(stream, 3000), SizeIs(3000));
  // Reads that a busy machine holds up can earn more threads, as one source's do, up to 256.
  EXPECT_LE(threads() - before, 2 + 256 + 1);
}

// An endless source that counts how often the scheduler turns to it.
class WatchedSource final : public detail::Producer<Number> {
 public:
  explicit WatchedSource(std::size_t& updates)
      : Producer({.name = "watched"}), updates_(&updates) {}

  bool update() override {
    ++*updates_;
    while (output_.has_room()) {
      detail::Chunk<Number> chunk;
      chunk.add({}, 0);
      output_.push(std::move(chunk));
    }
    return false;
  }

 private:
  std::size_t* updates_;
};

TEST(Mix, TheSchedulerLeavesAPartAloneWhileItIsNotDrawn) {
  std::size_t updates = 0;
  Flow<Number> idle(detail::Chain<Number>::from(detail::Blueprint::for_live_source(),
                                                std::make_unique<WatchedSource>(updates)));
  EXPECT_THAT(collect(mix(list(range(1, 100, endless), std::move(idle)), {1, 1e-12}, 20'000)),
              Each(::testing::Gt(0)));
  EXPECT_LE(updates, 2);  // Once when it starts, and once when the mix takes its first elements.
}

TEST(Concat, GivesAllEpochsOfOnePartBeforeTheNext) {
  EXPECT_THAT(collect(concat(list(range(0, 2, 2), range(7, 2)))), ElementsAre(0, 1, 0, 1, 7, 8));
}

TEST(Concat, RefusesAnEndlessPartBeforeTheLast) {
  EXPECT_THAT(message_of<ConfigError>([] { concat(list(range(0, 2, endless), range(7, 2))); }),
              HasSubstr("part 0 of the concat never ends"));
}

TEST(Concat, StartsOnlyTheNextPartAheadOfItsTurn) {
  LiveQueue<Number> first;
  Stream<Number> stream = concat(list(first.flow(), range(0, 5), range(5, 5))).start();
  const auto read_by = [&](std::size_t stage) {
    return stream.statistics().stages[stage].elements;
  };
  EXPECT_TRUE(eventually([&] { return read_by(2) > 0; }));
  EXPECT_EQ(read_by(3), 0);
}

TEST(Concat, ARestoredRunDoesNotReadThePartsThatHaveEnded) {
  const auto flow = [] { return concat(list(number_files({{50}}), range(50, 50))); };
  Stream<Number> first = flow().start();
  drain(first, 60);
  Stream<Number> second = flow().start({.state = first.save()});
  EXPECT_EQ(drain(second), collect(range(60, 40)));
  EXPECT_EQ(second.statistics().stages.front().elements, 0);
}

TEST(Concat, AShuffleAfterItPermutesEachIndexedPart) {
  const Numbers all =
      collect(concat(list(range(0, 100), range(100, 100))).shuffle({.min_after_dequeue = 0}));
  const Numbers first(all.begin(), all.begin() + 100);
  EXPECT_THAT(first, ::testing::UnorderedElementsAreArray(up_to(100)));
  EXPECT_NE(first, up_to(100));
}

TEST(Zip, JoinsFlowsOfDifferentTypes) {
  EXPECT_THAT(collect(zip(range(0, 2), from_values(std::vector<std::string>{"a", "b"}))),
              ElementsAre(std::tuple(0, "a"), std::tuple(1, "b")));
}

TEST(Zip, SkipsTheWholeRowOfABadElement) {
  EXPECT_THAT(
      collect(zip(list(range(0, 3), failing_at(range(10, 3), 11))), {.on_error = OnError::skip}),
      ElementsAre(Numbers{0, 10}, Numbers{2, 12}));
}

TEST(Zip, RefusesAPartThatHasNoOneOrder) {
  const auto refusal = [](Flow<Number> part) {
    return message_of<ConfigError>([&] { zip(list(range(0, 4), std::move(part))); });
  };
  EXPECT_THAT(refusal(range(0, 4).shuffle()), HasSubstr("part 1 is shuffled"));
  EXPECT_THAT(refusal(concat(list(range(0, 4).shuffle()))), HasSubstr("part 1 is shuffled"));
  EXPECT_THAT(refusal(mix(list(range(0, 4)))), HasSubstr("part 1 is a mix"));
  EXPECT_THAT(refusal(number_files({{2, 2}})), HasSubstr("Set its interleave to 1"));
}

TEST(Zip, RefusesKnownSizesThatDiffer) {
  EXPECT_THAT(message_of<ConfigError>([] { zip(list(range(0, 4), range(0, 5))); }),
              HasSubstr("part 0 has 4 elements, and part 1 has 5"));
}

TEST(Zip, EndsInAnErrorWhereOnePartsEpochIsShorter) {
  for (const std::uint64_t epochs : {std::uint64_t{1}, endless}) {
    auto stream = zip(list(range(0, 4, epochs), number_files({{3}}, {epochs})))
                      .start({.on_error = OnError::skip});
    EXPECT_THAT(drain(stream, 3), SizeIs(3));
    EXPECT_THAT(message_of<DataError>([&] { stream.next(); }),
                HasSubstr("part 1 has come to the end of an epoch, and part 0 goes on"));
  }
}

TEST(Zip, AShuffleAfterItPermutesIndexedPartsAlike) {
  Numbers firsts;
  for (const Numbers& row :
       collect(zip(list(range(0, 100), range(100, 100))).shuffle({.min_after_dequeue = 0}))) {
    EXPECT_EQ(row[1], row[0] + 100);
    firsts.push_back(row[0]);
  }
  EXPECT_EQ(firsts, collect(range(0, 100).shuffle()));
}

TEST(Zip, OnOtherDataRestartsAllPartsAtTheStatesEpoch) {
  Stream<Numbers> first = zip(list(range(0, 3, 2), range(10, 3, 2))).start();
  drain(first, 4);
  EXPECT_THAT(collect(zip(list(range(0, 3, 2), number_files({{3}}, {2}))),
                      {.state = first.save(), .on_other_data = [] {}}),
              ElementsAre(Numbers{0, 0}, Numbers{1, 1}, Numbers{2, 2}));
}

TEST(PartStatistics, SayWhichStagesFeedEachStage) {
  const Statistics statistics =
      mix(list(number_files({{3}}), concat(list(range(0, 3))))).batch(2).start().statistics();
  EXPECT_THAT(names_in(statistics),
              ElementsAre("read (part 0)", "interleave (part 0)", "order (part 1.0)",
                          "read (part 1.0)", "concat (part 1)", "mix", "batch"));
  std::vector<std::vector<std::size_t>> inputs;
  inputs.reserve(statistics.stages.size());
  for (const StageStatistics& stage : statistics.stages) inputs.push_back(stage.inputs);
  EXPECT_EQ(inputs, (std::vector<std::vector<std::size_t>>{{}, {0}, {}, {2}, {3}, {1, 4}, {5}}));
}

TEST(PartStatistics, OfManyPartsCombineIntoOneRowForEachKindOfStage) {
  std::vector<Flow<Number>> parts;
  parts.reserve(10);
  for (int i = 0; i < 10; ++i) parts.push_back(i < 7 ? number_files({{3}}) : range(0, 5));
  Stream<Number> stream = mix(std::move(parts)).start();
  drain(stream);
  const Statistics combined = combine_parts(stream.statistics());
  ASSERT_THAT(names_in(combined),
              ElementsAre("order (3 parts)", "read (10 parts)", "interleave (7 parts)", "mix"));
  EXPECT_EQ(combined.stages[1].elements, 7 * 3 + 3 * 5);
  EXPECT_THAT(combined.stages[3].inputs, ElementsAre(1, 2));
}

}  // namespace
}  // namespace stoker::testing
