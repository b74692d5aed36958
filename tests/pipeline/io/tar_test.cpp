// The members of tar archives, sound and damaged.

#include "stoker/pipeline/io/tar.h"

#include <filesystem>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/pipeline/io/reading.h"

namespace stoker::testing {
namespace {

namespace fs = std::filesystem;
using detail::ByteReader;
using detail::Compression;
using detail::File;
using ::testing::HasSubstr;

// Each member as "name=content".
Strings members_of(File file, Compression compression = Compression::none, std::uint64_t from = 0,
                   std::vector<std::uint64_t>* ends = nullptr) {
  BufferPool pool;
  ByteReader in(std::move(file), compression, pool);
  in.skip(from);
  detail::TarReader tar(in);
  Strings members;
  while (const auto member = tar.next()) {
    if (!in.fill(member->size)) continue;
    members.push_back(member->name + "=" + std::string(in.share(0, member->size).text()));
    if (ends != nullptr) ends->push_back(tar.end_of_member());
  }
  EXPECT_FALSE(tar.next());
  return members;
}

// By GNU tar, in blocks of 512, so that nothing follows the end marker.
std::string tar_of(const std::string& format, const Strings& names) {
  const TempDir folder;
  std::string command = "pipe:tar -b1 -cf - -C " + folder.path() + " --format=" + format;
  for (const std::string& name : names) {
    write_file(folder / name, name.substr(0, 1));
    command += " '" + name + "'";
  }
  return all_of(command);
}

TEST(Tar, CanBeEnteredAtAnyMemberAndTakesNamesAsTheyAre) {
  const std::string long_name(120, 'b');
  for (const char* format : {"gnu", "pax"}) {
    const std::string tar = tar_of(format, {"a", long_name, "pipe:false"});
    std::vector<std::uint64_t> ends;
    Strings expected{"a=a", long_name + "=b", "pipe:false=p"};
    EXPECT_EQ(members_of(File::in_memory(tar), Compression::none, 0, &ends), expected);
    for (const std::uint64_t end : ends) {
      expected.erase(expected.begin());
      EXPECT_EQ(members_of(File::in_memory(compressed(tar, "gzip")), Compression::gzip, end),
                expected);
    }
  }
}

TEST(Tar, ACutAnywhereIsReported) {
  const std::string tar = tar_of("gnu", {"a", std::string(120, 'b')});
  for (const Compression compression : {Compression::none, Compression::gzip, Compression::zstd}) {
    const std::string file = compressed(tar, to_string(compression));
    for (std::size_t size = 0; size < file.size(); ++size) {
      ASSERT_THROW(members_of(File::in_memory(file.substr(0, size)), compression), detail::CutShort)
          << to_string(compression) << " " << size;
    }
  }
}

TEST(Tar, EveryDialectOfTheCorpusReadsAlikeAsAStreamAndReportsACut) {
  if (!fs::exists(corpus())) GTEST_SKIP() << "no corpus";
  for (const auto& entry : fs::directory_iterator(corpus() / "tar/dialects")) {
    SCOPED_TRACE(entry.path());
    const std::string tar = read_file(entry.path());
    EXPECT_EQ(
        members_of(File(listed("pipe:gzip <" + entry.path().string()).at(0)), Compression::gzip),
        members_of(File::in_memory(tar)));
    for (std::size_t size = 0; size < tar.find_last_not_of('\0') + 1024; size += 64) {
      EXPECT_THROW(members_of(File::in_memory(tar.substr(0, size))), detail::CutShort) << size;
    }
  }
}

TEST(Tar, ZerosInPlaceOfAMemberAreNoEnd) {
  const std::string tar = tar_of("ustar", {"a", "b", "c", "d"});
  for (const std::size_t zeros : {512, 1536}) {
    const std::string damaged = std::string(tar).replace(1024, zeros, zeros, '\0');
    EXPECT_THAT(message_of<DataError>([&] { members_of(File::in_memory(damaged)); }),
                HasSubstr("all zeros"));
  }
  EXPECT_EQ(members_of(File::in_memory(tar + tar + std::string(700, 's'))).size(), 8);
  EXPECT_THROW(members_of(File::in_memory(tar + tar.substr(0, 400))), detail::CutShort);
}

TEST(Tar, ACommandThatFailsAfterTheEndMarkerIsStillAnError) {
  const TempDir folder;
  write_file(folder / "tar", tar_of("ustar", {"a"}) + content());
  const DataFile file = listed("pipe:cat " + folder / "tar" + "; exit 7").at(0);
  EXPECT_THAT(failure_of([&] { members_of(File(file)); }), HasSubstr("status 7"));
}

}  // namespace
}  // namespace stoker::testing
