// The work that the graph does outside its lock: saving, starting threads, and indexing.

#include <atomic>
#include <stdexcept>
#include <thread>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/runtime/numbers.h"

namespace stoker::testing {
namespace {

Flow<Number> shuffled_numbers() {
  return number_files({.sizes = {3000, 2000, 4000}, .records_per_read = 50})
      .shuffle({.min_after_dequeue = 500});
}

TEST(Saving, AnotherThreadMaySaveWhileTheConsumerGoesOn) {
  const Numbers whole = collect(shuffled_numbers());
  Stream<Number> stream = shuffled_numbers().start();
  std::vector<std::string> states;
  std::jthread saver([&] {
    while (states.size() < 12) states.push_back(stream.save());
  });
  EXPECT_EQ(drain(stream), whole);
  saver.join();
  for (const std::string& state : states) {
    const Numbers rest = collect(shuffled_numbers(), {.state = state});
    EXPECT_EQ(rest, Numbers(whole.end() - std::ssize(rest), whole.end()));
  }
}

TEST(Executors, OneThatThrowsEndsTheRunWithItsError) {
  const Executor full{2, [](const std::function<void()>&) { throw std::length_error("no room"); }};
  EXPECT_EQ(
      message_of<std::length_error>([&] { collect(from_values(up_to(9)), {.executor = full}); }),
      "no room");
}

/// Each step of its index finds one record.
class SlowlyIndexed final : public IndexedSource<Number> {
 public:
  std::string fingerprint() const override { return "indexed"; }
  std::size_t index_steps() const override { return 40; }
  void build_index(std::size_t /*step*/, const std::stop_token& /*stop*/) override {
    if (++at_once > 1) overlapped = true;
    std::this_thread::yield();
    ++found;
    --at_once;
  }
  std::uint64_t size() const override { return found; }
  Number get(std::uint64_t index, const std::stop_token& /*stop*/) const override { return index; }

  std::atomic<std::size_t> found = 0;
  std::atomic<int> at_once = 0;
  std::atomic<bool> overlapped = false;
};

TEST(Indexing, EveryStepRunsOnceAndWithinTheReaders) {
  EXPECT_EQ(collect(from_index(std::make_shared<SlowlyIndexed>()), {.threads = 8}), up_to(40));
  const auto source = std::make_shared<SlowlyIndexed>();
  EXPECT_EQ(collect(from_index(source, {.num_readers = 1}), {.threads = 8}), up_to(40));
  EXPECT_FALSE(source->overlapped);
}

}  // namespace
}  // namespace stoker::testing
