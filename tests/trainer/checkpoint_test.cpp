#include "stoker/trainer/checkpoint.h"

#include <set>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "stoker/runtime/error.h"
#include "stoker/trainer/checkpoint/safetensors.h"
#include "tests/support/files.h"
#include "tests/trainer/arrays.h"

namespace stoker::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::ThrowsMessage;

std::string safetensors_file(const std::string& header, const std::string& data) {
  std::string length(8, '\0');
  length[0] = static_cast<char>(header.size() % 256);
  length[1] = static_cast<char>(header.size() / 256);
  return length + header + data;
}

Checkpoint checkpoint_at(std::uint64_t step) {
  return {.step = step,
          .task = R"({"name":"tiny"})",
          .weights = {{"w", array_of<float>({2}, {1, static_cast<float>(step)})},
                      {"count", array_of<std::int64_t>({}, {7})},
                      {"nothing", array_of<float>({0, 3}, {})}},
          .averages = {{"w", array_of<float>({2}, {5, 6})}},
          .optimizer = "momentum",
          .optimizer_state = {{"velocity/w", array_of<float>({2}, {3, 4})}},
          .num_clones = 2,
          .threads_per_clone = 3,
          .worker_replicas = 2,
          .position = "two\nlines",
          .worker_positions = {"two\nlines", "another"},
          .settings = {{"data", "caf\xC3\xA9"}},
          .scores = {{"loss", 0.1}}};
}

TEST(Safetensors, WritesTheLayoutThatTheFormatDescribes) {
  const TempDir dir;
  detail::write_safetensors(dir / "file", {{"a", array_of<std::uint8_t>({1, 2}, {'x', 'y'})},
                                           {"b", array_of<std::int32_t>({}, {0x64636261})}});
  EXPECT_EQ(read_file(dir / "file"),
            safetensors_file(R"({"__metadata__":{"format":"pt"},)"
                             R"("a":{"data_offsets":[4,6],"dtype":"U8","shape":[1,2]},)"
                             R"("b":{"data_offsets":[0,4],"dtype":"I32","shape":[]}}      )",
                             "abcdxy"));
}

TEST(Safetensors, RefusesEachKindOfDamageAndNamesTheFile) {
  const auto entry = [](const std::string& type, const std::string& shape,
                        const std::string& range) {
    return R"({"dtype":)" + type + R"(,"shape":)" + shape + R"(,"data_offsets":)" + range + "}";
  };
  const auto one = [](const std::string& json) {
    return safetensors_file(R"({"a":)" + json + "}", "12345678");
  };
  const std::string f32 = R"("F32")";
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"abc", "cut short"},
      {std::string(16, '\xFF'), "claims a header"},
      {safetensors_file("[]", ""), "not a JSON object"},
      {safetensors_file("{", ""), "not a JSON object"},
      {one("3"), "no valid dtype"},
      {one(entry(R"("C64")", "[1]", "[0,8]")), "type C64"},
      {one(entry(f32, "[-2]", "[0,8]")), "no valid shape"},
      {one(entry(f32, "[2.0]", "[0,8]")), "no valid shape"},
      {one(entry(f32, "[4294967296,4294967296]", "[0,0]")), "impossible shape"},
      {one(entry(f32, "[3]", "[0,8]")), "needs 12"},
      {one(entry(f32, "[2]", "[8,0]")), "no valid data_offsets"},
      {one(entry(f32, "[2]", "[0]")), "no valid data_offsets"},
      {one(entry(f32, "[1]", "[4,8]")), "starts at byte 4"},
      {one(entry(f32, "[1]", "[0,4]")), "lists 4"},
      {one(entry(f32, "[1000000000000]", "[0,4000000000000]")), "lists 4000000000000"},
      {one(entry(f32, "[2]", "[0,8]") + R"(,"b":)" + entry(f32, "[1]", "[4,8]")), "'b' starts"},
  };
  const TempDir dir;
  for (const auto& [bytes, complaint] : cases) {
    write_file(dir / "bad", bytes);
    EXPECT_THAT([&] { detail::read_safetensors(dir / "bad"); },
                ThrowsMessage<Error>(AllOf(HasSubstr(dir / "bad"), HasSubstr(complaint))));
  }
}

