// The clones' arithmetic and their use of devices, on a task whose answers can be worked out by
// hand.

#include "stoker/trainer/loop/clones.h"

#include <limits>
#include <mutex>
#include <set>
#include <thread>

#include <ATen/Parallel.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "stoker/pipeline/verdict.h"
#include "stoker/runtime/live_queue.h"
#include "stoker/trainer/devices/feed.h"
#include "stoker/trainer/evaluation.h"
#include "stoker/trainer/trainer.h"
#include "tests/support/files.h"
#include "tests/trainer/arrays.h"
#include "tests/trainer/flows.h"
#include "tests/trainer/images.h"
#include "tests/trainer/late_device.h"
#include "tests/trainer/pull_task.h"
#include "tests/trainer/slow_device.h"

namespace stoker::testing {
namespace {

using ::testing::DoubleNear;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::SizeIs;
using ::testing::ThrowsMessage;

constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();

TEST(Clones, UnevenAndEmptyPartsCountByTheirRows) {
  Trainer trainer(PullTask({0}), flow_of({rows_of({1, 2, 3, 10}), rows_of({6, 10})}), {},
                  plain_descent(3));
  const StepResult uneven = *trainer.step();
  EXPECT_EQ(uneven.rows, 4);
  EXPECT_DOUBLE_EQ(uneven.loss, (1 + 4 + 9 + 100) / 8.0);
  EXPECT_DOUBLE_EQ(uneven.metrics.at("x"), 4);
  EXPECT_THAT(weight(trainer, "w"), ElementsAre(2));

  EXPECT_DOUBLE_EQ(trainer.step()->loss, (16 + 64) / 4.0);
  EXPECT_THAT(weight(trainer, "w"), ElementsAre(5));
  EXPECT_FALSE(trainer.step());
}

TEST(Clones, WeightDecayCountsOnceAndSparesBiases) {
  TrainerOptions options = plain_descent(2);
  options.optimizer.weight_decay = 0.5;
  Trainer trainer(PullTask({2}), flow_of({rows_of({2, 2})}), {}, options);
  const StepResult step = *trainer.step();
  EXPECT_EQ(step.loss, 0);
  EXPECT_DOUBLE_EQ(step.weight_decay, 0.5 * (4 + 1) / 2);
  EXPECT_THAT(weight(trainer, "w"), ElementsAre(1.5));
  EXPECT_THAT(weight(trainer, "spare"), ElementsAre(0.75));
  EXPECT_THAT(weight(trainer, "bias"), ElementsAre(1));
}

TEST(Clones, OnlyCloneZerosStateIsKept) {
  Trainer trainer(PullTask({0}), flow_of({rows_of({7, 8, 9})}), {}, plain_descent(3));
  trainer.step();
  EXPECT_THAT(weight(trainer, "first"), ElementsAre(7));
}

TEST(Clones, KeepOneThreadEachWithItsShareOfLibtorchsAndDrawTheirOwnNumbers) {
  std::mutex mutex;
  std::set<std::thread::id> threads;
  std::vector<int> team_sizes;
  std::set<float> draws;
  const PullTask task({0}, [&](const at::Tensor& x, const Pass& pass) {
    const std::scoped_lock lock(mutex);
    threads.insert(std::this_thread::get_id());
    team_sizes.push_back(at::get_num_threads());
    draws.insert(x.new_empty({}).uniform_(0, 1, pass.random).item<float>());
  });
  const int own_team_size = at::get_num_threads();
  for (const std::uint64_t seed : {1, 2, 1}) {
    threads.clear();
    TrainerOptions options = plain_descent(2);
    options.placement.threads_per_clone = 3;
    options.seed = seed;
    Trainer trainer(task, flow_of({rows_of({1, 2})}, 5), {}, options);
    while (trainer.step()) {
    }
    EXPECT_THAT(threads, SizeIs(2));
    EXPECT_FALSE(threads.contains(std::this_thread::get_id()));
  }
  EXPECT_THAT(team_sizes, Each(3));
  EXPECT_THAT(draws, SizeIs(2 * 2 * 5));  // Seeds, clones and steps.
  EXPECT_EQ(at::get_num_threads(), own_team_size);
}

TEST(Clones, AClonesOwnExceptionReachesTheCallerAndEndsTheRun) {
  const PullTask task({0}, [](const at::Tensor& x, const Pass&) {
    if (x.item<float>() == 4) throw std::domain_error("four");
  });
  Trainer trainer(task, flow_of({rows_of({1, 2}), rows_of({3, 4})}, endless), {}, plain_descent(2));
  EXPECT_TRUE(trainer.step());
  EXPECT_THROW(trainer.step(), std::domain_error);
  EXPECT_THROW(trainer.step(), std::domain_error);
  EXPECT_THROW(trainer.snapshot(), Error);
}

TEST(Clones, AnErrorOfLibtorchNamesTheCloneAndTheStep) {
  Trainer trainer(PullTask({0, 0}), flow_of({rows_of({1, 2, 3}, 3)}), {}, plain_descent(1));
  EXPECT_THAT([&] { trainer.step(); },
              ThrowsMessage<Error>(HasSubstr("clone 0 failed at step 1: The size of tensor")));
}

TEST(Clones, RunningOutOfMemorySuggestsASmallerBatchWhoeverThrowsIt) {
  const std::vector<PullTask::Watcher> failures = {
      [](const at::Tensor&, const Pass&) {
        C10_THROW_ERROR(OutOfMemoryError, "CUDA out of memory.");
      },
      [](const at::Tensor&, const Pass&) {
        throw std::runtime_error("Traceback:\nCUBLAS_STATUS_ALLOC_FAILED");
      },
      [](const at::Tensor& x, const Pass&) { x.new_empty({std::int64_t{1} << 50}); }};
  for (const PullTask::Watcher& failure : failures) {
    Trainer trainer(PullTask({0}, failure), flow_of({rows_of({1})}), {}, plain_descent(1));
    EXPECT_THAT([&] { trainer.step(); },
                ThrowsMessage<Error>(
                    HasSubstr("Lower --batch_size, and raise --gradient_accumulation_steps")));
  }
}

TEST(Clones, ALossThatIsNotFiniteNamesItsStepAndSavesNothing) {
  const TempDir dir;
  TrainerOptions options = plain_descent(2);
  options.train_dir = dir.path();
  options.save_interval = std::chrono::nanoseconds(1);
  Trainer trainer(PullTask({0}), flow_of({rows_of({1, 3}), rows_of({1, not_a_number})}), {},
                  options);
  trainer.step();
  EXPECT_THAT([&] { trainer.step(); }, ThrowsMessage<Error>(HasSubstr("not finite at step 2")));
  EXPECT_THAT(floats_of(read_checkpoint(dir.path()).weights.at("w")), ElementsAre(1));
}

TEST(Clones, ALiveSourcesRunIsSavedAndResumedWithoutAPosition) {
  const TempDir dir;
  TrainerOptions options = plain_descent(1);
  options.train_dir = dir.path();
  for (const float expected : {4.0F, 6.0F}) {
    LiveQueue<Batch> queue;
    Trainer trainer(PullTask({0}), queue.flow(), {}, options);
    queue.push(rows_of({8}));
    queue.close();
    while (trainer.step()) {
    }
    EXPECT_THAT(floats_of(read_checkpoint(dir.path()).weights.at("w")), ElementsAre(expected));
  }
}

TEST(Clones, EvaluationCountsEveryRowOnce) {
  const Arrays weights =
      Trainer(PullTask({1}), flow_of({rows_of({0})}), {}, plain_descent(1)).snapshot().weights;
  const Evaluation result =
      evaluate(PullTask({0}), weights, flow_of({rows_of({1, 2, 3, 4}), rows_of({11})}), {},
               {.placement = {.num_clones = 3}});
  EXPECT_EQ(result.examples, 5);
  EXPECT_THAT(result.loss, DoubleNear((0 + 1 + 4 + 9 + 100) / 10.0, 1e-12));
  EXPECT_THAT(result.metrics.at("x"), DoubleNear(21 / 5.0, 1e-12));
}

// The checkpoint is of this very run after its first step, by momentum 0.5 at the rate 0.5: the
// velocity is -2 and w is 1. The next gradient is 1 - 6, so the velocity becomes -6 and w 4.
TEST(Clones, GoOnFromACheckpointOfVersionOne) {
  const TempDir dir;
  std::filesystem::copy(test_data("checkpoint-v1"), dir.path());
  TrainerOptions options = plain_descent(2);
  options.optimizer = {.name = "momentum", .momentum = 0.5, .weight_decay = 0};
  options.train_dir = dir.path();
  Trainer trainer(PullTask({0}), flow_of({rows_of({1, 3}), rows_of({5, 7})}), {}, options);
  EXPECT_EQ(trainer.steps_done(), 1);
  EXPECT_EQ(trainer.step()->step, 2);
  EXPECT_THAT(weight(trainer, "w"), ElementsAre(4));
  EXPECT_FALSE(trainer.step());
}

// Notes how many of the device's copies were unfinished each time that a buffer came back.
class WatchfulAllocator final : public Allocator {
 public:
  explicit WatchfulAllocator(const LateDevice& device) : device_(&device) {}

