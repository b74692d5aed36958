// Threads: where work runs, how it stops, and how the host's own threads take part.

#include <atomic>
#include <filesystem>
#include <future>
#include <mutex>
#include <set>
#include <thread>

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/task_arena.h>
#include <sys/wait.h>
#include <unistd.h>

#include "stoker/runtime/live_queue.h"
#include "stoker/runtime/scheduler/caller_runs_policy.h"
#include "tests/runtime/numbers.h"
#include "tests/support/waiting.h"

namespace stoker::testing {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

// Notes the most threads that were ever inside it at once.
class Crowd {
 public:
  void visit() {
    const int now = ++inside_;
    for (int most = most_; now > most && !most_.compare_exchange_weak(most, now);) {
    }
    std::this_thread::sleep_for(200us);
    --inside_;
  }
  Function function() {
    return [this](Number number, Context&) {
      visit();
      return number;
    };
  }
  int most() const { return most_; }

 private:
  std::atomic<int> inside_ = 0;
  std::atomic<int> most_ = 0;
};

std::ptrdiff_t entries_in(const char* folder) {
  return std::distance(std::filesystem::directory_iterator(folder), {});
}

TEST(Scheduling, RunsAsManyCallsAtOnceAsItIsAllowedAndNoMore) {
  for (const Execution execution : {Execution::compute, Execution::blocking}) {
    Rendezvous together(4);
    Crowd crowd;
    const Function meet = [&](Number number, Context&) {
      if (number < 4) together.arrive();
      crowd.visit();
      return number;
    };
    const std::size_t threads = execution == Execution::compute ? 8 : 1;
    EXPECT_EQ(collect(mapped(number_files({{100}}), meet, {4, execution}), {.threads = threads}),
              up_to(100));
    EXPECT_TRUE(together.all_met());
    EXPECT_LE(crowd.most(), 4);
  }
}

TEST(Scheduling, KeepsToItsCapOnCoresOverAllStages) {
  Crowd crowd;
  collect(mapped(mapped(from_values(up_to(200)), crowd.function(), {64}), crowd.function(), {64}),
          {.threads = 3});
  EXPECT_LE(crowd.most(), 3);
}

TEST(Scheduling, GivesAnAdaptiveStageMoreThreadsThanCoresOnceItSleeps) {
  Rendezvous together(6);
  const Function slow = [&](Number number, Context&) {
    std::this_thread::sleep_for(2ms);
    if (number >= 10 && number < 16) together.arrive();
    return number;
  };
  EXPECT_EQ(collect(mapped(from_values(up_to(30)), slow, {8, Execution::adaptive}).prefetch(30),
                    {.threads = 1}),
            up_to(30));
  EXPECT_TRUE(together.all_met());
}

TEST(Scheduling, StopsWorkingWhenItsQueuesAreFull) {
  std::atomic<int> calls = 0;
  const Function count = [&](Number number, Context&) {
    ++calls;
    return number;
  };
  const Stream<Number> stream =
      mapped(from_values(up_to(10), {endless}), count, {1}).prefetch(5).start();
  ASSERT_TRUE(eventually([&] { return stream.statistics().stages.back().queue.size >= 5; }));
  // Time that passes with no room shows that the stage has come to rest.
  const double waited = stream.statistics().stages.back().output_wait_seconds;
  EXPECT_TRUE(
      eventually([&] { return stream.statistics().stages.back().output_wait_seconds > waited; }));
  EXPECT_EQ(calls, 5);  // However cheap they are, and however many would fit in one task.
  EXPECT_EQ(stream.statistics().stages.back().queue.size, 5);
}

TEST(Scheduling, BooksBusyAndWaitingTimeToTheRightStages) {
  Crowd crowd;
  std::atomic<bool> may_go = false;
  const Function held = [&, work = crowd.function()](Number number, Context& context) {
    eventually([&] { return may_go.load(); });
    return work(number, context);
  };
  auto stream = mapped(from_values(up_to(100)).prefetch(2), held,
                       {.concurrency = 1, .execution = Execution::blocking, .name = "slow"})
                    .batch(10)
                    .start();
  // On a busy machine one thread could otherwise do all the work, with no stage left waiting.
  EXPECT_TRUE(eventually([&] { return stream.statistics().stages[1].output_wait_seconds > 0; }));
  may_go = true;
  drain(stream);
  const Statistics statistics = stream.statistics();
  ASSERT_EQ(statistics.stages.size(), 4);
  const StageStatistics& slow = statistics.stages[2];
  EXPECT_EQ(slow.name, "slow");
  EXPECT_EQ(slow.elements, 100);
  EXPECT_GE(slow.busy_seconds, 100 * 200e-6);
  EXPECT_GT(statistics.stages[1].queue.mean_fill, 0);
  EXPECT_GT(statistics.stages[3].input_wait_seconds, 0);
  EXPECT_EQ(statistics.delivered, 10);
}

TEST(Scheduling, LeavesTheHostsLimitOnTbbAsItFoundIt) {
  constexpr auto parallelism = tbb::global_control::max_allowed_parallelism;
  for (const std::size_t limit : {1, 32}) {
    const tbb::global_control host(parallelism, limit);
    Stream<Number> stream = from_values(up_to(500)).start({.threads = 2});
    EXPECT_EQ(tbb::global_control::active_value(parallelism), limit);
    EXPECT_EQ(drain(stream), up_to(500));
  }
}

// A sanitizer's own locks do not survive a fork.
#if !defined(__SANITIZE_THREAD__) && !defined(__SANITIZE_ADDRESS__)
TEST(Scheduling, AForkedChildGetsAnErrorAndTheParentGoesOn) {
  std::optional stream(from_values(up_to(5000)).start());
  EXPECT_EQ(stream->next(), 0);
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    const bool refused =
        message_of<Error>([&] { stream->next(); }).find("fork") != std::string::npos;
    stream->cancel();
    stream.reset();
    _exit(refused ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_EQ(drain(*stream).size(), 4999);
}
#endif

TEST(Scheduling, AWorkerSkipsARowButNeverAWholeBatch) {
  const Function first_is_bad = [](Number number, Context&) {
    if (number == 0) throw DataError("a bad row");
    return number;
  };
  auto stream = mapped(from_values(up_to(8)), first_is_bad)
                    .share({.batch_size = 2, .worker_replicas = 2})
                    .batch(2)
                    .map([](Numbers rows) {
                      if (rows[0] == 4) throw DataError("a bad batch");
                      return rows;
                    })
                    .start({.on_error = OnError::skip});
  EXPECT_THAT(*stream.next(), ElementsAre(1));
  EXPECT_THAT(message_of<Error>([&] { stream.next(); }), HasSubstr("out of step"));
}

TEST(Scheduling, AQuickMapHasFewLargeElementsQueuedForIt) {
  const auto megabytes = [](Number) { return std::string(std::size_t{2} << 20U, 'x'); };
  auto stream = from_values(up_to(100))
                    .map(megabytes)
                    .map([](const std::string& text) { return text.size(); })
                    .start({.threads = 2});
  EXPECT_EQ(drain(stream).size(), 100);
  const std::vector<StageStatistics> stages = stream.statistics().stages;
  EXPECT_LE(stages[stages.size() - 2].queue.capacity, 4);
}

// Each row takes long enough to be a job of its own, and the first waits for the fifth batch.
struct SlowFirstRow : detail::VectorAssembler<Number> {
  struct Writer : detail::VectorAssembler<Number>::Writer {
    void write(BatchBuilder& builder, std::size_t row, Number value,
               const Identity& identity) const {
      std::this_thread::sleep_for(std::chrono::milliseconds(4));
      if (value == 64) reached->set_value();
      EXPECT_TRUE(value != 0 || reached->get_future().wait_for(std::chrono::seconds(20)) ==
                                    std::future_status::ready);
      builder[row].emplace(identity, Number{});
    }
    std::promise<void>* reached = nullptr;
  };
  static std::size_t expected_bytes(std::size_t rows) { return rows * sizeof(Number); }
  Writer writer(const std::stop_token& /*stop*/) const { return {.reached = reached}; }
  std::promise<void>* reached = nullptr;
};

TEST(Scheduling, ManyThreadsGoOnToLaterBatchesBehindASlowRow) {
  std::promise<void> reached;
  std::mutex mutex;
  std::vector<std::jthread> started;
  const Executor threads{16, [&](std::function<void()> task) {
                           const std::scoped_lock lock(mutex);
                           started.emplace_back(std::move(task));
                         }};
  auto batches = detail::flow_of(detail::chain_of(from_values(up_to(96)))
                                     .batch(SlowFirstRow{.reached = &reached}, 16, {}, {}));
  EXPECT_EQ(collect(std::move(batches), {.executor = threads}).size(), 6);
  const auto take_all = [&] {
    const std::scoped_lock lock(mutex);
    return std::exchange(started, {});
  };
  while (!take_all().empty()) {  // Joins them. One may have been about to start another.
  }
}

TEST(Scheduling, FinishesOnAnExecutorThatNeverRunsATask) {
  std::vector<std::function<void()>> never_run;
  const Executor busy{2, [&](std::function<void()> task) { never_run.push_back(std::move(task)); }};
  EXPECT_EQ(collect(from_values(up_to(500)), {.executor = busy}), up_to(500));
  for (const auto& late : never_run) late();  // They find the pipeline gone.
}

#ifndef __SANITIZE_THREAD__  // It cannot see how libtbb hands a task over.
TEST(Scheduling, RunsInTheHostsOwnArena) {
  tbb::task_arena arena(3, 0);
  const Function arena_size = [](Number, Context&) -> Number {
    return tbb::this_task_arena::max_concurrency();
  };
  // On a busy machine the consumer does the work until the arena's threads have started.
  auto stream =
      mapped(from_values(up_to(200), {endless}), arena_size).start({.executor = in_arena(arena)});
  EXPECT_TRUE(eventually([&] { return drain(stream, 200).back() == 3; }));
}
#endif

TEST(Scheduling, KeepsMoreReadyForAConsumerThatTakesBursts) {
  const auto large = [](Number) { return std::string(100'000, 'x'); };
  auto stream = from_values(up_to(10), {endless}).map(large, {1}).start();
  const auto queue = [&] { return stream.statistics().stages.back().queue; };
  for (int burst = 0; burst < 200 && queue().capacity < 8; ++burst) {
    ASSERT_TRUE(eventually([&] { return queue().size >= queue().capacity; }));
    drain(stream, 40);
  }
  EXPECT_GE(queue().capacity, 8);
  EXPECT_LE(queue().capacity, 16);
}

TEST(CallerRunsPolicy, GoesToAConsumerThatKeepsComingStraightBackAndLapsesWhenItStaysAway) {
  detail::CallerRunsPolicy policy;
  auto now = detail::CallerRunsPolicy::Clock::now();
  const auto round = [&](auto absence) {
    const bool runs_jobs = policy.arrive(now += absence);
    policy.leave(runs_jobs, now += 100us);
    return runs_jobs;
  };
  for (int i = 0; i < 20; ++i) EXPECT_FALSE(round(1ms));
  for (int i = 0; i < 20; ++i) round(1us);
  EXPECT_TRUE(round(1us));
  policy.expire(now + 1us);
  EXPECT_TRUE(policy.holds_core());
  policy.expire(now + 1ms);
  EXPECT_FALSE(policy.holds_core());
  EXPECT_FALSE(round(1ms));
}

TEST(CallerRunsPolicy, LeavesThePipelineWorkingWhenItsConsumerIsGone) {
  auto stream = from_values(up_to(10), {endless}).prefetch(50).start({.threads = 2});
  for (int round = 0; round < 20; ++round) {
    for (int i = 0; i < 500; ++i) stream.next();
    ASSERT_TRUE(eventually([&] { return stream.statistics().stages.back().queue.size >= 50; }));
  }
}

TEST(Cancelling, WakesTheConsumerAndInterruptsABlockedStage) {
  std::atomic<bool> blocked = false;
  std::atomic<bool> interrupted = false;
  const Function block = [&](Number number, Context& context) {
    blocked = true;
    interrupted = is_stopped_eventually(context.stop_token());
    return number;
  };
  Stream<Number> stream = mapped(from_values(up_to(1)), block, {1, Execution::blocking}).start();
  auto consumer = std::async(std::launch::async, [&] { stream.next(); });
  EXPECT_TRUE(eventually([&] { return blocked.load(); }));
  stream.cancel();
  EXPECT_THROW(consumer.get(), Cancelled);
  EXPECT_TRUE(eventually([&] { return interrupted.load(); }));
  EXPECT_EQ(collect(from_values(up_to(1)), {.state = stream.save()}), up_to(1));
}

TEST(Cancelling, DestructionAtAnyMomentLeavesNoThreadNoCallAndNoElement) {
  const auto token = std::make_shared<int>();
  const auto run = [&](std::size_t taken) {
    auto stream =
        number_files({{50, 50, 50}}, {.num_epochs = endless, .execution = Execution::blocking})
            .map([&token](Number) { return std::shared_ptr(token); })
            .shuffle({.min_after_dequeue = 20})
            .start({.threads = 2});
    drain(stream, taken);
  };
  run(100);
  const std::ptrdiff_t threads = entries_in("/proc/self/task");
  for (std::size_t i = 0; i < 100; ++i) {
    run(i % 10 * i);
    ASSERT_EQ(token.use_count(), 1);
  }
  EXPECT_LE(entries_in("/proc/self/task"), threads + 2);  // TBB starts its workers when it likes.
}

TEST(FanOut, DealsInTurnToConsumersOnTheirOwnThreads) {
  auto streams = from_values(up_to(1000)).fan_out({.consumers = 2});
  auto odd = std::async(std::launch::async, [&] { return drain(streams[1]); });
  const Numbers even = drain(streams[0]);
  const Numbers odds = odd.get();
  ASSERT_EQ(even.size(), 500);
  ASSERT_EQ(odds.size(), 500);
  for (Number i = 0; i < 500; ++i) EXPECT_TRUE(even[i] == 2 * i && odds[i] == 2 * i + 1);
}

TEST(FanOut, NamesTheConsumerThatHoldsTheOthersUp) {
  auto idle = from_values(up_to(100)).fan_out({.consumers = 2, .patience = 10ms});
  EXPECT_THAT(message_of<Error>([&] { drain(idle[0]); }), HasSubstr("queue of consumer 1 is full"));
  auto gone = from_values(up_to(100)).fan_out({.consumers = 2});
  gone.pop_back();
  EXPECT_THAT(message_of<Error>([&] { drain(gone[0]); }), HasSubstr("consumer 1 was destroyed"));
}

TEST(LiveQueue, DeliversWhatManyThreadsPushOnceAndEndsWithItsLastHandle) {
  std::vector<std::jthread> producers;
  Stream<Number> stream = [&] {
    LiveQueue<Number> queue({.capacity = 8});
    for (Number first = 0; first < 4; ++first) {
      producers.emplace_back([queue, first]() mutable {
        for (Number number = first; number < 2000; number += 4) queue.push(number);
      });
    }
    return queue.flow().shuffle({.min_after_dequeue = 50}).start();
  }();
  Numbers all = drain(stream);
  std::ranges::sort(all);
  EXPECT_EQ(all, up_to(2000));
}

TEST(LiveQueue, AnswersNotYetAndCannotSave) {
  LiveQueue<Number> queue;
  Stream<Number> stream = queue.flow().start();
  const Next<Number> early = stream.next_for(1ms);
  EXPECT_TRUE(!early.value && !early.ended);
  queue.push(7);
  EXPECT_EQ(stream.next_for(std::chrono::nanoseconds::max()).value, 7);
  EXPECT_THROW(stream.save(), ConfigError);
  queue.close();
  EXPECT_FALSE(queue.push(8));
  EXPECT_TRUE(stream.next_for(patience).ended);
}

TEST(LiveQueue, DeliversItsErrorAfterItsElements) {
  LiveQueue<Number> queue;
  queue.push(1);
  queue.fail(std::make_exception_ptr(std::range_error("the simulator died")));
  Stream<Number> stream = queue.flow().start();
  EXPECT_EQ(stream.next(), 1);
  EXPECT_THROW(stream.next(), std::range_error);
}

TEST(LiveQueue, IsBoundedAndLetsItsProducersGoWhenThePipelineFails) {
  LiveQueue<Number> queue({.capacity = 2});
  EXPECT_TRUE(queue.push(0) && queue.push(1));
  EXPECT_EQ(queue.push_for(2, 1ms), Pushed::timed_out);
  const std::jthread producer([&] {
    while (queue.push(3)) {
    }
  });
  const Function broken = [](Number, Context&) -> Number { throw DataError("bad"); };
  Stream<Number> stream = mapped(queue.flow(), broken).start();
  EXPECT_THROW(stream.next(), DataError);
  EXPECT_TRUE(eventually([&] { return queue.push_for(2, 0ms) == Pushed::closed; }));
  queue.close();  // The producer ends even if that has failed.
}

// Each member writes its own cell in phase 0, and member 0 sums them all in phase 1.
class Adders final : public ReplicaGroup<Number, Number> {
 public:
  static constexpr std::size_t members = 3;

  explicit Adders(std::size_t cores_each = 0) : cores_each_(cores_each) {}

  ReplicaShape shape() const override { return {members, 2, cores_each_}; }
  void work(std::size_t member, std::size_t phase, const Number& current, const Number* upcoming,
            const std::stop_token& /*stop*/) override {
    threads.at(member).insert(std::this_thread::get_id());
    if (cores_each_ > 0) crowd.visit();
    if (cores_each_ == 0 && current == 0 && phase == 0) together.arrive();
    if (member == 2 && current == 1000) throw std::range_error("member 2");
    if (upcoming != nullptr && *upcoming != current + 1) throw std::logic_error("wrong upcoming");
    if (phase == 0) cells_.at(member) = current + member;
    if (phase == 1 && member == 0) sum_ = cells_[0] + cells_[1] + cells_[2];
  }
  Number report() override {
    ++steps;
    return sum_;
  }

  std::array<std::set<std::thread::id>, members> threads;
  std::atomic<int> steps = 0;
  Crowd crowd;
  Rendezvous together{members};

 private:
  std::size_t cores_each_;
  std::array<Number, members> cells_{};
  Number sum_ = 0;
};

TEST(ReplicaGroup, MembersWorkTogetherEachOnOneThreadAndOnlyWhenAsked) {
  const auto replicas = std::make_shared<Adders>();
  Stream<Number> stream = from_values(up_to(50)).replicate(replicas).start({.threads = 1});
  EXPECT_THAT(drain(stream, 3), ElementsAre(3, 6, 9));
  EXPECT_TRUE(replicas->together.all_met());
  // With its input ready and nobody asking, the stage books its time as waiting for room.
  const double waited = stream.statistics().stages.back().output_wait_seconds;
  EXPECT_TRUE(
      eventually([&] { return stream.statistics().stages.back().output_wait_seconds > waited; }));
  EXPECT_EQ(replicas->steps, 3);
  EXPECT_EQ(collect(from_values(up_to(50)), {.state = stream.save()}).front(), 3);
  EXPECT_EQ(drain(stream).size(), 47);
  for (const auto& used : replicas->threads) EXPECT_EQ(used.size(), 1);
}

TEST(ReplicaGroup, SharesTheCoresWithTheOtherStages) {
  const auto replicas = std::make_shared<Adders>(1);
  EXPECT_EQ(collect(mapped(from_values(up_to(40)), replicas->crowd.function()).replicate(replicas),
                    {.threads = 2})
                .size(),
            40);
  EXPECT_LE(replicas->crowd.most(), 2);
}

TEST(ReplicaGroup, AMembersErrorReachesTheConsumer) {
  Stream<Number> stream =
      from_values(Numbers{999, 1000, 1001}).replicate(std::make_shared<Adders>()).start();
  EXPECT_EQ(stream.next(), 3000);
  EXPECT_THROW(stream.next(), std::range_error);
}

}  // namespace
}  // namespace stoker::testing
