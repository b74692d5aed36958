// How workers keep in step. tests/commands has the same on MPI.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "stoker/trainer/loop/clones.h"
#include "tests/support/files.h"
#include "tests/trainer/chain_task.h"
#include "tests/trainer/flows.h"
#include "tests/trainer/late_device.h"
#include "tests/trainer/local_workers.h"
#include "tests/trainer/pull_task.h"

namespace stoker::testing {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

TrainerOptions as_one_of(const Workers& workers) {
  TrainerOptions options = plain_descent(2, /*rate=*/1);
  options.workers = workers;
  return options;
}

// The workers have 3, 2 and 1 batches, and would each start from weights of their own.
TEST(Workers, StartAlikeCountByTheirRowsAndGoOnUntilAllTheDataHasEnded) {
  const std::vector<std::vector<Batch>> data = {{rows_of({1, 2, 3}), rows_of({}), rows_of({7})},
                                                {rows_of({10}), rows_of({5, 6, 7})},
                                                {rows_of({})}};
  LocalWorkers(3).run([&](const Workers& workers) {
    Trainer trainer(PullTask({static_cast<float>(workers.task())}), flow_of(data[workers.task()]),
                    {}, as_one_of(workers));
    std::vector<double> seen;
    while (const auto result = trainer.step()) {
      seen.insert(seen.end(),
                  {static_cast<double>(result->rows), result->loss, weight(trainer, "w")[0]});
    }
    EXPECT_THAT(seen, ::testing::Pointwise(
                          ::testing::DoubleNear(1e-6),
                          std::vector<double>{4, 114 / 8.0, 4, 3, 14 / 6.0, 6, 1, 0.5, 7}));
  });
}

TEST(Workers, WeightDecayCountsOnce) {
  LocalWorkers(2).run([](const Workers& workers) {
    TrainerOptions options = as_one_of(workers);
    options.optimizer.weight_decay = 0.5;
    Trainer trainer(PullTask({2}), flow_of({rows_of({2})}), {}, options);
    EXPECT_DOUBLE_EQ(trainer.step()->weight_decay, 0.5 * (4 + 1) / 2);
    EXPECT_THAT(weight(trainer, "w"), ElementsAre(1));
  });
}

TEST(Workers, AllStopAtOneStepWhenOneIsAskedAndResumeFromTheirOwnPositions) {
  const TempDir dir;
  const std::vector<std::vector<Batch>> data = {{rows_of({1}), rows_of({2}), rows_of({3})},
                                                {rows_of({5}), rows_of({6})}};
  LocalWorkers(2).run([&](const Workers& workers) {
    TrainerOptions options = as_one_of(workers);
    options.train_dir = workers.is_chief() ? dir.path() : "/a/folder/that/only/the/chief/has";
    const auto start = [&] {
      return Trainer(PullTask({0}), flow_of(data[workers.task()], endless), {}, options);
    };
    {
      Trainer trainer = start();
      while (trainer.step()) {
        if (!workers.is_chief() && trainer.steps_done() == 2) trainer.stop();
      }
      EXPECT_TRUE(trainer.stopped());
    }
    Trainer trainer = start();
    EXPECT_EQ(trainer.step()->step, 3);
    EXPECT_THAT(weight(trainer, "w"), ElementsAre((3 + 5) / 2));
  });
}

TEST(Workers, AllLearnOfALossThatIsNotFiniteOnOne) {
  LocalWorkers(2).run([](const Workers& workers) {
    Trainer trainer(PullTask({0}), flow_of({rows_of({workers.is_chief() ? 1 : NAN})}), {},
                    as_one_of(workers));
    EXPECT_THAT([&] { trainer.step(); }, ThrowsMessage<Error>(HasSubstr("not finite at step 1")));
  });
}

TEST(Workers, AllGetTheEvaluationOfAllTheRows) {
  const Arrays weights =
      Trainer(PullTask({1}), flow_of({rows_of({0})}), {}, plain_descent(1)).snapshot().weights;
  const std::vector<Batch> data = {rows_of({1, 2, 3, 4}), rows_of({}), rows_of({11})};
  LocalWorkers(3).run([&](const Workers& workers) {
    const Evaluation result =
        evaluate(PullTask({0}), weights, flow_of({data[workers.task()]}), {}, {.workers = workers});
    EXPECT_EQ(result.examples, 5);
    EXPECT_DOUBLE_EQ(result.loss, (0 + 1 + 4 + 9 + 100) / 10.0);
  });
}

// The devices copy late, so the sums are right only if each bucket's copy is waited for.
TEST(Workers, SumTheLaterLayersWhileTheLastBackwardPassGoesOn) {
  LocalWorkers all(2);
  int sums = 0;
  std::vector<int> sums_at_first_layer;
  all.on_start = [&](const detail::Collective& started) {
    if (started.kind == detail::Collective::Kind::sum_floats) ++sums;
  };
  all.run([&](const Workers& workers) {
    const TrainerOptions descent = plain_descent(1);
    const auto clones = detail::make_clones(ChainTask([&] {
                                              if (workers.is_chief())
                                                sums_at_first_layer.push_back(sums);
                                            }),
                                            {.devices = {std::make_shared<LateDevice>()},
                                             .training = {{.optimizer = descent.optimizer,
                                                           .schedule = descent.schedule,
                                                           .batch_splits = 2,
                                                           .bucket_floats = 64}},
                                             .workers = workers});
    flow_of({workers.is_chief() ? rows_of({1, 2}) : rows_of({4, 5})})
        .replicate(clones)
        .start()
        .next();
    for (const auto& [name, array] : clones->snapshot().weights)
      EXPECT_THAT(floats_of(array), Each(1 - 0.5 * 3)) << name;
  });
  EXPECT_THAT(sums_at_first_layer, ElementsAre(0, 2));
  EXPECT_EQ(sums, 3);
}

}  // namespace
}  // namespace stoker::testing