  void* allocate(std::size_t size) override { return operator new(size, alignment); }
  void deallocate(void* memory, std::size_t /*size*/) noexcept override {
    unfinished_at_release.push_back(device_->unfinished);
    operator delete(memory, alignment);
  }

  std::vector<int> unfinished_at_release;

 private:
  static constexpr std::align_val_t alignment{64};
  const LateDevice* device_;
};

TEST(Feed, HoldsEachBufferUntilItsCopyIsOver) {
  LateDevice device;
  const auto allocator = std::make_shared<WatchfulAllocator>(device);
  const auto pooled = [&](float value) {
    BufferPool pool({.allocator = allocator});  // Once it is gone, it keeps no buffer for reuse.
    const Array array(DType::float32, {1}, pool.acquire(sizeof(float)));
    array.as<float>()[0] = value;
    return Batch({{"x", array}});
  };
  {
    detail::Feed feed(device);
    EXPECT_EQ(feed.take(pooled(1)).at("x").item<float>(), 1);
    feed.stage(pooled(2));
    EXPECT_THAT(allocator->unfinished_at_release, IsEmpty());
    feed.release();
    EXPECT_THAT(allocator->unfinished_at_release, ElementsAre(1));  // The staged one.
  }
  EXPECT_THAT(allocator->unfinished_at_release, ElementsAre(1, 0));
}

std::shared_ptr<detail::Clones> clones_on(std::vector<std::shared_ptr<detail::Device>> devices,
                                          const Task& task) {
  const TrainerOptions descent = plain_descent(devices.size());
  return detail::make_clones(
      task, {.devices = std::move(devices), .training = {{descent.optimizer, descent.schedule}}});
}

TEST(Feed, TheNextCopyStartsBeforeTheStepOrAsSoonAsItsBatchIsThere) {
  const auto device = std::make_shared<LateDevice>();
  std::vector<int> uploads_at_forward;
  const auto clones = clones_on({device}, PullTask({0}, [&](const at::Tensor&, const Pass&) {
                                  uploads_at_forward.push_back(device->uploads);
                                }));
  const auto step = [&](const Batch& current, const Batch* shown_first, const Batch* shown_later) {
    clones->work(0, 0, current, shown_first, {});
    clones->work(0, 1, current, shown_later, {});
    return clones->report().metrics.at("x");
  };
  const std::vector<Batch> batches = {rows_of({1}), rows_of({2}), rows_of({3})};
  std::jthread([&] {  // A clone changes its thread's settings.
    EXPECT_EQ(step(batches[0], &batches[1], &batches[1]), 1);
    EXPECT_EQ(step(batches[1], nullptr, &batches[2]), 2);
    EXPECT_EQ(device->uploads, 3);
    EXPECT_EQ(step(batches[2], nullptr, nullptr), 3);
  })
      .join();
  EXPECT_THAT(uploads_at_forward, ElementsAre(2, 2, 3));
  EXPECT_EQ(device->unfinished, 0);
}

TEST(Feed, UploadsBytesAsBytes) {
  SlowDevice device({});
  detail::Feed feed(device);
  const Batch bytes({{"x", array_of({2, 3}, std::vector<std::uint8_t>(6))}});
  EXPECT_EQ(feed.take(bytes).at("x").scalar_type(), at::kByte);
  EXPECT_EQ(device.uploaded_bytes, 6);
}

using std::chrono::milliseconds;

// How long each part of a step sleeps.
struct Sleeps {
  milliseconds input{0};
  milliseconds copy{0};
  milliseconds model{0};
};

struct TimedSteps {
  Statistics statistics;
  StepTimes times;
};

TimedSteps take_four_steps(Sleeps sleeps) {
  const auto clones = clones_on({std::make_shared<SlowDevice>(sleeps.copy)},
                                PullTask({0}, [=](const at::Tensor&, const Pass&) {
                                  std::this_thread::sleep_for(sleeps.model);
                                }));
  const auto slowly = [=](Batch batch) {
    std::this_thread::sleep_for(sleeps.input);
    return batch;
  };
  auto steps = flow_of({rows_of({1})}, 4)
                   .map(slowly, {.concurrency = 1, .execution = Execution::blocking})
                   .replicate(clones)
                   .start();
  while (steps.next()) {
  }
  const Statistics statistics = steps.statistics();
  const StepTimes times = clones->times(statistics);
  EXPECT_LE(times.input_wait_seconds + times.device_copy_seconds + times.model_seconds,
            statistics.seconds);
  return {statistics, times};
}

// A busy machine adds time to any part of a step. So the sleep is doubled until it outweighs that,
// which it never does if its time is counted for another part.
bool holds_for_a_long_sleep(const std::function<bool(milliseconds)>& holds) {
  for (milliseconds sleep(100); sleep.count() <= 3200; sleep *= 2) {
    if (holds(sleep)) return true;
  }
  return false;
}

bool has_most_time(const TimedSteps& steps, double StepTimes::* part) {
  const StepTimes& times = steps.times;
  return 2 * times.*part >
         times.input_wait_seconds + times.device_copy_seconds + times.model_seconds;
}

std::string bottleneck_of(const TimedSteps& steps) {
  const TempDir dir;
  write_images(dir.path(), "train", 8);
  return diagnose(make_input({.data = {dir.path()}}), steps.statistics,
                  {steps.times.input_wait_seconds, steps.times.device_copy_seconds})
      .bottleneck;
}

TEST(StepTimes, GoToASlowInput) {
  EXPECT_TRUE(holds_for_a_long_sleep([](milliseconds sleep) {
    return has_most_time(take_four_steps({.input = sleep}), &StepTimes::input_wait_seconds);
  }));
}

TEST(StepTimes, GoToASlowCopy) {
  EXPECT_TRUE(holds_for_a_long_sleep([](milliseconds sleep) {
    const TimedSteps steps = take_four_steps({.copy = sleep});
    return has_most_time(steps, &StepTimes::device_copy_seconds) &&
           bottleneck_of(steps) == "device_copy";
  }));
}

TEST(StepTimes, GoToASlowModel) {
  EXPECT_TRUE(holds_for_a_long_sleep([](milliseconds sleep) {
    const TimedSteps steps = take_four_steps({.model = sleep});
    return has_most_time(steps, &StepTimes::model_seconds) && bottleneck_of(steps) == "model";
  }));
}

// The steps are taken by hand, since in a flow it is up to the threads' timing whether a step
// begins before the next batch is there.
TEST(StepTimes, LeaveOutCopiesThatHideBehindTheModel) {
  EXPECT_TRUE(holds_for_a_long_sleep([](milliseconds sleep) {
    const auto clones = clones_on(
        {std::make_shared<SlowDevice>(sleep)},
        PullTask({0}, [=](const at::Tensor&, const Pass&) { std::this_thread::sleep_for(sleep); }));
    const Batch batch = rows_of({1});
    std::jthread([&] {  // A clone changes its thread's settings.
      for (int step = 0; step < 4; ++step) {
        clones->work(0, 0, batch, &batch, {});
        clones->work(0, 1, batch, &batch, {});
        clones->report();
      }
    })
        .join();
    // Only the first of the four copies has no step to hide behind.
    const StepTimes times = clones->times({.stages = {StageStatistics{}}});
    return times.device_copy_seconds < 2 * std::chrono::duration<double>(sleep).count();
  }));
}

// Each device has weights of its own here, as on two GPUs.
TEST(Feed, ClonesOnTwoLateDevicesStayInStep) {
  constexpr std::int64_t width = 500;
  std::vector<Batch> batches;
  for (int step = 1; step <= 20; ++step) {
    batches.push_back(rows_of(std::vector<float>(2 * width, static_cast<float>(2 * step)), width));
  }
  const auto clones = clones_on({std::make_shared<LateDevice>(), std::make_shared<LateDevice>()},
                                PullTask(std::vector<float>(width, -2)));
  // w starts 4 behind x, closes half of the gap, and x moves on by 2.
  for (const StepResult& result : flow_of(batches).replicate(clones).start()) {
    EXPECT_DOUBLE_EQ(result.loss, width * 16 / 2.0) << result.step;
  }
  EXPECT_THAT(floats_of(clones->snapshot().weights.at("w")), Each(38));
}

}  // namespace
}  // namespace stoker::testing
