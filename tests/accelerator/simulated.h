#pragma once

#include "tests/accelerator/accelerator.h"
#include "tests/accelerator/simulator/simulator.h"

namespace stoker::testing {

/// For what only the simulator can show. Each test starts with idle devices and no counts.
class OnSimulator : public ::testing::Test {
 protected:
  void SetUp() override {
    if (!simulator::is_installed()) GTEST_SKIP() << "there is a real GPU";
    simulator::finish_all();
    simulator::take_counts();
  }

  void TearDown() override { simulator::set_faults({}); }
};

}  // namespace stoker::testing
