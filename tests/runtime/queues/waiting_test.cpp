// Calls that wait: their order, and how closing, cancelling and time-outs end them.

#include "tests/support/waiting.h"

#include <chrono>
#include <future>
#include <numeric>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "stoker/runtime/queues/fifo_queue.h"
#include "stoker/runtime/queues/priority_queue.h"
#include "stoker/runtime/queues/random_shuffle_queue.h"
#include "stoker/runtime/random.h"

namespace stoker {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

/// Starts `call` on a thread of its own, and returns once it stands in one of the queue's lines.
template <class T, class Call>
auto waiting(const Queue<T>& queue, Call call) {
  const auto in_line = [&] {
    const QueueFill fill = queue.fill();
    return fill.waiting_enqueues + fill.waiting_dequeues;
  };
  const std::size_t before = in_line();
  auto result = std::async(std::launch::async, call);
  EXPECT_TRUE(testing::eventually([&] { return in_line() != before; }));
  return result;
}

Enqueued put(Queue<int>& queue, std::vector<int> elements, const QueueWait& wait = {}) {
  return queue.enqueue_many(elements, wait);
}

TEST(QueueLines, ALargeBatchHoldsUpTheDequeuesBehindIt) {
  FifoQueue<int> queue({.capacity = 2});
  auto batch = waiting(queue, [&] { return queue.dequeue_up_to(5); });
  auto single = waiting(queue, [&] { return queue.dequeue(); });
  ASSERT_TRUE(put(queue, {1, 2, 3, 4}));
  EXPECT_EQ(queue.size(), 0);
  EXPECT_EQ(queue.fill().waiting_dequeues, 2);
  ASSERT_TRUE(put(queue, {5, 6}));
  EXPECT_THAT(*batch.get(), ElementsAre(1, 2, 3, 4, 5));
  EXPECT_EQ(*single.get(), 6);
}

TEST(QueueLines, EnqueuesFinishInOrderAndAreNotInterleaved) {
  FifoQueue<int> queue({.capacity = 1});
  auto first = waiting(queue, [&] { return put(queue, {1, 2, 3}); });
  auto second = waiting(queue, [&] { return put(queue, {4, 5}); });
  for (int expected = 1; expected <= 5; ++expected) EXPECT_EQ(*queue.dequeue(), expected);
  EXPECT_TRUE(first.get());
  EXPECT_TRUE(second.get());
}

TEST(QueueLines, ASmallElementWaitsBehindALargeOneUntilThatIsCancelled) {
  FifoQueue<std::string> queue({.max_bytes = 4});
  std::stop_source stop;
  ASSERT_TRUE(queue.enqueue("ab"));
  auto large = waiting(queue, [&] { return queue.enqueue("cdef", {.stop = stop.get_token()}); });
  auto small = waiting(queue, [&] { return queue.enqueue("g"); });
  stop.request_stop();
  EXPECT_EQ(large.get().status, QueueStatus::cancelled);
  EXPECT_TRUE(small.get());
  EXPECT_THAT(*queue.dequeue_many(2), ElementsAre("ab", "g"));
}

TEST(QueueCancel, ACancelledBatchPassesItsElementsOnInOrder) {
  FifoQueue<int> queue({.capacity = 1});
  std::stop_source stop;
  auto batch = waiting(queue, [&] { return queue.dequeue_many(9, {.stop = stop.get_token()}); });
  auto single = waiting(queue, [&] { return queue.dequeue(); });
  ASSERT_TRUE(put(queue, {1, 2, 3}));
  stop.request_stop();
  EXPECT_EQ(batch.get().status, QueueStatus::cancelled);
  EXPECT_EQ(*single.get(), 1);
  EXPECT_THAT(*queue.dequeue_many(2), ElementsAre(2, 3));
}

TEST(QueueCancel, EndsOnlyThatCallAndDoesNotRollItBack) {
  FifoQueue<int> queue({.capacity = 2});
  // NOLINTNEXTLINE(misc-const-correctness): request_stop is const only in libstdc++
  std::stop_source stop;
  const QueueWait stoppable{.timeout = std::chrono::nanoseconds::max(), .stop = stop.get_token()};
  auto head = waiting(queue, [&] { return put(queue, {1, 2, 3}, stoppable); });
  auto kept = waiting(queue, [&] { return queue.enqueue(4); });
  auto tail = waiting(queue, [&] { return queue.enqueue(5, stoppable); });
  stop.request_stop();
  EXPECT_EQ(head.get().count, 2);
  EXPECT_EQ(tail.get().status, QueueStatus::cancelled);
  EXPECT_EQ(queue.dequeue(stoppable).status, QueueStatus::cancelled);
  EXPECT_THAT(*queue.dequeue_many(3), ElementsAre(1, 2, 4));
  EXPECT_TRUE(kept.get());
}

TEST(QueueCancel, ABatchThatTimesOutLosesNothing) {
  FifoQueue<int> queue;
  ASSERT_TRUE(put(queue, {1, 2}));
  EXPECT_EQ(queue.dequeue_up_to(3, {.timeout = std::chrono::milliseconds(1)}).status,
            QueueStatus::timed_out);
  EXPECT_THAT(*queue.dequeue_many(2), ElementsAre(1, 2));
}

TEST(QueueClose, WaitsForEarlierEnqueuesAndRefusesLaterOnes) {
  FifoQueue<int> queue({.capacity = 1});
  auto earlier = waiting(queue, [&] { return put(queue, {1, 2}); });
  auto close = waiting(queue, [&] { return queue.close(); });
  EXPECT_FALSE(queue.is_closed());
  EXPECT_EQ(queue.enqueue(3).status, QueueStatus::closed);
  EXPECT_THAT(*queue.dequeue_up_to(9), ElementsAre(1, 2));
  EXPECT_TRUE(earlier.get());
  EXPECT_EQ(close.get(), QueueStatus::ok);
}

TEST(QueueClose, StandsAfterItsWaitTimedOut) {
  FifoQueue<int> queue({.capacity = 1});
  auto earlier = waiting(queue, [&] { return put(queue, {1, 2}); });
  EXPECT_EQ(queue.close({.timeout = std::chrono::seconds(0)}), QueueStatus::timed_out);
  EXPECT_THAT(*queue.dequeue_up_to(9), ElementsAre(1, 2));
  EXPECT_TRUE(earlier.get());
}

TEST(QueueClose, CancellingEnqueuesKeepsWhatIsStored) {
  FifoQueue<int> queue({.capacity = 1});
  auto pending = waiting(queue, [&] { return put(queue, {1, 2}); });
  auto close = waiting(queue, [&] { return queue.close(); });
  queue.close_and_cancel_enqueues();
  queue.close_and_cancel_enqueues();
  EXPECT_EQ(pending.get().status, QueueStatus::closed);
  EXPECT_EQ(close.get(), QueueStatus::ok);
  EXPECT_THAT(*queue.dequeue_up_to(9), ElementsAre(1));
}

TEST(QueueClose, AnswersEachWaitingDequeueInTurn) {
  FifoQueue<int> queue;
  auto many = waiting(queue, [&] { return queue.dequeue_many(4); });
  auto single = waiting(queue, [&] { return queue.dequeue(); });
  auto up_to = waiting(queue, [&] { return queue.dequeue_up_to(4); });
  auto too_late = waiting(queue, [&] { return queue.dequeue_up_to(4); });
  ASSERT_TRUE(put(queue, {1, 2, 3}));
  queue.close();
  EXPECT_EQ(many.get().status, QueueStatus::closed);
  EXPECT_EQ(*single.get(), 1);
  EXPECT_THAT(*up_to.get(), ElementsAre(2, 3));
  EXPECT_EQ(too_late.get().status, QueueStatus::closed);
}

TEST(QueueClose, AnErrorReachesAWaitingConsumer) {
  FifoQueue<int> queue;
  auto consumer = waiting(queue, [&] { return queue.dequeue(); });
  queue.close_with_error(std::make_exception_ptr(Error("the disk is gone")));
  EXPECT_THAT([&] { (void)consumer.get(); }, ThrowsMessage<Error>("the disk is gone"));
}

TEST(PriorityQueue, AWaitingBatchTakesNothingUntilItIsWhole) {
  PriorityQueue<char> queue;
  auto batch = waiting(queue, [&] { return queue.dequeue_many(2); });
  ASSERT_TRUE(queue.enqueue({.priority = 9, .value = 'b'}));
  EXPECT_EQ(queue.size(), 1);
  ASSERT_TRUE(queue.enqueue({.priority = 1, .value = 'a'}));
  EXPECT_EQ(batch.get()->front().value, 'a');
}

TEST(PriorityQueue, ReportsABatchThatCannotFitInTheByteLimitAndGoesOn) {
  PriorityQueue<std::string> queue({.max_bytes = 4});
  ASSERT_TRUE(queue.enqueue({.value = "abc"}));
  auto producer = waiting(queue, [&] { return queue.enqueue({.value = "def"}); });
  EXPECT_THAT([&] { (void)queue.dequeue_many(2); },
              ThrowsMessage<ConfigError>(HasSubstr("max_bytes (4)")));
  EXPECT_EQ(queue.dequeue()->value, "abc");
  EXPECT_TRUE(producer.get());
}

constexpr int sides = 4;
constexpr int each = 2000;

/// Often too short, so that calls give up at every point of their work.
QueueWait impatient(Random& random) {
  if (random.chance(0.5)) return {};
  return {.timeout = std::chrono::microseconds(random.below(50))};
}

void produce(Queue<int>& queue, int producer) {
  Random random{1, static_cast<std::uint64_t>(producer)};
  std::vector<int> all(each);
  std::iota(all.begin(), all.end(), producer * each);
  for (std::span rest(all); !rest.empty();) {
    const std::size_t count = std::min<std::size_t>(rest.size(), 1 + random.below(12));
    rest = rest.subspan(queue.enqueue_many(rest.first(count), impatient(random)).count);
  }
}

std::vector<int> consume(Queue<int>& queue, int consumer) {
  Random random{2, static_cast<std::uint64_t>(consumer)};
  std::vector<int> got;
  while (true) {
    if (const auto one = queue.dequeue(impatient(random))) got.push_back(*one);
    const auto batch = queue.dequeue_up_to(1 + random.below(12), impatient(random));
    if (batch.status == QueueStatus::closed) return got;
    if (batch) got.insert(got.end(), batch->begin(), batch->end());
  }
}

/// What each consumer got, having checked that together they got every element once.
std::vector<std::vector<int>> exchange(Queue<int>& queue) {
  std::vector<std::jthread> threads;
  std::vector<std::vector<int>> got(sides);
  ProducerToken token = queue.producer();
  for (int i = 0; i < sides; ++i) {
    threads.emplace_back([&queue, i, token] { produce(queue, i); });
    threads.emplace_back([&queue, &got, i] { got[i] = consume(queue, i); });
  }
  token.reset();
  threads.clear();

  std::vector<int> times(std::size_t{sides} * each);
  for (const auto& elements : got) {
    for (const int element : elements) ++times.at(element);
  }
  EXPECT_THAT(times, ::testing::Each(1));
  return got;
}

TEST(QueueUnderLoad, AFifoDeliversEachElementOnceAndInItsProducersOrder) {
  FifoQueue<int> queue({.capacity = 5});
  for (const auto& elements : exchange(queue)) {
    std::vector<int> latest(sides, -1);
    for (const int element : elements) {
      ASSERT_LT(std::exchange(latest[element / each], element), element);
    }
  }
}

TEST(QueueUnderLoad, AShuffleQueueDeliversEachElementOnceAndEndsEmpty) {
  RandomShuffleQueue<int> queue({.min_after_dequeue = 6, .seed = 3, .max_bytes = 7 * sizeof(int)});
  exchange(queue);
  EXPECT_EQ(queue.fill().bytes, 0);
}

}  // namespace
}  // namespace stoker
