#include <algorithm>
#include <csignal>
#include <filesystem>
#include <string>
#include <thread>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/resource.h>

#include "stoker/pipeline/image/cache/folder_store.h"
#include "stoker/pipeline/image/cache/memory_store.h"
#include "tests/support/records.h"

namespace stoker::testing {
namespace {

namespace fs = std::filesystem;
using detail::CacheCounters;
using detail::FolderStore;
using detail::MemoryStore;
using detail::Store;
using ::testing::HasSubstr;

constexpr const char* absent = "(absent)";

// "label height x width x channels: pixels"
std::string found(const Store& store, std::uint64_t number) {
  Store::Scratch scratch;
  const std::optional<image::LabelledImage> image = store.find(number, scratch);
  if (!image) return absent;
  const auto& [bytes, height, width, channels] = image->pixels;
  return std::to_string(image->label) + " " + std::to_string(height) + "x" + std::to_string(width) +
         "x" + std::to_string(channels) + ": " +
         std::string(reinterpret_cast<const char*>(bytes.data()), bytes.size());
}

void add(Store& store, int number, int width = 5) {
  const std::string pixels = noise(width, number);
  store.add(number, {{std::as_bytes(std::span(pixels)), 1, width, 1}, number});
}

std::string added(int number, int width = 5) {
  return std::to_string(number) + " 1x" + std::to_string(width) + "x1: " + noise(width, number);
}

// Each thread goes through the same numbers from another start, and adds what it does not find.
void race(const std::vector<Store*>& stores, int count) {
  std::vector<std::jthread> threads;
  threads.reserve(stores.size());
  for (Store* store : stores) {
    threads.emplace_back([store, count, first = std::ssize(threads) * 7] {
      for (int i = 0; i < count; ++i) {
        const auto number = static_cast<int>((first + i) % count);
        if (!store->expect(number)) add(*store, number, 1 + number % 50);
        EXPECT_EQ(found(*store, number), added(number, 1 + number % 50));
      }
    });
  }
}

TEST(MemoryStore, ThreadsThatAddAndFindAtOnceLoseNothing) {
  CacheCounters counters;
  MemoryStore store(counters);
  race({&store, &store, &store, &store}, 5000);
  EXPECT_EQ(counters.stored, 5000);
  EXPECT_EQ(found(store, 5000), absent);
}

TEST(MemoryStore, KeepsTheFirstImagesThatFitUnderItsLowestLimit) {
  CacheCounters counters;
  MemoryStore store(counters);
  store.limit_memory(1'000'000);
  store.limit_memory(9'000'000);
  add(store, 500, 1'000'001);
  for (int number = 0; number < 400; ++number) add(store, number, 3000);
  EXPECT_LE(store.held_bytes(), 1'000'000);
  EXPECT_EQ(counters.bytes, store.held_bytes());
  EXPECT_GT(counters.stored, 280);  // Of the 333 that would fill it.
  for (int number = 0; number < 400; ++number) {
    EXPECT_EQ(found(store, number),
              std::cmp_less(number, counters.stored.load()) ? added(number, 3000) : absent);
  }
  EXPECT_THAT(counters.statistics().problem, HasSubstr("Raise memory_budget"));
}

class Folder : public ::testing::Test {
 protected:
  FolderStore open(std::uint64_t key = 1) { return {dir.path(), key, "about", counters}; }
  std::string file(const std::string& name) const { return dir / ("v1-0000000000000001/" + name); }

  // How many of the first `count` images a new store has. None may be a wrong one.
  int sound(int count) {
    const FolderStore store = open();
    int total = 0;
    for (int number = 0; number < count; ++number) {
      const std::string image = found(store, number);
      EXPECT_THAT(image, ::testing::AnyOf(added(number), absent));
      total += image == absent ? 0 : 1;
    }
    return total;
  }

  void fill(int count) {
    FolderStore store = open();
    for (int number = 0; number < count; ++number) {
      if (found(store, number) == absent) add(store, number);
    }
  }

