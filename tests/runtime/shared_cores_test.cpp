// How the workers of one machine find the cores that they share.

#include <gtest/gtest.h>

#include "stoker/runtime/machine.h"
#include "tests/support/files.h"

namespace stoker::testing {
namespace {

void write_process(const TempDir& root, const std::string& name, int parent,
                   const std::string& cores, const std::string& variable) {
  write_file(root / ("proc/" + name + "/status"), "Name:\tsh\nPPid:\t" + std::to_string(parent) +
                                                      "\nCpus_allowed_list:\t" + cores + "\n");
  write_file(root / ("proc/" + name + "/environ"), std::string("HOME=/\0", 7) + variable);
}

TEST(SharedCores, AreThoseOfTheLauncherAndNotOfAScriptThatItHasBound) {
  const TempDir root;
  write_process(root, "self", 30, "0-3", "LOCAL_WORLD_SIZE=8");
  write_process(root, "30", 20, "0-3", "LOCAL_WORLD_SIZE=8");
  write_process(root, "20", 1, "0-15,128-142,200", "");
  write_process(root, "1", 0, "0-255", "");
  EXPECT_EQ(detail::launchers_cores(root.path(), "LOCAL_WORLD_SIZE"), 32);
}

TEST(SharedCores, AreUnknownWhereTheLauncherIsOutsideTheContainer) {
  const TempDir root;
  write_process(root, "self", 0, "0-3", "LOCAL_WORLD_SIZE=8");
  EXPECT_EQ(detail::launchers_cores(root.path(), "LOCAL_WORLD_SIZE"), std::nullopt);
}

TEST(SharedCores, AreCutToTheCpusetOfTheCgroup) {
  const TempDir root;
  write_file(root / "proc/self/cgroup", "0::/job/task\n");
  write_file(root / "sys/fs/cgroup/cpuset.cpus.effective", "0-255\n");
  write_file(root / "sys/fs/cgroup/job/cpuset.cpus.effective", "0-15,128-143\n");
  write_file(root / "sys/fs/cgroup/job/task/cpuset.cpus.effective", "\n");
  EXPECT_EQ(detail::cgroup_limits(root.path()).cores, 32);
}

}  // namespace
}  // namespace stoker::testing
