// A run whose input fails or stalls keeps the steps that it has taken.

#include <thread>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "stoker/runtime/live_queue.h"
#include "tests/support/files.h"
#include "tests/trainer/flows.h"
#include "tests/trainer/local_workers.h"
#include "tests/trainer/pull_task.h"

namespace stoker::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

class InputFailure : public ::testing::Test {
 protected:
  // At the rate 1, w is the mean of the last step's rows.
  TrainerOptions saving(const Workers& workers = {}) const {
    TrainerOptions options = plain_descent(1, /*rate=*/1);
    options.train_dir = dir_.path();
    options.workers = workers;
    return options;
  }

  // The rows 1 to 4, each times `factor`. The third is bad unless the data is mended.
  static Flow<Batch> four_rows(bool mended, float factor = 1) {
    return flow_of({rows_of({factor}), rows_of({2 * factor}), rows_of({3 * factor}),
                    rows_of({4 * factor})})
        .map([=](Batch batch) {
          if (!mended && batch["x"].as<float>()[0] == 3 * factor)
            throw DataError("the third is bad");
          return batch;
        });
  }

  void expect_saved(std::uint64_t step, float w) const {
    const Checkpoint saved = read_checkpoint(dir_.path());
    EXPECT_EQ(saved.step, step);
    EXPECT_THAT(floats_of(saved.weights.at("w")), ElementsAre(w));
  }

 private:
  TempDir dir_;
};

TEST_F(InputFailure, SavesTheStepsBeforeABadRecordAndGoesOnWithItOnceItIsMended) {
  EXPECT_THAT([&] { finish({PullTask({0}), four_rows(false), {}, saving()}); },
              ThrowsMessage<DataError>(HasSubstr("the third is bad")));
  expect_saved(2, 2);
  Trainer trainer(PullTask({0}), four_rows(true), {}, saving());
  EXPECT_EQ(trainer.step()->metrics.at("x"), 3);
}

TEST_F(InputFailure, OnOneWorkerSavesForAllAndLosesNoBatchOfAnother) {
  const auto start = [&](const Workers& workers, bool mended) {
    return Trainer(PullTask({0}), workers.is_chief() ? four_rows(true) : four_rows(mended, 3), {},
                   saving(workers));
  };
  LocalWorkers(2).run([&](const Workers& workers) {
    EXPECT_THAT([&] { finish(start(workers, false)); },
                ThrowsMessage<Error>(HasSubstr("the third is bad")));
  });
  expect_saved(2, (2 + 6) / 2.0);
  LocalWorkers(2).run([&](const Workers& workers) {
    EXPECT_EQ(start(workers, true).step()->metrics.at("x"), (3 + 9) / 2);
  });
}

TEST_F(InputFailure, InOneWorkersValidationSavesTheStepThatWasBeingScored) {
  LocalWorkers(2).run([&](const Workers& workers) {
    TrainerOptions options = saving(workers);
    options.validation = {.score =
                              [&](const Arrays& weights, const EvaluationOptions& evaluation) {
                                return evaluate(PullTask({0}), weights,
                                                four_rows(workers.is_chief()), {}, evaluation);
                              },
                          .every_n_steps = 2};
    EXPECT_THAT([&] { finish({PullTask({0}), four_rows(true), {}, options}); },
                ThrowsMessage<Error>(HasSubstr("the third is bad")));
  });
  expect_saved(2, 2);
}

// The stop comes once the step waits for its batch. The chief's batch is there, and is not used up.
TEST_F(InputFailure, AStopWhileAWorkersInputIsStalledSavesForAll) {
  LocalWorkers(2).run([&](const Workers& workers) {
    LiveQueue<Batch> stalled;
    Trainer trainer(PullTask({0}), workers.is_chief() ? four_rows(true) : stalled.flow(), {},
                    saving(workers));
    stalled.push(rows_of({5}));
    ASSERT_TRUE(trainer.step());
    const std::jthread stopper([&](const std::stop_token& over) {
      const auto waited = [&] { return trainer.statistics().stages.back().input_wait_seconds; };
      for (const double before = waited(); !over.stop_requested() && waited() < before + 0.1;) {
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
      }
      if (!workers.is_chief()) trainer.stop();
    });
    EXPECT_FALSE(trainer.step());
    EXPECT_TRUE(trainer.stopped());
  });
  expect_saved(1, (1 + 5) / 2.0);
  EXPECT_EQ(Trainer(PullTask({0}), four_rows(true), {}, saving()).step()->metrics.at("x"), 2);
}

}  // namespace
}  // namespace stoker::testing