TEST(Safetensors, RefusesAFileCutAtAnyByte) {
  const TempDir dir;
  detail::write_safetensors(dir / "whole", checkpoint_at(1).weights);
  const std::string bytes = read_file(dir / "whole");
  for (std::size_t size = 0; size < bytes.size(); ++size) {
    write_file(dir / "cut", bytes.substr(0, size));
    EXPECT_THROW(detail::read_safetensors(dir / "cut"), Error) << size;
  }
}

TEST(Checkpoint, ComesBackWholeFromItsFolderOrEitherFile) {
  const TempDir dir;
  const Checkpoint written = checkpoint_at(10);
  write_checkpoint(dir / "run", checkpoint_at(9));
  write_checkpoint(dir / "run", written);
  for (const char* path :
       {"run", "run/checkpoint-10.json", "run/checkpoint-10.safetensors", "run/checkpoint-10"}) {
    const Checkpoint read = read_checkpoint(dir / path);
    EXPECT_EQ(read.step, 10);
    EXPECT_EQ(read.task, written.task);
    EXPECT_EQ(read.optimizer, "momentum");
    EXPECT_EQ(read.num_clones, 2);
    EXPECT_EQ(read.threads_per_clone, 3);
    EXPECT_EQ(read.position, written.position);
    EXPECT_EQ(read.worker_replicas, 2);
    EXPECT_EQ(read.worker_positions, written.worker_positions);
    EXPECT_EQ(read.settings, written.settings);
    EXPECT_EQ(read.scores, written.scores);
    EXPECT_THAT(differences(read.averages, written.averages), IsEmpty());
    EXPECT_THAT(differences(read.weights, written.weights), IsEmpty());
    EXPECT_THAT(differences(read.optimizer_state, written.optimizer_state), IsEmpty());
  }
}

TEST(Checkpoint, WeightsCanBeReadWithoutTheOtherFiles) {
  const TempDir dir;
  write_checkpoint(dir.path(), checkpoint_at(5));
  fs::remove(dir / "checkpoint-5.optimizer.safetensors");
  EXPECT_EQ(read_checkpoint(dir.path(), CheckpointParts::without_optimizer_state).step, 5);

  fs::remove(dir / "checkpoint-5.json");
  const Checkpoint bare = read_checkpoint(dir / "checkpoint-5.safetensors");
  EXPECT_THAT(bare.task, IsEmpty());
  EXPECT_THAT(floats_of(bare.weights.at("w")), ElementsAre(1, 5));
}

TEST(Checkpoint, ASaveThatFailsHalfwayLeavesTheOneBefore) {
  const TempDir dir;
  write_checkpoint(dir.path(), checkpoint_at(1));
  write_file(dir / "checkpoint-2.safetensors/in-the-way", "");
  EXPECT_THROW(write_checkpoint(dir.path(), checkpoint_at(2)), Error);
  EXPECT_EQ(read_checkpoint(dir.path()).step, 1);
  EXPECT_FALSE(fs::exists(dir / "checkpoint-2.optimizer.safetensors"));
}

