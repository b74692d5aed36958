// The writer's promises about time and failure, and the reader. tests/commands has TensorBoard's
// own reader check what is written.

#include <atomic>
#include <cerrno>
#include <chrono>
#include <filesystem>
#include <set>
#include <thread>

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "stoker/pipeline/summary/writer.h"
#include "stoker/runtime/random.h"
#include "stoker/tools/summary/event_file.h"
#include "stoker/tools/summary/messages.h"
#include "stoker/tools/summary/reader.h"
#include "tests/support/files.h"
#include "tests/support/streams.h"

namespace {

std::atomic<bool> disk_is_stalled = false;
std::atomic<bool> disk_is_full = false;

}  // namespace

// A full disk takes a part of a write first.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" ssize_t pwrite(int descriptor, const void* bytes, size_t size, off_t offset) {
  disk_is_stalled.wait(true);
  if (disk_is_full && size <= 10) {
    errno = ENOSPC;
    return -1;
  }
  return syscall(SYS_pwrite64, descriptor, bytes, disk_is_full ? size - 10 : size, offset);
}

namespace stoker::testing {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::FieldsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Pair;
using ::testing::SizeIs;

std::vector<std::filesystem::path> files_in(const std::string& folder) {
  const std::set<std::filesystem::path> sorted(std::filesystem::directory_iterator(folder),
                                               std::filesystem::directory_iterator{});
  return {sorted.begin(), sorted.end()};
}

RunLog log_in(const std::string& folder) {
  return detail::read_event_files(files_in(folder));
}

Array zeros(const Shape& shape) {
  return {DType::uint8, shape, Buffer::copy_of(std::string(detail::element_count(shape), '\0'))};
}

TEST(SummaryWriter, TakesCallsWhileStorageStallsAndDropsWhatIsBeyondItsLimit) {
  const TempDir dir;
  SummaryWriter writer(dir.path(), {.max_pending_bytes = 10'000});
  disk_is_stalled = true;
  writer.add_scalar("loss", 0, 0);
  EXPECT_FALSE(writer.flush(10ms));
  EXPECT_THAT(writer.status().problem, HasSubstr("takes no summaries"));
  for (int step = 1; step < 1000; ++step) writer.add_scalar("loss", step, step);
  const SummaryStatus status = writer.status();
  EXPECT_LT(status.pending_bytes, 11'000);
  EXPECT_THAT(status.problem, HasSubstr("more slowly than they come"));

  disk_is_stalled = false;
  disk_is_stalled.notify_all();
  EXPECT_TRUE(writer.flush());
  EXPECT_THAT(log_in(dir.path()).curves.at("loss"), SizeIs(1000 - status.dropped));
}

TEST(SummaryWriter, LosesOnlyWhatCameWhileTheDiskWasFull) {
  const TempDir dir;
  SummaryWriter writer(dir.path());
  for (const int step : {1, 2, 3}) {
    disk_is_full = step == 2;
    writer.add_scalar("loss", step, step / 2.0);
    writer.flush();
  }
  EXPECT_THAT(writer.status(), FieldsAre(0, 1, HasSubstr("No space left")));
  const RunLog log = log_in(dir.path());
  EXPECT_THAT(log.curves.at("loss"), ElementsAre(FieldsAre(1, 0.5), FieldsAre(3, 1.5)));
  EXPECT_THAT(log.problems, IsEmpty());
}

TEST(SummaryWriter, ServesManyThreads) {
  const TempDir dir;
  SummaryWriter writer(dir.path());
  std::vector<std::jthread> threads;
  for (const char* tag : {"a", "b", "c", "d"}) {
    threads.emplace_back([&writer, tag] {
      for (int step = 0; step < 200; ++step) writer.add_scalar(tag, step, 0);
      writer.add_histogram(tag, 0, zeros({100}));
      writer.flush();
    });
  }
  threads.clear();
  EXPECT_THAT(log_in(dir.path()).curves,
              ElementsAre(Pair("a", SizeIs(200)), Pair("b", SizeIs(200)), Pair("c", SizeIs(200)),
                          Pair("d", SizeIs(200))));
}

TEST(SummaryWriter, RefusesArraysOfTheWrongShapeAtOnce) {
  const TempDir dir;
  SummaryWriter writer(dir / "run");
  EXPECT_THAT(message_of<ConfigError>([&] { writer.add_images("x", 0, zeros({4, 8, 8, 3})); }),
              HasSubstr("have the shape [4, 8, 8, 3], and need [images, 1 or 3, height, width]"));
  EXPECT_THROW(writer.add_audio("x", 0, zeros({2, 800}), 8000), ConfigError);
  EXPECT_THROW(writer.add_embeddings("x", {zeros({3, 2}), {{"label", {"a", "b"}}}}), ConfigError);
  writer.flush();
  EXPECT_FALSE(std::filesystem::exists(dir / "run"));
}

TEST(SummaryWriter, KeepsEachLabelOnItsOwnLine) {
  const TempDir dir;
  SummaryWriter(dir.path()).add_embeddings("x", {zeros({3, 2}), {{"label", {"a\tb", "", "c\nd"}}}});
  EXPECT_EQ(read_file(dir / "embeddings-0.labels.tsv"), "a b\n-\nc d\n");
  EXPECT_EQ(read_file(dir / "embeddings-0.tsv"), "0\t0\n0\t0\n0\t0\n");
}

TEST(EventReader, ForgetsWhatARestartReplaces) {
  const TempDir dir;
  {
    SummaryWriter killed(dir.path());
    for (const int step : {10, 20, 30}) killed.add_scalars(step, {{"loss", 1}, {"rare", 1}});
  }
  SummaryWriter(dir.path(), {.restart_at = 16}).add_scalar("loss", 25, 2);
  EXPECT_THAT(log_in(dir.path()).curves,
              ElementsAre(Pair("loss", ElementsAre(FieldsAre(10, 1), FieldsAre(25, 2))),
                          Pair("rare", ElementsAre(FieldsAre(10, 1)))));
}

TEST(EventReader, KeepsWhatComesBeforeACutAndReportsAnyChangedByte) {
  const TempDir dir;
  {
    SummaryWriter writer(dir.path());
    for (const int step : {1, 2}) writer.add_scalar("loss", step, step);
  }
  const std::filesystem::path path = files_in(dir.path()).at(0);
  const std::string whole = read_file(path);
  for (std::size_t at = 0; at < whole.size(); ++at) {
    write_file(path, whole.substr(0, at));
    EXPECT_THAT(log_in(dir.path()).problems, IsEmpty()) << at;
    std::string changed = whole;
    changed[at] ^= 1;
    write_file(path, changed);
    EXPECT_THAT(log_in(dir.path()).problems, ElementsAre(HasSubstr("fails its CRC"))) << at;
  }
  EXPECT_THAT(log_in(dir.path()).curves.at("loss"), ElementsAre(FieldsAre(1, 1)));
}

// The records' own checks are right, so the damage reaches the parser.
TEST(EventReader, KeepsTheSoundEventBeforeAnyMalformedOne) {
  const std::string sound =
      detail::text_summary("text", "words") +
      detail::hyperparameter_summary({{"a", "1"}, {"b", "true"}}, 0) +
      detail::image_summary("image", zeros({1, 1, 2, 2}), image::Layout::channels_first);
  Random random{1};
  for (int trial = 0; trial < 500; ++trial) {
    std::string changed = sound;
    for (int i = 0; i <= trial % 3; ++i)
      changed[random.below(changed.size())] = static_cast<char>(random.next());
    const TempDir dir;
    detail::EventFile file(dir.path());
    file.add(0, 1, detail::events::Event::summary, detail::scalar_summary("loss", 3));
    file.add(0, 2, detail::events::Event::summary, changed);
    EXPECT_THAT(log_in(dir.path()).curves.at("loss"), ElementsAre(FieldsAre(1, 3)));
  }
}

}  // namespace
}  // namespace stoker::testing
