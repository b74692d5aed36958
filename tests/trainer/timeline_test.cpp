#include "stoker/trainer/loop/timeline.h"

#include <chrono>
#include <stdexcept>

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include "stoker/tools/trace/trace_json.h"

namespace stoker::testing {
namespace {

// Its marks are 7 ms apart, and it reaches them only when told to.
class MarkingDevice final : public detail::CpuDevice {
 public:
  std::unique_ptr<detail::Mark> mark(detail::DeviceOrder /*order*/) override {
    if (is_broken) throw std::runtime_error("no event");
    return std::make_unique<Later>(has_caught_up, next_ += std::chrono::milliseconds(7));
  }

  bool has_caught_up = false;
  bool is_broken = false;

 private:
  struct Later final : detail::Mark {
    Later(const bool& flag, Trace::Clock::time_point time) : reached(&flag), at(time) {}
    std::optional<Trace::Clock::time_point> time() const override {
      return *reached ? std::optional(at) : std::nullopt;
    }

    const bool* reached;
    Trace::Clock::time_point at;
  };

  Trace::Clock::time_point next_ = Trace::Clock::now();
};

TEST(Timeline, TakesADevicesTimesOnceItHasThemAndSurvivesItsFailure) {
  Trace trace({.duration = std::chrono::hours(1)});
  trace.start_clock();
  MarkingDevice device;
  detail::Timeline timeline(&trace, device, 3);
  int done = 0;
  timeline.span("copy", detail::DeviceOrder::uploads, [&] { ++done; });
  timeline.collect();
  device.has_caught_up = device.is_broken = true;
  timeline.span("forward", detail::DeviceOrder::computing, [&] { ++done; });
  timeline.collect();
  EXPECT_EQ(done, 2);

  std::string file;
  write_trace(trace, [&](std::string_view piece) { file += piece; });
  EXPECT_EQ(trace.size(), 3);  // Two are the host's.
  const nlohmann::json on_device = nlohmann::json::parse(file)["traceEvents"].back();
  EXPECT_EQ(on_device["name"], "copy");
  EXPECT_EQ(on_device["dur"], 7000);
  EXPECT_THAT(file, ::testing::HasSubstr("cpu, clone 3, uploads"));
}

}  // namespace
}  // namespace stoker::testing
