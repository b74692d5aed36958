// What a pattern may and may not match.

#include <filesystem>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/pipeline/io/reading.h"

namespace stoker::testing {
namespace {

namespace fs = std::filesystem;
using detail::File;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

TEST(Patterns, ALocalNameThatLooksRemoteIsAPlainFile) {
  const TempDir folder;
  write_file(folder / "pipe:touch ran", "one");
  write_file(folder / "http:/localhost/x", "two");
  const fs::path before = fs::current_path();
  fs::current_path(folder.path());
  EXPECT_EQ(all_of("pi*"), "one");
  EXPECT_EQ(all_of("pipe:touch ran"), "one");
  EXPECT_EQ(all_of(detail::escape_pattern("pipe:") + "*"), "one");
  EXPECT_THROW(listed("{pipe:touch other,x}"), ConfigError);
  EXPECT_EQ(all_of(detail::list_folder(".").files.at(0)), "one");
  EXPECT_EQ(all_of("htt*//localhost/x"), "two");
  EXPECT_EQ(File("pipe:touch ran", 0, 3).head(3), "one");
  EXPECT_EQ(File("http://localhost/x", 0, 3).head(3), "two");
  EXPECT_THROW(listed(detail::escape_pattern("pipe:touch other")), ConfigError);
  fs::current_path(before);
  EXPECT_FALSE(fs::exists(folder / "ran"));
}

TEST(Patterns, AWildcardMatchesHiddenFilesOnlyWhenAsked) {
  const TempDir folder;
  for (const char* name : {"a.tar", "._a.tar", ".cache/b.tar", "__MACOSX/c.tar", "d/e.tar"}) {
    write_file(folder / name, "");
  }
  EXPECT_THAT(names_of(folder / "*.tar"), ElementsAre(folder / "a.tar"));
  EXPECT_THAT(names_of(folder / "*/*.tar"), ElementsAre(folder / "d/e.tar"));
  EXPECT_THAT(names_of(folder / "._*"), ElementsAre(folder / "._a.tar"));
  EXPECT_THAT(names_of(folder / "__MACOSX/*"), ElementsAre(folder / "__MACOSX/c.tar"));
}

TEST(Patterns, AnotherSchemeIsPointedToACommand) {
  EXPECT_THAT(message_of<ConfigError>([] { listed("ftp://bucket/x"); }), HasSubstr("'pipe:"));
}

}  // namespace
}  // namespace stoker::testing
