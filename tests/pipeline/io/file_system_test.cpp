// A file system of a user's own.

#include "stoker/pipeline/io/file_system.h"

#include <map>

#include <gmock/gmock.h>

#include "tests/pipeline/reading.h"
#include "tests/support/records.h"

namespace stoker::testing {
namespace {

class MemoryFile final : public RemoteFile {
  class Rest final : public ReadStream {
   public:
    explicit Rest(std::string_view bytes) : bytes_(bytes) {}
    std::size_t read(std::span<std::byte> out) override {
      const std::size_t count = bytes_.copy(reinterpret_cast<char*>(out.data()), out.size());
      bytes_.remove_prefix(count);
      return count;
    }

   private:
    std::string_view bytes_;
  };

 public:
  explicit MemoryFile(std::string bytes)
      : RemoteFile({.size = bytes.size(), .has_ranges = true, .version = "1"}),
        bytes_(std::move(bytes)) {}

  std::unique_ptr<ReadStream> open(std::uint64_t begin, std::uint64_t end,
                                   const std::stop_token& /*stop*/) const override {
    return std::make_unique<Rest>(std::string_view(bytes_).substr(begin, end - begin));
  }

 private:
  std::string bytes_;
};

struct MemoryFiles final : FileSystem {
  std::string_view scheme() const override { return "mem://"; }

  std::vector<std::shared_ptr<const RemoteFile>> stat(
      std::span<const std::string> names, const std::stop_token& /*stop*/) const override {
    std::vector<std::shared_ptr<const RemoteFile>> found;
    for (const std::string& name : names)
      found.push_back(std::make_shared<MemoryFile>(files.at(name)));
    return found;
  }

  std::optional<Strings> list(const std::string& prefix,
                              const std::stop_token& /*stop*/) const override {
    Strings names;
    for (const auto& [name, bytes] : files) {
      if (name.starts_with(prefix)) names.insert(names.begin(), name);
    }
    return names;
  }

  std::map<std::string, std::string> files;
};

class OwnFileSystem : public ::testing::Test {
 protected:
  OwnFileSystem() {
    memory->files = {{"mem://b/data/train/0.tfrecord", tfrecords({"a", "b"})},
                     {"mem://b/data/train/1.tfrecord", tfrecords({"c"})},
                     {"mem://b/data/train/README.md", "Notes"},
                     {"mem://b/data/val/0.tfrecord", tfrecords({"v"})},
                     {"mem://b/data2/0.tfrecord", tfrecords({"other"})}};
  }

  Dataset open(const std::string& pattern, const std::string& split = "auto") const {
    return read(pattern, {.interleave = 1}, {.split = split, .remote = {.file_systems = {memory}}});
  }

  std::shared_ptr<MemoryFiles> memory = std::make_shared<MemoryFiles>();
};

TEST_F(OwnFileSystem, ServesFilesRangesAndWildcards) {
  EXPECT_EQ(read_all(open("mem://b/data/train/1.tfrecord")).payloads, Strings{"c"});
  for (const char* pattern : {"mem://b/data/train/{0..1}.tfrecord", "mem://b/data/tr*/*.tfrecord"})
    EXPECT_EQ(read_all(open(pattern)).payloads, (Strings{"a", "b", "c"})) << pattern;
}

TEST_F(OwnFileSystem, AFolderHasItsSplitsAndItsNotesAreCounted) {
  EXPECT_EQ(read_all(open("mem://b/data")).payloads, (Strings{"a", "b", "c"}));
  EXPECT_EQ(read_all(open("mem://b/data/", "val")).payloads, Strings{"v"});
  EXPECT_TRUE(open("mem://b/data/*/*.tfrecord", "val").catalog()->layout().is_held_out);
  EXPECT_FALSE(open("mem://b/data/*/*.tfrecord").catalog()->layout().is_held_out);
  EXPECT_EQ(open("mem://b/data/train").catalog()->layout().passed_over_files, 1);
}

TEST_F(OwnFileSystem, ItsFoldersOfImagesAreClasses) {
  for (const char* name : {"mem://pets/cat/0.pgm", "mem://pets/dog/0.pgm", "mem://pets/dog/1.pgm"})
    memory->files[name] = "P5 1 1 255\nx";
  EXPECT_EQ(open("mem://pets").catalog()->info().class_names, (Strings{"cat", "dog"}));
  EXPECT_THAT(read_all(open("mem://pets")).labels, ::testing::ElementsAre(0, 1, 1));
}

TEST_F(OwnFileSystem, RangesOfBytesAllowAGlobalShuffle) {
  EXPECT_THAT(read_all(open("mem://b/data").shuffle_globally()).payloads,
              ::testing::UnorderedElementsAre("a", "b", "c"));
}

TEST_F(OwnFileSystem, AGapInASeriesOfShardsIsAnError) {
  memory->files["mem://s/train-00000-of-00002"] = tfrecords({"a"});
  EXPECT_THAT(message_of<DataError>([&] { open("mem://s"); }),
              ::testing::HasSubstr("00001-of-00002"));
}

TEST_F(OwnFileSystem, ALabelsFileNamesTheClasses) {
  memory->files["mem://b/data/labels.txt"] = "cat\ndog\n";
  EXPECT_EQ(open("mem://b/data").catalog()->info().class_names, (Strings{"cat", "dog"}));
}

// The stored cache was filled from a file of this name, size and version with the line "kept".
TEST_F(OwnFileSystem, AShardCacheOfVersionOneIsRead) {
  const TempDir dir;
  std::filesystem::copy(test_data("shard-cache-v1"), dir.path(),
                        std::filesystem::copy_options::recursive);
  const auto lines = [&] {
    return read_all(read("mem://t/a.txt", {},
                         {.remote = {.file_systems = {memory}, .shard_cache = dir.path()}}))
        .payloads;
  };
  memory->files["mem://t/a.txt"] = "anew";
  EXPECT_EQ(lines(), Strings{"kept"});
  memory->files["mem://t/a.txt"] = "changed";
  EXPECT_EQ(lines(), Strings{"changed"});
}

TEST_F(OwnFileSystem, APatternThatMatchesNothingIsRefused) {
  EXPECT_EQ(message_of<ConfigError>([&] { open("mem://b/dat"); }), "no file matches 'mem://b/dat'");
}

}  // namespace
}  // namespace stoker::testing
