// `stoker runs`, and the ways in which `stoker report` fails. tests/commands has a browser read its
// page.

#include "tests/support/runs.h"

#include <filesystem>

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <nlohmann/json.hpp>
#include <sys/stat.h>

#include "stoker/pipeline/io/compression.h"
#include "stoker/pipeline/io/folder_lock.h"
#include "stoker/pipeline/summary/writer.h"
#include "tests/support/program.h"

namespace stoker::testing {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;

class Runs : public ProgramTest {
 protected:
  void write_run(const std::string& folder) const { write_saved_run(dir / folder); }

  bool exists(const std::string& path) const { return std::filesystem::exists(dir / path); }
};

TEST_F(Runs, AreListedWithTheirStateStepMetricsAgeAndSize) {
  write_run("runs/done");
  write_file(dir / "runs/done/finished", "");
  SummaryWriter(dir / "runs/done/eval").add_scalar("eval/Loss", 1000, 0.5);
  SummaryWriter(dir / "runs/done/eval").add_scalar("eval/Loss", 400, 0.75);
  write_run("runs/grid/busy");
  const detail::FolderLock lock(dir / "runs/grid/busy", {});
  write_file(dir / "runs/old/events.out.tfevents.1.host", "");
  std::filesystem::last_write_time(
      dir / "runs/old/events.out.tfevents.1.host",
      std::filesystem::file_time_type::clock::now() - std::chrono::days(3));
  std::filesystem::create_directory_symlink("..", dir / "runs/grid/loop");

  ASSERT_EQ(stoker("runs list"), 0) << err;
  EXPECT_THAT(
      out,
      ContainsRegex(
          "done +finished +train/loss 0.25, validation/accuracy 0.75 +1,200 .*second.* 9[89]K"));
  EXPECT_THAT(out, ContainsRegex("grid/busy +running"));
  EXPECT_THAT(out, ContainsRegex("old +foreign +3 days"));
  ASSERT_EQ(stoker("runs list runs --json"), 0);
  const nlohmann::json runs = nlohmann::json::parse(out).at("runs");
  EXPECT_EQ(runs.size(), 3);
  EXPECT_EQ(runs[0]["metrics"]["eval/Loss"], 0.5);
}

TEST_F(Runs, AreDeletedOnlyAfterAYes) {
  write_run("run");
  SummaryWriter(dir / "run/eval")
      .add_embeddings("e", {Array(DType::uint8, {1, 1}, Buffer::copy_of("x"))});
  write_file(dir / "run/run-swa-1000.pb.gz", detail::gzip("weights"));
  EXPECT_EQ(stoker("runs delete run </dev/null"), 2);
  EXPECT_THAT(err, HasSubstr("Pass --yes"));
  write_file(dir / "answer", "\n");
  EXPECT_EQ(stoker("runs delete run <answer"), 1);
  EXPECT_TRUE(exists("run/checkpoint-1000.json"));
  write_file(dir / "answer", "y\n");
  EXPECT_EQ(stoker("runs delete run run/ <answer"), 0) << err;
  EXPECT_FALSE(exists("run"));
}

TEST_F(Runs, NameWhatTheirDeletionLeaves) {
  write_run("run");
  write_file(dir / "run/notes.txt", "mine");
  ASSERT_EQ(stoker("runs delete run --yes"), 0) << err;
  EXPECT_THAT(out, HasSubstr("Kept run/notes.txt"));
}

TEST_F(Runs, AreNotDeletedByTheNamesThatTheListShows) {
  write_run("runs/one");
  EXPECT_EQ(stoker("runs delete --yes one"), 2);
  EXPECT_THAT(err, HasSubstr("Did you mean runs/one?"));
}

TEST_F(Runs, AreAllKeptIfOneIsInProgressOrIsNoRunOfStokers) {
  write_run("runs/idle");
  write_run("runs/locked");
  const detail::FolderLock lock(dir / "runs/locked", {});
  SummaryWriter open(dir / "runs/logging");
  open.add_scalar("loss", 1, 1);
  open.flush();
  write_file(dir / "runs/foreign/events.out.tfevents.1.host", "");
  for (const auto& [other, reason] : {std::pair{"runs/locked", "is in progress"},
                                      {"runs/locked/best/", "is in progress"},
                                      {"runs/logging", "is in progress"},
                                      {"runs/foreign", "no run of Stoker's"},
                                      {"runs", "no run of Stoker's"},
                                      {"absent", "no folder absent"}}) {
    EXPECT_EQ(stoker(std::string("runs delete --yes runs/idle ") + other), 2);
    EXPECT_THAT(err, HasSubstr(reason));
    EXPECT_TRUE(exists("runs/idle/checkpoint-1000.json"));
  }
}

TEST_F(Runs, AReportNamesWhatIsMissingOrDamagedAndReplacesOnlyFiles) {
  EXPECT_EQ(stoker("report absent"), 2);
  EXPECT_THAT(err, HasSubstr("absent: No such file"));
  EXPECT_EQ(stoker("report ."), 2);
  EXPECT_THAT(err, HasSubstr("there is no run in ."));
  write_run("run");
  write_file(dir / "run/events.out.tfevents.9.host", "This is no event file at all.");
  EXPECT_EQ(stoker("report run"), 0);
  EXPECT_THAT(err, HasSubstr("tfevents.9.host: it fails its CRC at byte 0"));
  mkfifo((dir / "pipe").c_str(), 0600);
  EXPECT_EQ(stoker("report run --output=pipe"), 1);
  EXPECT_TRUE(std::filesystem::is_fifo(dir / "pipe"));
}

}  // namespace
}  // namespace stoker::testing
