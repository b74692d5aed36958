// What `stoker doctor` prints, with mocks for the programs that it asks.

#include <cstdlib>
#include <filesystem>

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include "tests/support/program.h"

namespace stoker::testing {
namespace {

using ::testing::HasSubstr;

class Doctor : public ProgramTest {
 protected:
  void TearDown() override { setenv("PATH", path_.c_str(), 1); }

  void mock(const std::string& program, const std::string& script) {
    write_file(dir / program, "#!/bin/sh\n" + script);
    std::filesystem::permissions(dir / program, std::filesystem::perms::owner_all);
    setenv("PATH", (dir.path() + ":" + path_).c_str(), 1);
  }

  nlohmann::json findings() {
    EXPECT_EQ(stoker("doctor --json"), 0) << err;
    return nlohmann::json::parse(out);
  }

 private:
  std::string path_ = std::getenv("PATH");
};

TEST_F(Doctor, ReadsTheDriversListOfCards) {
  mock("nvidia-smi",
       "echo '550.54.15, NVIDIA A100-SXM4-80GB, 81920, 8.0'; echo '550.54.15, NVIDIA GB10, [N/A], "
       "12.1'");
  const nlohmann::json found = findings();
  EXPECT_EQ(found["gpus"], nlohmann::json::parse(R"([
    {"index": 0, "name": "NVIDIA A100-SXM4-80GB", "memory_bytes": 85899345920, "compute_capability": "8.0"},
    {"index": 1, "name": "NVIDIA GB10", "memory_bytes": null, "compute_capability": "12.1"}])"));
  EXPECT_EQ(found["driver"], "550.54.15");
  EXPECT_GE(found["cpu"]["usable_cores"], 1);
  EXPECT_LE(found["memory"]["available_bytes"], found["memory"]["total_bytes"]);
  EXPECT_EQ(stoker("doctor"), 0);
  EXPECT_THAT(out, HasSubstr("GPU 0     NVIDIA A100-SXM4-80GB, 80G, compute capability 8.0\n"));
  EXPECT_LE(std::ranges::count(out, '\n'), 24);
}

TEST_F(Doctor, NamesTheLibrariesAndVersionsThatTheTrainerLacks) {
  if (findings()["libtorch"].is_null()) GTEST_SKIP() << "this build has no trainer";
  mock(
      "ldd",
      R"sh(printf '%s\n' "$1: /lib/libstdc++.so.6: version \`GLIBCXX_3.4.32' not found (required by $1)" \
                 ' libc10.so => /a b/libc10.so (0x7f00)' ' libcudnn.so.9 => not found' ' libcudnn.so.9 => not found')sh");
  EXPECT_EQ(findings()["problems"][0]["problem"],
            "The trainer cannot start without GLIBCXX_3.4.32, libcudnn.so.9.");
}

TEST_F(Doctor, KnowsAnOldDriverAndABrokenOne) {
  mock(
      "nvidia-smi",
      R"(case $1 in *compute_cap) echo 'Field "compute_cap" is not a valid field to query.'; exit 2;; esac
                        echo '470.57.02, Tesla K80, 11441')");
  EXPECT_THAT(findings()["problems"].dump(), HasSubstr("470.57.02, is too old"));
  mock("nvidia-smi", "echo 'Failed to initialize NVML: Driver/library version mismatch'; exit 18");
  EXPECT_THAT(findings()["problems"].dump(), HasSubstr("version mismatch"));
}

}  // namespace
}  // namespace stoker::testing
