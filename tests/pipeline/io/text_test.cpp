// Text is UTF-8, in settings and in data.

#include "stoker/pipeline/io/text.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "stoker/pipeline/core/suggest.h"
#include "stoker/runtime/messages/utf8.h"
#include "tests/pipeline/reading.h"
#include "tests/support/records.h"

namespace stoker::testing {
namespace {

using namespace std::string_literals;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

Contents lines_in(const std::string& text) {
  const TempDir folder;
  write_file(folder / "a.txt", text);
  return read_all(folder / "a.txt");
}

TEST(Text, ASettingsFileMayHaveAByteOrderMarkAndAnyLineEnds) {
  const TempDir folder;
  write_file(folder / "a", "\uFEFFé\r\nb\rc\n");
  EXPECT_EQ(detail::read_text_file(folder / "a"), "é\nb\nc\n");
}

TEST(Text, ASettingsFileInAnotherEncodingIsAnErrorThatNamesIt) {
  const TempDir folder;
  for (const std::string& bytes : {"caf\xe9"s, "\xff\xfez\0"s, "z\0\n\0"s, "\xed\xa0\x80"s}) {
    write_file(folder / "a", bytes);
    EXPECT_EQ(message_of<ConfigError>([&] { detail::read_text_file(folder / "a"); }),
              folder / "a" + " is not text in UTF-8. Save it as UTF-8.");
  }
}

TEST(Text, ANameIsShownWithAMarkForEachByteThatIsNoCharacter) {
  EXPECT_EQ(detail::as_utf8("é\xe9z\xc0\x80\xe2\x82"), "é\uFFFDz\uFFFD\uFFFD\uFFFD\uFFFD");
}

TEST(Text, ALineInAnotherEncodingIsABadRecord) {
  const Contents found = lines_in("café\ncaf\xe9\nlast");
  EXPECT_THAT(found.payloads, ElementsAre("café", "last"));
  EXPECT_THAT(found.problems,
              ElementsAre(HasSubstr("a.txt: record 1 at byte 6: the line is not UTF-8")));
}

TEST(Text, AFileInUtf16GivesNoLine) {
  for (const std::string& bytes : {"\xff\xfey\0\n\0z\0"s, "y\0\n\0z\0"s, "\0y\0\n\0z"s}) {
    const Contents found = lines_in(bytes);
    EXPECT_THAT(found.payloads, IsEmpty());
    EXPECT_THAT(found.problems, ElementsAre(AllOf(HasSubstr("a.txt"), HasSubstr("UTF-8"))));
  }
}

TEST(Text, LinesThatEndInCrAloneAreRefusedByName) {
  for (const std::string& text :
       {"1\r2\r3\r"s, "1\r2\r3"s, "1\r2\r3\r\n"s, compressed("1\r2\r", "gzip"),
        std::string(300'000, 'x') + "\r2"}) {
    const Contents found = lines_in(text);
    EXPECT_THAT(found.payloads, IsEmpty());
    EXPECT_THAT(found.problems, ElementsAre(HasSubstr("the line ends are CR alone")));
  }
}

TEST(Text, AStrayCrAmongOtherLinesIsPartOfItsLine) {
  EXPECT_THAT(lines_in("a\rb\nc\rd").payloads, ElementsAre("a\rb", "c\rd"));
}

TEST(Suggestions, FindTheNearestName) {
  const std::vector<std::string> names{"batch_size", "num_preprocessing_threads"};
  EXPECT_EQ(detail::nearest_name("bach-size", names), "batch_size");
  EXPECT_EQ(detail::nearest_name("threads", names), "num_preprocessing_threads");
  EXPECT_EQ(detail::nearest_name("colour", names), "");
}

}  // namespace
}  // namespace stoker::testing
