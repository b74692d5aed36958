// Finding, deleting and reporting on runs.

#include "stoker/tools/runs/runs.h"

#include <array>
#include <chrono>
#include <filesystem>
#include <limits>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "stoker/pipeline/io/folder_lock.h"
#include "stoker/runtime/error.h"
#include "stoker/tools/report/page.h"
#include "stoker/tools/runs/deletion.h"
#include "tests/support/runs.h"

namespace stoker::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::Contains;
using ::testing::ContainsRegex;
using ::testing::ElementsAre;
using ::testing::FieldsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::Pair;
using ::testing::ThrowsMessage;

class RunFolders : public ::testing::Test {
 protected:
  std::vector<TrainingRun> runs() const { return find_runs(std::array{fs::path(dir.path())}); }
  bool exists(const std::string& path) const { return fs::exists(dir / path); }

  TempDir dir;
};

TEST_F(RunFolders, HaveTheStateThatTheirFilesShow) {
  for (const char* name : {"done", "grid/busy", "killed"}) write_saved_run(dir / name);
  write_file(dir / "done/finished", "");
  const detail::FolderLock lock(dir / "grid/busy", {});
  write_file(dir / "other/events.out.tfevents.1.host", "");
  std::vector<std::pair<std::string, RunState>> found;
  for (const TrainingRun& run : runs()) found.emplace_back(run.name, run.state());
  EXPECT_THAT(found,
              ElementsAre(Pair("done", RunState::finished), Pair("grid/busy", RunState::running),
                          Pair("killed", RunState::stopped), Pair("other", RunState::foreign)));
}

TEST_F(RunFolders, AreFoundOnceThroughALoopOfLinks) {
  write_saved_run(dir / "grid/one");
  fs::create_directory_symlink("..", dir / "grid/loop");
  EXPECT_EQ(runs().size(), 1);
}

TEST_F(RunFolders, HaveTheirScoresInTheOrderOfTheSteps) {
  write_saved_run(dir / "run");
  SummaryWriter(dir / "run/eval").add_scalar("eval/Loss", 1000, 0.5);
  SummaryWriter(dir / "run/eval").add_scalar("eval/Loss", 400, 0.75);
  EXPECT_THAT(runs().at(0).log.curves.at("eval/Loss"),
              ElementsAre(FieldsAre(400, 0.75), FieldsAre(1000, 0.5)));
}

TEST_F(RunFolders, AreSummedUpByTheTrainingLossAndAHeldOutAccuracy) {
  write_saved_run(dir / "run");
  EXPECT_THAT(runs().at(0).headline_tags(), ElementsAre("train/loss", "validation/accuracy"));
}

TEST_F(RunFolders, AreAsOldAsTheirNewestFile) {
  for (const int days : {3, 5}) {
    const std::string file = dir / ("run/events.out.tfevents." + std::to_string(days) + ".host");
    write_file(file, "");
    fs::last_write_time(file, fs::file_time_type::clock::now() - std::chrono::days(days));
  }
  EXPECT_EQ(std::chrono::floor<std::chrono::days>(runs().at(0).age()).count(), 3);
}

TEST_F(RunFolders, AreUntouchedByAPlanToDeleteThem) {
  write_saved_run(dir / "run");
  const RunDeletion plan = plan_deletion(dir / "run");
  EXPECT_EQ(plan.files.size(), 5);  // Two checkpoints of two files, and the event file.
  for (const fs::path& file : plan.files) EXPECT_TRUE(fs::exists(file)) << file;
}

TEST_F(RunFolders, AreGoneOnceDeleted) {
  write_saved_run(dir / "run");
  EXPECT_THAT(delete_run(dir / "run"), IsEmpty());
  EXPECT_FALSE(exists("run"));
}

TEST_F(RunFolders, AreNotDeletedInPart) {
  write_saved_run(dir / "run");
  EXPECT_THAT([&] { delete_run(dir / "run/best"); },
              ThrowsMessage<ConfigError>(HasSubstr("is part of a run")));
  EXPECT_TRUE(exists("run/best/checkpoint-1000.json"));
}

TEST_F(RunFolders, AreNotDeletedWhileInProgress) {
  write_saved_run(dir / "run");
  const detail::FolderLock lock(dir / "run", {});
  EXPECT_THAT([&] { delete_run(dir / "run"); },
              ThrowsMessage<ConfigError>(HasSubstr("is in progress")));
  EXPECT_TRUE(exists("run/checkpoint-1000.json"));
}

TEST_F(RunFolders, LeaveBehindWhatIsNotTheirs) {
  for (const char* name : {"run", "run/inner", "elsewhere"}) write_saved_run(dir / name);
  fs::create_directory_symlink("../elsewhere", dir / "run/eval");
  const std::array theirs{"run/notes.txt",         "run/checkpoint-7.safetensors",
                          "run/checkpoint-8.json", "run/events.out.tfevents.1.host",
                          "run/t40-1000.pb.gz",    "run/run-2000.pb.gz",
                          "run/embeddings-0.tsv"};
  for (const char* file : theirs) write_file(dir / file, "{}");
  const std::vector<fs::path> left = delete_run(dir / "run");
  for (const char* file : theirs) EXPECT_THAT(left, Contains(fs::path(dir / file)));
  EXPECT_TRUE(exists("run/inner/checkpoint-1000.json"));
  EXPECT_TRUE(exists("elsewhere/checkpoint-1000.json"));
  EXPECT_FALSE(exists("run/best"));
}

TEST_F(RunFolders, SpareAnotherRunThatIsCalledEval) {
  write_saved_run(dir / "run");
  write_saved_run(dir / "run/eval");
  delete_run(dir / "run");
  EXPECT_FALSE(exists("run/checkpoint-1000.json"));
  EXPECT_TRUE(exists("run/eval/checkpoint-1000.json"));
}

TEST_F(RunFolders, HaveAReportThatDrawsAnyNumbers) {
  constexpr double infinite = std::numeric_limits<double>::infinity();
  {
    SummaryWriter writer(dir / "run");
    writer.add_scalars(
        0, {{"gap", 1}, {"flat", 0}, {"huge", -3e38}, {"never", infinite}, {"tiny", 1e-40}});
    writer.add_scalars(1, {{"gap", infinite * 0}, {"flat", 0}, {"lone", -2}, {"tiny", 1}});
    writer.add_scalars(INT64_MAX, {{"gap", 2}, {"huge", 3e38}, {"late", 1}});
  }
  const std::string page = report_page("Numbers", "", runs());
  EXPECT_THAT(page, Not(ContainsRegex(" [dxy]=\"[^\"]*(nan|inf)")));
  EXPECT_THAT(page, ContainsRegex("d=\"M[0-9. ]+h0M[0-9. ]+h0\""));
}

}  // namespace
}  // namespace stoker::testing
