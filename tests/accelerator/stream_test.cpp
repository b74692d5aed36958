// TensorStream on the accelerator, behind a real pipeline with its pooled, pinned batches.

#include <c10/core/StreamGuard.h>
#include <gmock/gmock.h>

#include "stoker/pipeline/input.h"
#include "stoker/trainer/tensors.h"
#include "tests/accelerator/accelerator.h"
#include "tests/accelerator/photographs.h"

namespace stoker::testing {
namespace {

class Streaming : public OnAccelerator {
 protected:
  Streaming() { write_photographs(dir_.path(), "train", 24); }

  TensorStream open(at::Device device, const std::string& state = "") const {
    Input input =
        make_input({.data = {dir_.path()}, .image_size = 16, .batch_size = 2, .num_epochs = 1});
    input.run.state = state;
    return TensorStream(std::move(input.batches), device, input.run);
  }

  // The host reads nothing until the end, so the device is many batches behind it.
  static std::vector<double> sums_of(TensorStream stream) {
    std::vector<at::Tensor> sums;
    for (Tensors& batch : stream)
      sums.push_back(batch["image"].sum(at::kDouble).add(batch["label"].sum()));
    std::vector<double> values(sums.size());
    std::ranges::transform(sums, values.begin(),
                           [](const at::Tensor& sum) { return sum.item<double>(); });
    return values;
  }

  static auto near_to(const std::vector<double>& wanted) {
    return ::testing::Pointwise(::testing::DoubleNear(1e-6), wanted);
  }

 private:
  TempDir dir_;
};

TEST_F(Streaming, GivesTheCpusBatchesOnTheDevice) {
  const at::Device gpu = detail::open_gpu(on_gpus({1}).gpus[0]);
  EXPECT_EQ(open(gpu).next()->at("image").device(), gpu);
  const std::vector<double> wanted = sums_of(open(at::kCPU));
  EXPECT_EQ(wanted.size(), 12);
  EXPECT_THAT(sums_of(open(gpu)), near_to(wanted));
}

TEST_F(Streaming, ServesTheCallersOwnStreamAndCurrentDevice) {
  const at::Device gpu = detail::open_gpu(0);
  const c10::StreamGuard guard(
      c10::impl::VirtualGuardImpl(gpu.type()).getStreamFromGlobalPool(gpu));
  EXPECT_THAT(sums_of(open(gpu.type())), near_to(sums_of(open(at::kCPU))));
}

TEST_F(Streaming, ResumesAfterTheLastBatchThatItGave) {
  TensorStream stream = open(detail::open_gpu(0));
  for (int i = 0; i < 5; ++i) stream.next();
  const std::vector<double> all = sums_of(open(at::kCPU));
  EXPECT_THAT(sums_of(open(detail::open_gpu(0), stream.save())),
              near_to({all.begin() + 5, all.end()}));
}

TEST_F(Streaming, TellsTheMemoryBudgetWhatPinningAddsToABatch) {
  detail::PinnedAllocator allocator(detail::open_gpu(0));
  void* memory = allocator.allocate(3000);
  EXPECT_EQ(allocator.overhead(), 4096 - 3000);
  allocator.deallocate(memory, 3000);
  EXPECT_EQ(allocator.overhead(), 0);
}

}  // namespace
}  // namespace stoker::testing
