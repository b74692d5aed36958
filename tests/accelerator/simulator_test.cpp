// The simulator fails where a card would, or the other tests would prove nothing.

#include <ATen/ops/avg_pool2d_backward.h>
#include <ATen/ops/ones.h>
#include <c10/core/StreamGuard.h>
#include <gmock/gmock.h>

#include "stoker/trainer/devices/gpu_device.h"
#include "tests/accelerator/simulated.h"

namespace stoker::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

class Simulator : public OnSimulator {
 protected:
  static at::Tensor ones_on(int gpu) { return at::ones({4}, detail::open_gpu(gpu)); }
  static c10::Stream side() { return detail::side_streams(detail::open_gpu(0)).uploads; }
};

TEST_F(Simulator, RefusesToMixDevices) {
  for (const at::Tensor& other : {ones_on(1), at::ones({4})}) {
    EXPECT_THAT([&] { ones_on(0).dot(other); },
                ThrowsMessage<c10::Error>(HasSubstr("same device")));
  }
  EXPECT_THROW(ones_on(0).bernoulli_(0.5, at::make_generator<at::CPUGeneratorImpl>()), c10::Error);
}

TEST_F(Simulator, KillsAHostThatTouchesADevicesMemory) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(*ones_on(0).data_ptr<float>() = 2, ::testing::KilledBySignal(SIGSEGV), "");
}

TEST_F(Simulator, CopiesOnlyWhenTheHostWaits) {
  const at::Tensor pinned = detail::pinned_empty({4}, at::kFloat).fill_(7);
  const at::Tensor uploaded = pinned.to(detail::open_gpu(0), at::kFloat, /*non_blocking=*/true);
  pinned.fill_(9);
  EXPECT_EQ(uploaded.sum().item<float>(), 4 * 9);
  const simulator::Counts counts = simulator::take_counts();
  EXPECT_EQ(std::tuple(counts.waits, counts.spinning_waits, counts.bytes_to_device),
            std::tuple(1, 1, 16));
}

TEST_F(Simulator, FindsAStreamThatDoesNotWaitForAnother) {
  const at::Tensor ones = ones_on(0);
  const c10::Stream first = detail::current_stream(ones.device());
  const c10::StreamGuard guard(side());
  EXPECT_THAT([&] { ones.sum(); }, ThrowsMessage<c10::Error>(HasSubstr("a race")));
  detail::follow(side(), first);
  EXPECT_EQ(ones.sum().item<float>(), 4);
}

TEST_F(Simulator, ReusesABlockOnItsOwnStreamAloneAndFindsAReuseThatIsEarly) {
  const auto on_side = [] {
    const c10::StreamGuard guard(side());
    return at::ones({12'345}, side().device());
  };
  at::Tensor block = on_side();
  const void* memory = block.const_data_ptr();
  detail::follow(detail::current_stream(block.device()), side());
  block.sum();
  block.reset();
  EXPECT_NE(at::ones({12'345}, side().device()).const_data_ptr(), memory);
  EXPECT_THAT(on_side, ThrowsMessage<c10::Error>(HasSubstr("a race")));
}

// The trainer corrects the operator that autograd calls, and not this form of it.
TEST_F(Simulator, HasCudasFaultInThePaddedAveragePool) {
  const auto gradient_on = [](at::Device device) {
    const at::Tensor noise =
        uniform_noise({2, 3, 5, 5}, 1).contiguous(at::MemoryFormat::ChannelsLast).to(device);
    at::Tensor result = noise.clone();
    return at::avg_pool2d_backward_out(result, noise, noise, 3, 1, 1, false, true, {}).cpu();
  };
  EXPECT_FALSE(gradient_on(detail::open_gpu(0)).allclose(gradient_on(at::kCPU)));
}

}  // namespace
}  // namespace stoker::testing
