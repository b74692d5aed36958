// A state knows its data by samples of the bytes, as well as by names and sizes.

#include "stoker/pipeline/io/content_sample.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/pipeline/io/loopback_server.h"
#include "tests/pipeline/reading.h"
#include "tests/support/records.h"

namespace stoker::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

class Rewritten : public ::testing::Test {
 protected:
  static std::string state_after_a_batch(const Strings& flags) {
    Stream<Batch> stream = start_flags(flags);
    stream.next();
    return stream.save();
  }

  static std::string refusal(const Strings& flags, const std::string& state) {
    return message_of<StateMismatch>([&] { start_flags(flags, state); });
  }

  // Lines of eight bytes.
  static std::string numbered_lines(int count) {
    std::string text;
    for (int i = 0; i < count; ++i) text += std::to_string(1'000'000 + i) + "\n";
    return text;
  }

  TempDir folder;
};

TEST_F(Rewritten, FilesOfEveryFormatRefuseTheState) {
  struct Case {
    std::string name;
    std::string before;
    std::string after;
  };
  const auto tar = [](const char* one, const char* other) {
    return tar_file(one, "1") + tar_file(other, "2") + tar_end();
  };
  for (const Case& each : {Case{"a.txt", "1\n2\n", "2\n1\n"},
                           Case{"a.tfrecord", tfrecords({"x", "y"}), tfrecords({"y", "x"})},
                           Case{"a.tar", tar("x.id", "y.id"), tar("y.id", "x.id")},
                           Case{"a.npy", npy("'|u1'", "(2,)", "xy"), npy("'|u1'", "(2,)", "yx")}}) {
    for (const char* order : {"--noshuffle", "--shuffle=global"}) {
      const Strings flags{"--data=" + folder / each.name, "--batch_size=1", order};
      write_file(folder / each.name, each.before);
      const std::string state = state_after_a_batch(flags);
      write_file(folder / each.name, each.after);
      EXPECT_THAT(refusal(flags, state), HasSubstr("the same names and sizes")) << each.name;
    }
  }
}

TEST_F(Rewritten, OneShardOfManyRefusesItAlsoWhereFilesAreDealtOutOrMixed) {
  const std::string lines = numbered_lines(4000);
  for (int i = 0; i < 70; ++i) write_file(folder / ("a/" + std::to_string(i) + ".txt"), lines);
  write_file(folder / "b.txt", "b\n");
  const std::string data = "--data=" + folder / "a";
  for (const Strings& flags : {Strings{data}, Strings{data, "--shard=files", "--worker_replicas=2"},
                               Strings{data, "--data=" + folder / "b.txt", "--data_weights=1,1"}}) {
    write_file(folder / "a/41.txt", lines);
    const std::string state = state_after_a_batch(flags);
    // Its first 2K stay, as a header would.
    write_file(folder / "a/41.txt",
               lines.substr(0, 2048) + lines.substr(4096) + lines.substr(2048, 2048));
    EXPECT_THAT(refusal(flags, state), HasSubstr("other bytes")) << flags.back();
  }
}

TEST_F(Rewritten, DataBeginsANewEpochForAHostThatAsksForThat) {
  for (const bool global : {false, true}) {
    const Strings flags{"--data=" + folder / "a.txt", "--batch_size=3",
                        global ? "--shuffle=global" : "--noshuffle"};
    write_file(folder / "a.txt", "1\n2\n");
    Input input = make_input(parse_input_options(flags));
    input.run.state = state_after_a_batch(flags);
    write_file(folder / "a.txt", "2\n1\n");
    bool told = false;
    input.run.on_other_data = [&] { told = true; };
    const Batch batch = *std::move(input.batches).start(input.run).next();
    EXPECT_TRUE(told);
    EXPECT_EQ(batch.identity(0).epoch, batch.identity(1).epoch);
    if (global) {
      EXPECT_EQ(batch.identity(0).epoch, 1);
    }
  }
}

TEST_F(Rewritten, TheSameBytesGoOnFromAnotherFolderOrAServer) {
  const auto flags = [](const std::string& data) {
    return Strings{"--data=" + data, "--noshuffle", "--batch_size=1"};
  };
  const std::string lines = numbered_lines(1000);
  write_file(folder / "a.txt", lines);
  const std::string state = state_after_a_batch(flags(folder / "a.txt"));
  write_file(folder / "copy/a.txt", lines);
  const LoopbackServer server([&](const Request& request) {
    return Reply{request.target == "/a.txt" ? lines : lines.substr(8) + lines.substr(0, 8)};
  });
  for (const std::string& data : {folder / "copy/a.txt", server.url("a.txt")}) {
    EXPECT_THAT(texts_of(*start_flags(flags(data), state).next(), "text"), ElementsAre("1000001"));
  }
  EXPECT_THAT(refusal(flags(server.url("other/a.txt")), state), HasSubstr("other bytes"));
}

TEST_F(Rewritten, TheOutputOfACommandRefusesItToo) {
  const Strings flags{"--data=pipe:cat " + folder / "a.txt", "--noshuffle", "--batch_size=1"};
  write_file(folder / "a.txt", "1\n2\n");
  const std::string state = state_after_a_batch(flags);
  write_file(folder / "a.txt", "2\n1\n");
  EXPECT_THAT(refusal(flags, state), HasSubstr("other bytes"));
}

TEST_F(Rewritten, FindingOutTakesNoPassOverTheData) {
  write_file(folder / "a.txt", std::string(std::size_t{8} << 20U, 'x'));
  const std::vector<DataFile> files{{folder / "a.txt", std::size_t{8} << 20U}};
  const std::size_t before = bytes_read_so_far();
  EXPECT_EQ(detail::sample_content(files).size(), 2);
  EXPECT_LT(bytes_read_so_far() - before, 300'000);
}

// The file also pins which bytes are sampled, and how they are hashed.
TEST_F(Rewritten, AStateOfVersion2GoesOn) {
  write_file(folder / "a.txt", numbered_lines(40'000));
  Stream<Batch> stream =
      start_flags({"--data=" + folder / "a.txt", "--noshuffle", "--batch_size=1"},
                  read_file(test_data("state-v2.txt")));
  EXPECT_THAT(texts_of(*stream.next(), "text"), ElementsAre("1000064"));
}

}  // namespace
}  // namespace stoker::testing
