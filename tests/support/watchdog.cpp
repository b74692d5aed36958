// A deadlock in the code under test cannot be ended from within. This names the test that has one,
// where CTest's time-out would name only the program.

#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <iostream>
#include <mutex>
#include <thread>

#include <gtest/gtest.h>

namespace stoker::testing {
namespace {

class Watchdog final : public ::testing::EmptyTestEventListener {
 public:
  void OnTestStart(const ::testing::TestInfo& test) override {
    watcher_ = std::jthread([&test](const std::stop_token& ended) {
      std::mutex mutex;
      std::unique_lock lock(mutex);
      std::condition_variable_any().wait_for(lock, ended, std::chrono::minutes(3),
                                             [] { return false; });
      if (ended.stop_requested()) return;
      std::cerr << "[  FAILED  ] " << test.test_suite_name() << "." << test.name() << " hangs\n";
      std::abort();
    });
  }
  void OnTestEnd(const ::testing::TestInfo& /*test*/) override { watcher_ = {}; }

 private:
  std::jthread watcher_;
};

// NOLINTNEXTLINE(bugprone-throwing-static-initialization): GoogleTest registers its tests so too.
[[maybe_unused]] const bool is_watching = [] {
  ::testing::UnitTest::GetInstance()->listeners().Append(new Watchdog);  // GoogleTest owns it.
  return true;
}();

}  // namespace
}  // namespace stoker::testing
