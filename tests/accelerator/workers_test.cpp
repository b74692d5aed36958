// Workers on simulated devices, through the host's memory and on a simulated NCCL.

#include <gmock/gmock.h>

#include "tests/accelerator/simulated.h"
#include "tests/support/files.h"
#include "tests/trainer/local_workers.h"
#include "tests/trainer/pull_task.h"

namespace stoker::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

class GpuWorkers : public OnSimulator {
 protected:
  GpuWorkers() { all.nccl = simulator::nccl(); }

  // The chief has two devices, and the other worker one with two clones.
  static TrainerOptions as_one_of(const Workers& workers) {
    TrainerOptions options =
        descent_on(workers.is_chief() ? on_gpus({0, 1}) : on_gpus({2, 2}), 0.5);
    options.workers = workers;
    return options;
  }

  // The rows' mean is 4, so w goes from 0 to 2, 3 and 3.5.
  static Flow<Batch> three_steps(const Workers& workers) {
    return flow_of({workers.is_chief() ? rows_of({1, 3}) : rows_of({5, 7})}, 3);
  }

  void expect_failure(const simulator::Faults& faults, const std::string& words) {
    const TempDir dir;
    all.run([&](const Workers& workers) {
      TrainerOptions options = as_one_of(workers);
      options.train_dir = dir.path();
      options.summary_interval = std::chrono::seconds(0);
      Trainer trainer(PullTask({0}), three_steps(workers), {}, options);
      simulator::set_faults(faults);
      EXPECT_THAT([&] { finish(std::move(trainer)); }, ThrowsMessage<Error>(HasSubstr(words)));
    });
    EXPECT_FALSE(newest_checkpoint(dir.path()));
  }

  LocalWorkers all{2};
};

TEST_F(GpuWorkers, SumOnNcclOrThroughTheHostToTheSameWeights) {
  for (const char* exchange : {"NCCL", "MPI"}) {
    all.run([&](const Workers& workers) {
      Trainer trainer(PullTask({0}), three_steps(workers), {}, as_one_of(workers));
      EXPECT_EQ(trainer.exchange(), exchange);
      std::vector<double> losses;
      while (const auto step = trainer.step()) losses.push_back(step->loss);
      EXPECT_THAT(losses, ElementsAre(10.5, 4.5, 3));
      EXPECT_THAT(weight(trainer, "w"), ElementsAre(3.5));
    });
    EXPECT_EQ(simulator::take_counts().nccl_sums > 0, all.nccl.has_value());
    all.nccl.reset();
  }
}

TEST_F(GpuWorkers, FinishTheirLastSumsBeforeTheyLeaveAtTheEndOrAfterAnyStep) {
  for (const int calls : {4, 2}) {
    std::promise<void> other_has_left;
    all.run([&](const Workers& workers) {
      {
        Trainer trainer(PullTask({0}), three_steps(workers), {}, as_one_of(workers));
        for (int call = 0; call < calls; ++call) trainer.step();
        if (workers.is_chief()) {
          other_has_left.get_future().wait();
          EXPECT_THAT(weight(trainer, "w"), ElementsAre(calls == 2 ? 3 : 3.5));
        }
      }
      if (!workers.is_chief()) other_has_left.set_value();
    });
    EXPECT_EQ(simulator::take_counts().nccl_sums_cut_off, 0);
  }
}

TEST_F(GpuWorkers, AllEndWithNcclsOwnErrorWhenItsLinkFails) {
  expect_failure({.link_is_down = true, .link_reports_it = true}, "NCCL failed: remote process");
}

TEST_F(GpuWorkers, AllEndAtTheTimeOutWhenItsLinkFailsSilently) {
  all.timeout = std::chrono::milliseconds(200);
  expect_failure({.link_is_down = true}, "has not ended in 0.2 s");
}

}  // namespace
}  // namespace stoker::testing
