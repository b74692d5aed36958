// The guarantees, over random graphs and random speed settings.

#include <algorithm>
#include <array>
#include <string>
#include <utility>
#include <vector>

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "tests/runtime/designs.h"

namespace stoker::testing {
namespace {

std::uint64_t any_key() {
  return *rc::gen::noShrink(rc::gen::resize(rc::kNominalSize, rc::gen::arbitrary<std::uint64_t>()));
}

// Each flow and each run that it makes has other speed settings.
struct Case {
  explicit Case(Design drawn) : design(std::move(drawn)) {}

  Flow<Number> flow(bool draws = true) { return build(design, speed, draws); }
  RunOptions run(std::string state = "") { return any_run(design, seed, speed, std::move(state)); }

  Design design;
  std::uint64_t seed = any_key();
  Random speed{any_key()};
};

Numbers sorted(Numbers numbers) {
  std::ranges::sort(numbers);
  return numbers;
}

RC_GTEST_PROP(Guarantees, WithNoShuffleTheOrderIsThatOfTheModel, ()) {
  Case test(any_graph(any_key(), Verb::flat_map));
  const Numbers all = collect(test.flow(/*draws=*/false), test.run());
  RC_ASSERT(all == expected_numbers(test.design, test.seed));
}

RC_GTEST_PROP(Guarantees, EachEpochOfAShuffledChainHoldsEachRecordOnce, ()) {
  Case test(any_chain(any_key(), Verb::bucket));
  const Numbers all = collect(test.flow(/*draws=*/false), test.run());
  const std::uint64_t epochs = std::exchange(test.design.epochs, 1);
  const Numbers expected = sorted(expected_numbers(test.design, test.seed));
  RC_ASSERT(all.size() == expected.size() * epochs);
  for (auto begin = all.begin(); begin != all.end(); begin += std::ssize(expected))
    RC_ASSERT(sorted({begin, begin + std::ssize(expected)}) == expected);
}

RC_GTEST_PROP(Guarantees, AShuffledGraphLosesAndRepeatsNothing, ()) {
  Case test(any_graph(any_key(), Verb::bucket));
  const Numbers all = collect(test.flow(/*draws=*/false), test.run());
  RC_ASSERT(sorted(all) == sorted(expected_numbers(test.design, test.seed)));
}

RC_GTEST_PROP(Guarantees, SpeedSettingsNeverChangeTheSequence, ()) {
  Case test(any_graph(any_key()));
  RunOptions one_thread = test.run();
  one_thread.threads = 1;
  const Numbers first = collect(test.flow(), one_thread);
  RC_ASSERT(collect(test.flow(), test.run()) == first);
}

RC_GTEST_PROP(Guarantees, StoppingAndRestoringAgainAndAgainChangesNothing, ()) {
  Case test(any_graph(any_key()));
  Stream<Number> unbroken = test.flow().start(test.run());
  const Numbers expected = drain(unbroken);

  Numbers all;
  std::string state;
  for (int stop = 0; stop < 6; ++stop) {
    Stream<Number> stream = test.flow().start(test.run(state));
    Numbers some =
        drain(stream, test.speed.below(test.speed.chance(0.5) ? 4 : expected.size() / 2 + 2));
    const std::size_t unread =
        test.speed.chance(0.3) ? test.speed.below(std::min<std::size_t>(some.size(), 16) + 1) : 0;
    state = stream.save(unread);
    all.insert(all.end(), some.begin(), some.end() - static_cast<std::ptrdiff_t>(unread));
  }
  Stream<Number> last = test.flow().start(test.run(state));
  for (const Number number : last) all.push_back(number);
  RC_ASSERT(all == expected);
  RC_ASSERT(last.statistics().skipped == unbroken.statistics().skipped);
}

RC_GTEST_PROP(Guarantees, AFanOutResumesEachConsumerWhereItWas, ()) {
  Case test(any_graph(any_key()));
  const Numbers expected = collect(test.flow(), test.run());

  constexpr std::size_t consumers = 3;
  std::array<Numbers, consumers> taken;
  std::string state;
  for (int stop = 0; stop < 4; ++stop) {
    auto streams = test.flow().fan_out({consumers, expected.size() + 1}, test.run(state));
    for (std::size_t i = 0; i < consumers; ++i) {
      const Numbers some =
          drain(streams[i], stop == 3 ? SIZE_MAX : test.speed.below(expected.size() / 6 + 2));
      taken.at(i).insert(taken.at(i).end(), some.begin(), some.end());
    }
    state = streams[1].save();
  }
  std::array<Numbers, consumers> dealt;
  for (std::size_t i = 0; i < expected.size(); ++i) dealt.at(i % consumers).push_back(expected[i]);
  RC_ASSERT(taken == dealt);
}

RC_GTEST_PROP(Guarantees, WorkersShareOneSequenceAndResumeInAnyNumber, ()) {
  Case test(any_graph(any_key()));
  const Numbers expected = collect(test.flow(), test.run());

  Numbers all;
  std::string state;
  for (const std::size_t most_steps : {test.speed.below(5), test.speed.below(5), SIZE_MAX}) {
    ShareOptions share{1 + test.speed.below(5), 1 + test.speed.below(2), 1 + test.speed.below(3)};
    share.avoid_empty = test.speed.chance(0.5);
    const std::string from = state;
    std::vector<std::vector<Numbers>> steps;  // By worker.
    for (; share.task < share.worker_replicas; ++share.task) {
      auto stream =
          test.flow().share(share).batch(share.batch_size * share.num_clones).start(test.run(from));
      steps.push_back(drain(stream, most_steps));
      RC_ASSERT(steps.back().size() == steps.front().size());
      if (share.task == 0 || test.speed.chance(0.5)) state = stream.save();
    }
    for (std::size_t step = 0; step < steps.front().size(); ++step) {
      for (const auto& worker : steps)
        all.insert(all.end(), worker[step].begin(), worker[step].end());
    }
  }
  RC_ASSERT(all == expected);
}

}  // namespace
}  // namespace stoker::testing