  TempDir dir;
  CacheCounters counters;
};

// The files were written from the description in folder_store.h, by another program.
TEST_F(Folder, OfVersionOneIsRead) {
  fs::copy(test_data("cache-v1"), dir.path(), fs::copy_options::recursive);
  const FolderStore store = open(0x0123456789abcdef);
  EXPECT_EQ(found(store, 0), "7 1x2x3: RGBrgb");
  EXPECT_EQ(found(store, 1), absent);
  EXPECT_EQ(found(store, 2), "-1 3x2x1: abcdef");
  EXPECT_EQ(found(store, 3), "1000 1x1x1: z");
  EXPECT_EQ(found(store, 4), absent);
  EXPECT_EQ(counters.bytes, 13);
  EXPECT_EQ(counters.damaged, 0);
}

TEST_F(Folder, AFlippedByteAnywhereCostsItsOneImage) {
  fill(3);
  for (const std::string& path : {file("index"), file("pixels-0")}) {
    const std::string whole = read_file(path);
    for (std::size_t at = 0; at < whole.size(); ++at) {
      std::string flipped = whole;
      flipped[at] = static_cast<char>(~flipped[at]);
      write_file(path, flipped);
      EXPECT_EQ(sound(3), 2) << path << " at " << at;
    }
    write_file(path, whole);
  }
  EXPECT_EQ(counters.damaged, 3 * (32 + 5));
}

TEST_F(Folder, AFileCutAnywhereLosesWhatIsBehindTheCutAndIsMended) {
  for (const auto& [name, each] : {std::pair("index", 32), std::pair("pixels-0", 5)}) {
    for (int size = 0; size < 3 * each; ++size) {
      fs::remove_all(file(""));
      fill(3);
      fs::resize_file(file(name), size);
      EXPECT_EQ(sound(3), size / each) << name << " at " << size;
      fill(3);
      EXPECT_EQ(sound(3), 3);
    }
  }
}

TEST_F(Folder, AFileThatShrinksWhileItIsOpenGivesMisses) {
  FolderStore store = open();
  add(store, 0);
  EXPECT_EQ(found(store, 0), added(0));
  fs::resize_file(file("pixels-0"), 0);
  EXPECT_EQ(found(store, 0), absent);
  add(store, 1);
  EXPECT_EQ(found(store, 0), absent);
  EXPECT_EQ(found(store, 1), added(1));
}

// Otherwise each epoch would store every image again, in a file that nobody can see.
TEST_F(Folder, ThatIsRemovedDuringARunStillGivesWhatTheRunStored) {
  FolderStore store = open();
  add(store, 0);
  fs::remove_all(file(""));
  add(store, 1);
  EXPECT_EQ(found(store, 0), added(0));
  EXPECT_EQ(found(store, 1), added(1));
}

TEST_F(Folder, AFileThatIsReplacedDuringARunHidesNothingThatTheRunStores) {
  fill(1);
  FolderStore store = open();
  EXPECT_EQ(found(store, 0), added(0));
  fs::remove(file("pixels-0"));
  add(store, 1);
  EXPECT_EQ(found(store, 1), added(1));
}

TEST_F(Folder, SoundEntriesInTheWrongPlaceAreRefused) {
  fill(2);
  fs::copy(file(""), dir / "v1-0000000000000002");
  EXPECT_EQ(found(open(2), 0), absent);
  const std::string index = read_file(file("index"));
  write_file(file("index"), index.substr(32) + index.substr(0, 32));
  EXPECT_EQ(sound(2), 0);
}

TEST_F(Folder, WritersAtOnceSeeEachOthersImagesAndLaterOnesAddNoFiles) {
  {
    FolderStore first = open();
    FolderStore second = open();
    add(first, 1000);
    add(second, 1001);
    EXPECT_EQ(found(second, 1000), added(1000));
    race({&first, &first, &second, &second}, 300);
  }
  for (int run = 0; run < 3; ++run) {
    FolderStore later = open();
    add(later, 2000 + run);
    EXPECT_EQ(found(later, 1001), added(1001));
  }
  EXPECT_TRUE(fs::exists(file("pixels-1")));
  EXPECT_FALSE(fs::exists(file("pixels-2")));
}

TEST_F(Folder, HasImagesFromMoreWritersThanItKeepsFilesOpenFor) {
  std::vector<std::unique_ptr<FolderStore>> writers;
  for (int number = 0; number < 70; ++number) {
    add(*writers.emplace_back(std::make_unique<FolderStore>(dir.path(), 1, "", counters)), number);
  }
  EXPECT_EQ(sound(70), 70);
}

// Makes writes fail part of the way through, as on a full disk.
class FileSizeLimit {
 public:
  explicit FileSizeLimit(rlim_t bytes) {
    getrlimit(RLIMIT_FSIZE, &before_);
    const rlimit lower{bytes, before_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &lower);
  }
  FileSizeLimit(const FileSizeLimit&) = delete;
  FileSizeLimit& operator=(const FileSizeLimit&) = delete;
  ~FileSizeLimit() { setrlimit(RLIMIT_FSIZE, &before_); }

 private:
  rlimit before_{};
};

TEST_F(Folder, AWriteThatFailsEndsTheStoringAndNotTheFinding) {
  FolderStore store = open();
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  {
    const FileSizeLimit limit(2500);
    for (int number = 0; number < 4; ++number) add(store, number, 1000);
  }
  std::signal(SIGXFSZ, handler);
  add(store, 4);
  EXPECT_EQ(counters.stored, 2);
  EXPECT_EQ(found(store, 1), added(1, 1000));
  EXPECT_EQ(found(store, 2), absent);
  EXPECT_THAT(counters.statistics().problem, HasSubstr("File too large"));
}

TEST_F(Folder, StopsShortOfALimitThatWouldKillTheProcess) {
  {
    const FileSizeLimit limit(100);
    fill(10);
  }
  EXPECT_EQ(sound(10), 3);
  EXPECT_THAT(counters.statistics().problem, HasSubstr("ulimit -f"));
}

TEST_F(Folder, ThatIsReadOnlyGivesWhatItHas) {
  fill(2);
  fs::permissions(dir.path(), fs::perms(0755));
  fs::permissions(file("index"), fs::perms(0444));
  fs::permissions(file("pixels-0"), fs::perms(0444));
  fs::permissions(file(""), fs::perms(0555));
  const bool is_root = geteuid() == 0;  // Whom no permission stops.
  if (is_root && seteuid(65534) != 0) GTEST_SKIP() << "there is no other user to be";
  fill(3);
  const int count = sound(3);
  ASSERT_TRUE(!is_root || seteuid(0) == 0);
  fs::permissions(file(""), fs::perms::owner_all);
  EXPECT_EQ(count, 2);
  EXPECT_THAT(counters.statistics().problem, HasSubstr("Permission denied"));
}

}  // namespace
}  // namespace stoker::testing
