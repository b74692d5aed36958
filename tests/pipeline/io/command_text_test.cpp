// A command's text may hold any secret, so it is shown nowhere.

#include "stoker/pipeline/io/remote/command_text.h"

#include <cstdlib>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "stoker/pipeline/io/remote/names.h"
#include "tests/pipeline/io/reading.h"
#include "tests/pipeline/reading.h"

namespace stoker::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::MatchesRegex;
using ::testing::Not;

TEST(CommandText, TheProgramIsFoundBehindVariablesOrIsTheShell) {
  const std::vector<std::pair<std::string, std::string>> programs{
      {" /usr/bin/curl -H secret", "curl"},
      {"T=secret aws s3", "aws"},
      {"T='a secret' U=\"b c\" cat", "cat"},
      {"T=a\\ secret cat", "cat"},
      {"T=1;echo secret", "echo"},
      {"T=$(echo secret) cat", "sh"},
      {"T=`echo secret` cat", "sh"},
      {"T=${U:-a secret} cat", "sh"},
      {"<secret cat", "sh"},
      {"(cat secret)", "sh"},
      {"'a secret", "sh"}};
  for (const auto& [command, program] : programs) {
    EXPECT_EQ(detail::program_of(command), program) << command;
  }
}

TEST(CommandText, IsShownAsItsProgramAndAHash) {
  const std::string shown = detail::without_secrets("pipe:curl -H secret http://h/x?sig=1");
  EXPECT_THAT(shown, MatchesRegex("pipe:curl#[0-9a-f]{12}"));
  EXPECT_EQ(detail::without_secrets(shown), shown);
  EXPECT_EQ(detail::without_secrets("pipe:curl -H secret http://h/x?sig=2"), shown);
  EXPECT_NE(detail::without_secrets("pipe:curl -H secret http://h/y"), shown);
  EXPECT_EQ(detail::without_secrets("a.tar pipe:curl -H secret http://h/x"), "a.tar " + shown);
  EXPECT_EQ(detail::without_secrets("my-pipe:line"), "my-pipe:line");
}

TEST(CommandText, ReachesNoRowsLocationAndNoState) {
  Stream<Batch> stream = start_flags(
      {"--data=pipe:T=secret echo {a,b}", "--format=text", "--nois_training", "--batch_size=2"});
  const Batch batch = *stream.next();
  EXPECT_THAT(batch.location(1).file, MatchesRegex(R"(pipe:echo#[0-9a-f]{12}\[1\])"));
  EXPECT_THAT(stream.save(), Not(HasSubstr("secret")));
}

TEST(CommandText, IsTakenOutOfWhatTheShellAndTheProgramSay) {
  setenv("STOKER_TEST_PASSWORD", "from-outside", 1);
  for (const char* command : {"pipe:cat --password=hunter2", "pipe:cat 'hunter2",
                              "pipe:cat hunter2 )", "pipe:set -x; T=hunter2 false",
                              "pipe:T=hunter2; cat /x${T}y", "pipe:cat $STOKER_TEST_PASSWORD"}) {
    EXPECT_THAT(
        failure_of([&] { all_of(command); }),
        AllOf(HasSubstr("It said: "), Not(HasSubstr("hunter2")), Not(HasSubstr("outside"))));
  }
  unsetenv("STOKER_TEST_PASSWORD");
  EXPECT_EQ(detail::without_words_of("cat data/a-1.tar", "cat: data/a-1.tar: No such file"),
            "cat: ***: No such file");
}

TEST(CommandText, StillTellsTheFormatByItsEnding) {
  const TempDir folder;
  write_file(folder / "a.txt", "one\n");
  EXPECT_THAT(read_all("pipe:cat " + folder / "a.txt").payloads, ElementsAre("one"));
}

// The release before saved it after four of these lines, when a command's name was its text.
TEST(CommandText, AStateOfVersion1GoesOn) {
  Stream<Batch> stream = start_flags(
      {"--data=pipe:T=secret seq {1,4} 5", "--format=text", "--nois_training", "--interleave=1"},
      read_file(test_data("state-v1-commands.txt")));
  EXPECT_THAT(texts_of(*stream.next(), "text"), ElementsAre("5", "4", "5"));
}

}  // namespace
}  // namespace stoker::testing
