// What a step asks of the host and the buses, as the simulator counts it.

#include <gmock/gmock.h>

#include "stoker/pipeline/input.h"
#include "stoker/trainer/loop/clones.h"
#include "stoker/trainer/tensors.h"
#include "tests/accelerator/photographs.h"
#include "tests/accelerator/simulated.h"
#include "tests/trainer/chain_task.h"
#include "tests/trainer/pull_task.h"

namespace stoker::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

class Traffic : public OnSimulator {
 protected:
  Traffic() { write_photographs(dir.path(), "train", 24); }

  Input photos(std::size_t clones) const {
    return make_input({.data = {dir.path()},
                       .image_size = 8,
                       .output_dtype = DType::uint8,
                       .batch_size = 3,
                       .num_epochs = 1,
                       .num_clones = clones});
  }

  // Of each step after the first, which also sets things up.
  static std::vector<simulator::Counts> counts_by_step(Trainer trainer) {
    trainer.step();
    simulator::take_counts();
    std::vector<simulator::Counts> counts;
    while (trainer.step()) counts.push_back(simulator::take_counts());
    return counts;
  }

  TempDir dir;
};

TEST_F(Traffic, AClassifierWaitsOnceACloneAndCopiesItsRowsItsScoresAndItsGradientOnce) {
  for (const std::vector<int>& gpus : {std::vector{0}, {0, 1}}) {
    const std::size_t clones = gpus.size();
    Input input = photos(clones);
    const auto task = make_classifier(
        {.model_name = "lenet", .num_classes = 3, .image_size = 8, .normalize = input.normalize});
    Trainer trainer(*task, std::move(input.batches), input.run, descent_on(on_gpus(gpus), 1e-3));
    // Each of LeNet's eight variables is filled up to a multiple of 64 floats.
    const std::size_t gradient_bytes =
        sizeof(float) * (2432 + 64 + 51'200 + 64 + 262'144 + 1024 + 3072 + 64);
    const std::size_t row_bytes = std::size_t{3} * 8 * 8 + sizeof(std::int64_t);

    const std::vector<simulator::Counts> steps = counts_by_step(std::move(trainer));
    ASSERT_EQ(steps.size(), 8 / clones - 1);
    std::size_t uploaded = 0;
    for (const simulator::Counts& step : steps) {
      EXPECT_THAT(step.waits, ::testing::AllOf(::testing::Ge(1), ::testing::Le(clones)));
      EXPECT_EQ(step.spinning_waits + step.pageable_bytes, 0);
      EXPECT_EQ(step.bytes_to_host, clones * 4 * sizeof(double));
      EXPECT_EQ(step.bytes_between_devices, 2 * (clones - 1) * gradient_bytes);
      uploaded += step.bytes_to_device;
    }
    // The second batch may have left during the first step.
    EXPECT_THAT(uploaded,
                ::testing::AnyOf((24 - 3 * clones) * row_bytes, (24 - 6 * clones) * row_bytes));
  }
}

TEST_F(Traffic, Lc0WaitsOnceAStepWithClippingAveragesSplitsAndFloat16) {
  for (const Precision precision : {Precision::float32, Precision::float16}) {
    TrainerOptions options = descent_on(on_gpus({0}));
    options.optimizer = {.name = "nesterov", .clip_gradient_norm = 10'000, .loss_scale = 128};
    options.batch_splits = 2;
    options.precision = precision;
    options.swa = {.every_n_steps = 1};
    lc0::TaskOptions chess = small_chess();
    chess.renorm = true;
    const auto steps =
        counts_by_step({*lc0::make_task(chess), flow_of({noisy_positions(4, 0)}, 3), {}, options});
    ASSERT_EQ(steps.size(), 2);
    for (const simulator::Counts& step : steps) {
      EXPECT_EQ(std::pair(step.waits, step.spinning_waits), std::pair(1UL, 0UL));
    }
  }
}

TEST_F(Traffic, AnEvaluationWithItsOutputsWaitsOnceABatch) {
  const Arrays weights = train(*classifier(), noisy_batches(1), descent_on(on_cpu(1))).after;
  std::vector<std::size_t> waits;
  evaluate(*classifier(), weights, flow_of(noisy_batches(3)), {},
           {.placement = on_gpus({0}),
            .on_batch = [&](const Evaluation&) { waits.push_back(simulator::take_counts().waits); },
            .on_outputs = [](const Batch&, const Array&) {}});
  EXPECT_THAT(waits, ::testing::ElementsAre(::testing::_, 1, 1));
}

TEST_F(Traffic, DevicesSumTheLaterLayersWhileTheBackwardPassGoesOn) {
  std::mutex mutex;
  std::size_t bytes_by_first_layer = 0;
  const ChainTask task([&] {
    const std::scoped_lock lock(mutex);
    bytes_by_first_layer += simulator::take_counts().bytes_between_devices;
  });
  const TrainerOptions descent = descent_on(on_gpus({0, 1}), /*rate=*/0.5);
  const auto clones = detail::make_clones(task, {.devices = detail::open_devices(descent.placement),
                                                 .training = {{.optimizer = descent.optimizer,
                                                               .schedule = descent.schedule,
                                                               .bucket_floats = 32}}});
  simulator::take_counts();
  flow_of({rows_of({1, 5})}).replicate(clones).start().next();
  EXPECT_EQ(bytes_by_first_layer, sizeof(float) * 64 * 2 * 2);  // Two layers, there and back.
  for (const auto& [name, array] : clones->snapshot().weights)
    EXPECT_THAT(floats_of(array), ::testing::Each(1 - 0.5 * 3)) << name;
}

// A pool has eight streams. If each pass took another, each would strand its batches.
TEST_F(Traffic, MemoryStopsGrowingWhateverTheNumberOfValidationsAndStreams) {
  const Batch rows = noisy_images(40, 8, 1);
  const Arrays weights = train(*classifier(), {rows}, descent_on(on_cpu(1))).after;
  const auto pass = [&] {
    evaluate(*classifier(), weights, flow_of({rows}), {}, {.placement = on_gpus({0})});
    TensorStream(flow_of({rows}), detail::open_gpu(0)).next()->at("image").sum();
    simulator::finish_all();
    return simulator::take_counts().bytes_reserved;
  };
  pass();
  for (int i = 0; i < 3; ++i) EXPECT_EQ(pass(), 0);
}

TEST_F(Traffic, AMissingWaitForAnUploadFailsTheStep) {
  simulator::set_faults({.ignores_stream_waits = true});
  EXPECT_THAT([] { train(*classifier(), noisy_batches(1), descent_on(on_gpus({0}))); },
              ThrowsMessage<Error>(HasSubstr("a race")));
}

TEST_F(Traffic, ABatchsMemoryThatIsReusedEarlyFailsTheStream) {
  simulator::set_faults({.ignores_record_stream = true});
  EXPECT_THAT(
      [] {
        TensorStream stream(flow_of({noisy_images(11, 8, 1)}, 20), detail::open_gpu(0));
        for (Tensors& batch : stream) batch["image"].sum();
      },
      ThrowsMessage<c10::Error>(HasSubstr("a race")));
}

}  // namespace
}  // namespace stoker::testing