TEST(Checkpoint, AChangeToAnyByteGivesTheOneBeforeOrChangesNothingThatIsRead) {
  const TempDir dir;
  write_checkpoint(dir.path(), checkpoint_at(1));
  const Checkpoint newest = checkpoint_at(2);
  write_checkpoint(dir.path(), newest);
  for (const char* part :
       {"json", "safetensors", "averages.safetensors", "optimizer.safetensors"}) {
    const std::string path = dir / (std::string("checkpoint-2.") + part);
    const std::string sound = read_file(path);
    for (std::size_t i = 0; i < sound.size(); ++i) {
      std::string bytes = sound;
      bytes[i] = static_cast<char>(bytes[i] ^ 1);
      write_file(path, bytes);
      int damaged = 0;
      const Checkpoint read =
          read_checkpoint(dir.path(), CheckpointParts::all, [&](const Error&) { ++damaged; });
      const Checkpoint expected = checkpoint_at(2 - damaged);
      ASSERT_EQ(std::tie(read.step, read.task, read.position),
                std::tie(expected.step, expected.task, expected.position))
          << part << i;
      ASSERT_THAT(differences(read.weights, expected.weights), IsEmpty()) << part << i;
      ASSERT_THAT(differences(read.averages, expected.averages), IsEmpty()) << part << i;
      ASSERT_THAT(differences(read.optimizer_state, expected.optimizer_state), IsEmpty())
          << part << i;
    }
    write_file(path, sound);
  }
}

TEST(Checkpoint, AFileOfVersionOneWithEveryPartOpensWhole) {
  const Checkpoint read = read_checkpoint(test_data("checkpoint-v1-whole"));
  const Checkpoint expected = checkpoint_at(10);
  EXPECT_EQ(read.worker_positions, expected.worker_positions);
  EXPECT_EQ(read.settings, expected.settings);
  EXPECT_EQ(read.scores, expected.scores);
  EXPECT_THAT(differences(read.averages, expected.averages), IsEmpty());
}

TEST(Checkpoint, OtherFrameworksFormatsAreNamedWithWhatToDo) {
  const TempDir dir;
  for (const char* name : {"slim/model.ckpt-5.index", "inception_v3.ckpt", "net.pth"})
    write_file(dir / name, "");
  const auto says = [&](const char* path, const char* text) {
    EXPECT_THAT([&] { read_checkpoint(dir / path); }, ThrowsMessage<ConfigError>(HasSubstr(text)))
        << path;
  };
  for (const char* path : {"slim", "slim/model.ckpt-5", "inception_v3.ckpt"})
    says(path, "is TensorFlow's");
  says("net.pth", "safetensors.torch.save_file");
}

TEST(Checkpoint, PruningKeepsTheMostStepsAndOtherPeoplesFilesAndNoLeftovers) {
  const TempDir dir;
  for (const int step : {99, 100, 8, 101}) write_checkpoint(dir.path(), checkpoint_at(step));
  fs::remove(dir / "checkpoint-101.json");  // A save that was killed lacks it.
  for (const char* name :
       {"checkpoint-8-best.json", "checkpoint-7.safetensors", ".checkpoint-101.json.55-0.tmp"}) {
    write_file(dir / name, "");
  }
  prune_checkpoints(dir.path(), 1);
  std::set<std::string> names;
  for (const auto& entry : fs::directory_iterator(dir.path()))
    names.insert(entry.path().filename());
  EXPECT_THAT(names,
              ElementsAre("checkpoint-100.averages.safetensors", "checkpoint-100.json",
                          "checkpoint-100.optimizer.safetensors", "checkpoint-100.safetensors",
                          "checkpoint-7.safetensors", "checkpoint-8-best.json"));
}

TEST(Checkpoint, SaysWhetherItIsMissingDamagedOrTooNew) {
  const TempDir dir;
  const auto read = [&] { read_checkpoint(dir / "run"); };
  EXPECT_THAT(read, ThrowsMessage<ConfigError>(HasSubstr("there is no checkpoint at")));
  fs::create_directory(dir / "run");
  EXPECT_THAT(read, ThrowsMessage<ConfigError>(HasSubstr("holds no checkpoint")));
  write_file(dir / "run/checkpoint-1.json", R"({"format": "stoker-checkpoint", "version": 1, "st)");
  EXPECT_THAT(read, ThrowsMessage<Error>(HasSubstr("checkpoint-1.json is damaged")));
  write_file(dir / "run/checkpoint-1.json", R"({"format": "stoker-checkpoint", "version": 2})");
  EXPECT_THAT(read, ThrowsMessage<ConfigError>(HasSubstr("Use a newer Stoker")));
}

}  // namespace
}  // namespace stoker::testing
