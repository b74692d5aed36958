#include <filesystem>
#include <string>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "stoker/pipeline/input.h"
#include "stoker/tools/dump/npy_dump.h"
#include "tests/support/files.h"

namespace stoker::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::FieldsAre;
using ::testing::HasSubstr;

class Dumping : public ::testing::Test {
 protected:
  // Appends three lines of text, in two batches whose longest lines differ.
  NpyDump dump_lines() const {
    write_file(dir / "lines.txt", "a\nbc\ndef\n");
    Input input = make_input({.data = {dir / "lines.txt"}, .is_training = false, .batch_size = 2});
    NpyDump dump(dir / "out", input.fields);
    for (const Batch& batch : std::move(input.batches).start(input.run)) dump.append(batch);
    return dump;
  }

  TempDir dir;
};

TEST_F(Dumping, PadsAllTheRowsToTheLongest) {
  EXPECT_THAT(dump_lines().commit(),
              ElementsAre(FieldsAre("text", dir / "out/text.npy", Shape{3, 3}, false),
                          FieldsAre("text_shape", dir / "out/text_shape.npy", Shape{3, 1}, false)));
  EXPECT_THAT(read_file(dir / "out/text.npy"),
              AllOf(HasSubstr("'|u1'"), EndsWith(std::string("\na\0\0bc\0def", 10))));
}

TEST_F(Dumping, LeavesNoFileWithoutACommit) {
  dump_lines();
  EXPECT_TRUE(std::filesystem::is_empty(dir / "out"));
}

TEST_F(Dumping, KeepsAFieldsFileInsideTheFolder) {
  EXPECT_THAT(NpyDump::files_for("out", std::vector<Field>{{.name = "../a/b"}}),
              ElementsAre("out/.._a_b.npy"));
}

TEST_F(Dumping, RefusesTwoFieldsThatWouldShareAFile) {
  const std::vector<Field> fields{{.name = "a/b"}, {.name = "a_b"}};
  EXPECT_THAT([&] { NpyDump(dir / "out", fields); },
              ::testing::ThrowsMessage<ConfigError>(HasSubstr("a_b.npy")));
}

}  // namespace
}  // namespace stoker::testing
