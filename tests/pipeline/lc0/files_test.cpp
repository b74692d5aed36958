// Finding chunks, the tensors that their records become, and damage.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include "stoker/pipeline/dataset.h"
#include "stoker/pipeline/io/tar.h"
#include "stoker/pipeline/io/windows_paths.h"
#include "stoker/pipeline/lc0/positions.h"
#include "stoker/pipeline/lc0/run_inflater.h"
#include "stoker/tools/inspect/inspect.h"
#include "tests/pipeline/lc0/chunks.h"
#include "tests/support/program.h"
#include "tests/support/sha256.h"
#include "tests/support/streams.h"

namespace stoker::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Floats = std::vector<float>;

Floats row_of(const Batch& batch, const char* field, std::size_t row = 0) {
  const Array one = batch[field].slice(row, row + 1);
  return {one.as<float>().begin(), one.as<float>().end()};
}

std::string bits_of(const Floats& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float)};
}

Batch batch_of(const std::string& chunk) {
  const TempDir dir;
  write_file(dir / "chunk", chunk);
  return *start(in_order(dir / "chunk")).next();
}

std::vector<int> numbers_in(const InputOptions& options) {
  std::vector<int> numbers;
  for (const Seen& row : rows_of(options)) numbers.push_back(row.number);
  return numbers;
}

void shell(const std::string& folder, const std::string& command) {
  // NOLINTNEXTLINE(bugprone-command-processor): the text is the test's own.
  ASSERT_EQ(std::system(("cd '" + folder + "' && " + command).c_str()), 0) << command;
}

TEST(Lc0Tensors, MatchTheOfficialTrainersBitForBit) {
  if (!fs::exists(corpus() / "lc0")) GTEST_SKIP() << "no corpus";
  std::size_t files = 0;
  for (const auto& entry : fs::directory_iterator(corpus() / "lc0" / "golden")) {
    if (entry.path().extension() != ".json") continue;
    ++files;
    SCOPED_TRACE(entry.path());
    const auto golden = nlohmann::json::parse(read_file(entry.path()));
    InputOptions options = in_order(corpus() / "lc0" / golden["chunk"].get<std::string>());
    options.batch_size = 512;
    options.lc0.input_format = golden["input_format"].get<std::uint32_t>();
    const Batch batch = *start(options).next();
    ASSERT_EQ(batch.size(), golden["records"].size());
    for (std::size_t row = 0; row < batch.size(); ++row) {
      const nlohmann::json& wanted = golden["records"][row];
      ASSERT_EQ(sha256(bits_of(row_of(batch, "planes", row))), wanted.value("planes_sha256", ""))
          << row;
      ASSERT_EQ(sha256(bits_of(row_of(batch, "policy", row))), wanted.value("policy_sha256", ""))
          << row;
      ASSERT_EQ(bits_of(row_of(batch, "winner", row)), bits_of(wanted["winner"])) << row;
      ASSERT_EQ(bits_of(row_of(batch, "q", row)), bits_of(wanted["q"])) << row;
      ASSERT_EQ(row_of(batch, "plies_left", row)[0], wanted["plies_left"].get<float>()) << row;
    }
  }
  EXPECT_GE(files, 18);
}

TEST(Lc0Tensors, EachVersionGivesTheTargetsThatItHas) {
  for (int version = 3; version <= 7; ++version) {
    SCOPED_TRACE(version);
    const Position position{
        .version = version, .state = {0, 0, 0, 0, 0, 0, 17}, .result = -1, .plies_left = 40};
    const Batch batch = batch_of(position.bytes() + position.bytes());
    ASSERT_EQ(batch.size(), 2);
    Floats policy(1858, version == 3 ? 0 : -1);
    for (const auto& [move, share] : position.policy) policy[move] = share;
    EXPECT_EQ(row_of(batch, "policy", 1), policy);
    EXPECT_EQ(row_of(batch, "winner", 1),
              (version < 6 ? Floats{0, 0, 1} : Floats{0.125, 0.25, 0.625}));
    EXPECT_EQ(row_of(batch, "q", 1),
              (version < 4 ? Floats{0.5, 0, 0.5} : Floats{0.625, 0.25, 0.125}));
    EXPECT_EQ(row_of(batch, "plies_left", 1)[0], version < 5 ? 17 : 40);
    EXPECT_THAT(batch["planes"].shape(), ElementsAre(2, 112, 8, 8));
    EXPECT_THAT(batch["plies_left"].shape(), ElementsAre(2));
  }
}

TEST(Lc0Tensors, AnyPlanesAndAnyPolicyComeThroughUnchanged) {
  Position position{.policy = {{3, -0.0F}, {4, NAN}}, .planes = noise(832, 1)};
  position.planes.replace(104, 104, position.planes.substr(0, 104));  // A ply that moved nothing.
  position.planes.replace(400, 16, std::string(16, '\0'));
  for (std::size_t move = 5; move < 1858; ++move)
    position.policy.emplace_back(move, 1.0 / static_cast<double>(move));
  const Batch batch = batch_of(position.bytes());
  EXPECT_EQ(bits_of(row_of(batch, "policy")), position.bytes().substr(8, 7432));
  const Floats planes = row_of(batch, "planes");
  for (std::size_t cell = 0; cell < std::size_t{104} * 64; ++cell) {
    const auto byte = static_cast<unsigned char>(position.planes[cell / 8]);
    ASSERT_EQ(planes[cell], (byte >> (7 - cell % 8)) & 1U) << cell;
  }
}

TEST(Lc0Tensors, TheLastPlanesFollowTheInputFormat) {
  const auto last_planes = [](int format, std::array<std::uint8_t, 7> state) {
    const Floats all =
        row_of(batch_of(Position{.format = format, .state = state}.bytes()), "planes");
    return Floats(all.end() - 512, all.end());
  };
  const auto filled = [](std::initializer_list<float> values) {
    Floats planes;
    for (const float value : values) planes.insert(planes.end(), 64, value);
    return planes;
  };
  EXPECT_EQ(last_planes(1, {1, 0, 0, 1, 1, 198, 128}), filled({1, 0, 0, 1, 1, 2, 0, 1}));

  const auto with_rooks = [](Floats planes) {
    planes[0] = planes[56 + 1] = planes[64 + 7] = planes[64 + 56 + 6] = 1;
    return planes;
  };
  EXPECT_EQ(last_planes(2, {1, 128, 2, 64, 1, 99, 0}),
            with_rooks(filled({0, 0, 0, 0, 1, 1, 0, 1})));
  for (const int format : {3, 4, 5, 132, 133}) {
    const float rule50 = format == 3 ? 1 : 0.99F;
    Floats wanted = with_rooks(filled({0, 0, 0, 0, 0, rule50, format > 5 ? 1.0F : 0.0F, 1}));
    wanted[4 * 64 + 56 + 2] = 1;
    EXPECT_EQ(last_planes(format, {1, 128, 2, 64, 4, 99, 128}), wanted) << format;
  }
}

TEST(Lc0Tensors, TheBuilderGivesStoredRecordsOrTheSameTensors) {
  const TempDir dir;
  const std::string path = write_game(dir.path(), 1, 3);
  EXPECT_EQ(collect(read(path).records()).at(1).bytes.text(), game(102, 1));

  const auto whole = [](const Record& record, Context&) { return record.bytes.size() == 8356; };
  const Batch packed = *read(path).map(lc0::positions()).batch(3).start().next();
  const Batch stored = *read(path).filter(whole).map(lc0::positions()).batch(3).start().next();
  for (const Batch::Entry& field : packed.fields()) {
    EXPECT_EQ(row_of(stored, field.name.c_str(), 2), row_of(packed, field.name.c_str(), 2));
  }
  EXPECT_EQ(to_string(packed.location(2)), path + ": record 2 at byte 16712");
  EXPECT_THAT(message_of<ConfigError>([&] { read(path).map(image::none()).batch(1); }),
              HasSubstr("chess positions"));
}

TEST(Lc0Files, AreFoundInAnyCompressionAtAnyDepthAmongOtherFiles) {
  const TempDir dir;
  write_file(dir / "data/a/1", game(1, 2));
  write_file(dir / "data/a/deeper/2.bin", compressed(game(3, 1, {.version = 7}), "zstd"));
  write_file(dir / "data/b/3.gz", compressed(game(4, 1, {.version = 5}), "gzip") +
                                      compressed(game(5, 1, {.version = 5}), "gzip"));
  for (const char* other : {"LICENSE", "b/net.pb.gz", "b/3.gz:Zone.Identifier", "b/.4.gz"}) {
    write_file(dir / "data/" + other, "something else");
  }
  fs::create_directories(dir / "data/empty");
  fs::create_directory_symlink("..", dir / "data/a/loop");
  for (const char* pattern : {"data", "data/"}) {
    EXPECT_THAT(numbers_in(in_order(dir / pattern)), ElementsAre(1, 2, 3, 4, 5)) << pattern;
  }
  fs::remove(dir / "data/a/loop");
  EXPECT_THAT(numbers_in(in_order(dir / "data/*/")), ElementsAre(1, 2, 3, 4, 5));
  EXPECT_THAT(numbers_in(in_order(dir / "data/b/*")), ElementsAre(4, 5));
  EXPECT_THAT(numbers_in(in_order(dir.path() + R"(\data\b\*.gz)")), ElementsAre(4, 5));
}

TEST(Lc0Files, AreReadInsideTarArchivesOfEveryDialect) {
  const TempDir dir;
  const std::string folder = std::string(60, 'a') + "/" + std::string(60, 'b');
  write_file(dir / "LICENSE", "ODbL");
  write_game(dir / folder, 1, 2);
  write_file(dir / folder + "/training.2", game(201, 1));
  fs::create_hard_link(write_game(dir.path(), 3, 1), dir / "training.4.gz");
  for (const std::string format : {"gnu", "pax", "ustar"}) {
    shell(dir.path(), "tar --sort=name --format=" + format + " -cf games LICENSE aaa* training.*");
    EXPECT_THAT(numbers_in(in_order(dir / "games")), ElementsAre(101, 102, 201, 301, 301))
        << format;
    EXPECT_EQ(start(in_order(dir / "games")).next()->location(1).file,
              dir / "games/" + folder + "/training.1.gz");
  }
  shell(dir.path(), "gzip games && tar -cf other.tar LICENSE");
  EXPECT_THAT(message_of<DataError>([&] { read(dir / "games.gz"); }),
              HasSubstr("Put it on a disk, decompressed"));
  EXPECT_THAT(message_of<DataError>([&] { read(dir / "other.tar", {}, {.format = "lc0"}); }),
              HasSubstr("no Lc0 chunks"));
}

TEST(Tar, ListsTheFilesThatTarItselfUnpacks) {
  if (!fs::exists(corpus() / "tar")) GTEST_SKIP() << "no corpus";
  for (const auto& entry : fs::directory_iterator(corpus() / "tar" / "dialects")) {
    SCOPED_TRACE(entry.path());
    const TempDir dir;
    shell(dir.path(), "tar -xf '" + entry.path().string() + "' 2>/dev/null && chmod -R u+rwX .");
    std::map<std::string, std::string> unpacked;
    for (const auto& file : fs::recursive_directory_iterator(dir.path())) {
      if (file.is_symlink() || !file.is_regular_file()) continue;
      unpacked[file.path().lexically_relative(dir.path())] = read_file(file.path());
    }
    const std::string archive = read_file(entry.path());
    BufferPool pool;
    detail::ByteReader in(detail::File({entry.path(), archive.size()}), detail::Compression::none,
                          pool);
    detail::TarReader tar(in);
    std::map<std::string, std::string> listed;
    while (const auto member = tar.next()) {
      listed[member->name] = member->linked.empty() ? archive.substr(member->offset, member->size)
                                                    : listed.at(member->linked);
    }
    EXPECT_EQ(listed, unpacked);
  }
}

std::string gzipped(std::string bytes, int level, int strategy) {
  std::string out(bytes.size() * 2 + 100, '\0');
  std::string name = "training.1";
  gz_header header{.extra = reinterpret_cast<Bytef*>(name.data()),
                   .extra_len = 3,
                   .name = reinterpret_cast<Bytef*>(name.data())};
  z_stream stream{.next_in = reinterpret_cast<Bytef*>(bytes.data()),
                  .next_out = reinterpret_cast<Bytef*>(out.data()),
                  .avail_out = static_cast<uInt>(out.size())};
  deflateInit2(&stream, level, Z_DEFLATED, 31, 8, strategy);
  deflateSetHeader(&stream, &header);
  stream.avail_in = bytes.size() / 3;
  deflate(&stream, Z_SYNC_FLUSH);
  stream.avail_in = bytes.size() - bytes.size() / 3;
  deflate(&stream, Z_FINISH);
  out.resize(stream.total_out);
  deflateEnd(&stream);
  return out;
}

// The buffers have just the slack that is promised, so that a sanitizer sees any more.
std::optional<std::string> inflated(const std::string& gzip, std::size_t size) {
  const std::string in = gzip + std::string(detail::run_slack, '\xff');
  std::string out(size + detail::run_slack, '\0');
  const bool sound = detail::inflate_runs(std::as_bytes(std::span(in)).first(gzip.size()),
                                          std::as_writable_bytes(std::span(out)).first(size));
  return sound ? std::optional(out.substr(0, size)) : std::nullopt;
}

TEST(RunInflater, UndoesEveryKindOfBlockThatZlibWrites) {
  std::string bytes = game(1, 2) + noise(3000, 1);
  for (std::size_t period = 1; period <= 70; ++period) {
    const std::string word = noise(period, period);
    for (std::size_t length = 0; length < 300; length += period) bytes += word;
  }
  // Bytes of very unequal frequency get codes of up to the longest length.
  Random random{1};
  for (int i = 0; i < 40'000; ++i) bytes += static_cast<char>(std::countr_zero(random.next()));
  bytes += bytes.substr(bytes.size() - 32'000, 500);
  for (const int strategy : {Z_DEFAULT_STRATEGY, Z_FIXED, Z_HUFFMAN_ONLY, Z_RLE}) {
    for (const int level : {0, 1, 6}) {
      EXPECT_TRUE(inflated(gzipped(bytes, level, strategy), bytes.size()) == bytes)
          << "level " << level << ", strategy " << strategy;
    }
  }
  EXPECT_EQ(inflated(gzipped("", 6, Z_DEFAULT_STRATEGY), 0), "");
}

TEST(RunInflater, GivesTheRightBytesOrNoneWhateverIsDamaged) {
  const std::string bytes = game(1, 1) + noise(400, 1);
  const std::string gzip = gzipped(bytes, 6, Z_DEFAULT_STRATEGY);
  EXPECT_FALSE(inflated(gzip, bytes.size() - 1));
  EXPECT_FALSE(inflated(gzip, bytes.size() + 1));
  EXPECT_FALSE(inflated(gzip + gzip, bytes.size()));
  for (std::size_t bit = 0; bit < 8 * gzip.size(); ++bit) {
    std::string damaged = gzip;
    damaged[bit / 8] = static_cast<char>(damaged[bit / 8] ^ (1 << (bit % 8)));
    ASSERT_TRUE(inflated(damaged, bytes.size()).value_or(bytes) == bytes) << bit;
    ASSERT_FALSE(bit % 8 == 0 && inflated(gzip.substr(0, bit / 8), bytes.size())) << bit;
  }
}

TEST(WindowsPaths, BecomeThoseOfWsl) {
  using detail::native_path;
  EXPECT_EQ(native_path(R"(C:\Users\Me\data\)"), "/mnt/c/Users/Me/data/");
  EXPECT_EQ(native_path("d:/Games/*.gz"), "/mnt/d/Games/*.gz");
  EXPECT_EQ(native_path(R"(\\wsl$\Ubuntu\home\me)"), "/home/me");
  EXPECT_EQ(native_path(R"(\\WSL.localhost\Debian)"), "/");
  EXPECT_EQ(native_path("a:b"), "a:b");
  const TempDir dir;
  write_file(dir / R"(odd\name)", "");
  EXPECT_EQ(native_path(dir / R"(odd\name)"), dir / R"(odd\name)");
  EXPECT_THAT(message_of<ConfigError>([] { read(R"(Q:\nothing\here)"); }),
              AllOf(HasSubstr(R"(Q:\nothing\here)"), HasSubstr("'/mnt/q/nothing/here'")));
}

struct Skipping {
  explicit Skipping(InputOptions options) {
    options.on_error = OnError::skip;
    Input input = make_input(options);
    input.run.on_skip = [this](const DataError& error) { problems.emplace_back(error.what()); };
    Stream<Batch> stream = std::move(input.batches).start(input.run);
    for (const Seen& row : take(stream)) numbers.push_back(row.number);
  }

  std::vector<int> numbers;
  std::vector<std::string> problems;
};

TEST(Lc0Damage, ABadRecordIsNamedAndCanBeSkipped) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {Position{.version = 5, .best_q = 1.5}.bytes(), "its best_q is 1.5"},
      {Position{.version = 5, .best_q = NAN}.bytes(), "its best_q is nan"},
      {Position{.version = 5, .best_d = -0.5}.bytes(), "its best_d is -0.5"},
      {Position{.version = 5, .result = 2}.bytes(), "its result is 2"},
      {Position{.version = 5, .format = 9}.bytes(), "the record has the unknown input format 9"},
      {Position{.version = 5, .format = 3}.bytes(),
       "the record has input format 3 (input_type: canonical), but 1"},
      {Position{}.bytes().substr(0, 8308), "the record has version 6, in a chunk of version 5"}};
  const TempDir dir;
  InputOptions options = in_order(dir / "chunk.gz");
  options.lc0.input_format = 1;
  for (const auto& [bad, problem] : cases) {
    write_file(dir / "chunk.gz",
               compressed(game(1, 1, {.version = 5}) + bad + game(3, 1, {.version = 5}), "gzip"));
    const auto names_it = HasSubstr("chunk.gz: record 1 at byte 8308: " + problem);
    EXPECT_THAT(message_of<DataError>([&] { rows_of(options); }), names_it);
    const Skipping skipping(options);
    EXPECT_THAT(skipping.numbers, ElementsAre(1, 3));
    EXPECT_THAT(skipping.problems, ElementsAre(names_it));
  }
}

TEST(Lc0Damage, ACutChunkGivesItsWholeRecordsAndACorruptOneNone) {
  const TempDir dir;
  std::string corrupt = compressed(game(11, 40), "gzip");
  corrupt[corrupt.size() - 6] ^= 1;
  const std::string sound = compressed(game(3, 2), "gzip");
  write_file(dir / "a", game(1, 3).substr(0, 20'000));
  write_file(dir / "b", sound.substr(0, sound.size() - 3));
  write_file(dir / "c", corrupt);
  write_file(dir / "d", compressed(game(21, 1, {.version = 8}), "zstd"));
  write_file(dir / "e", game(5, 1));
  for (const std::size_t budget : {automatic, std::size_t{1} << 20U}) {
    InputOptions options = in_order(dir.path());
    options.memory_budget = budget;
    const Skipping skipping(options);
    EXPECT_THAT(skipping.numbers, ElementsAre(1, 2, 3, 4, 5));
    EXPECT_THAT(
        skipping.problems,
        ElementsAre(HasSubstr("/a: record 2 at byte 16712: the record is cut short (3288 of 8356"),
                    HasSubstr("/b: record 2 at byte 16712: the gzip stream is cut short"),
                    HasSubstr("/c: record 0 at byte 0: the gzip stream fails its checksum"),
                    HasSubstr("/d: record 0 at byte 0: the chunk has version 8")));
  }
  EXPECT_THAT(message_of<DataError>([&] { rows_of(in_order(dir / "d")); }), HasSubstr("version 8"));
}

TEST(Lc0Damage, AnArchiveCutAnywhereGivesItsWholeMembersAndAnError) {
  const TempDir dir;
  for (int number = 1; number <= 2; ++number) {
    ASSERT_LT(fs::file_size(write_game(dir.path(), number, 1)), 512);
  }
  shell(dir.path(), "tar --format=ustar -cf whole training.1.gz training.2.gz");
  std::string whole = read_file(dir / "whole");
  for (const std::size_t length : {1000, 1024, 1300, 1540, 2048, 2100}) {
    write_file(dir / "cut.tar", whole.substr(0, length));
    const Skipping skipping(in_order(dir / "cut.tar"));
    EXPECT_EQ(skipping.numbers.size(), length < 2048 ? 1 : 2) << length;
    EXPECT_THAT(skipping.problems,
                ElementsAre(AllOf(HasSubstr("cut.tar: byte "), HasSubstr("cut short"))));
  }
  whole[1024] ^= 1;
  write_file(dir / "cut.tar", whole);
  EXPECT_THAT(Skipping(in_order(dir / "cut.tar")).problems,
              ElementsAre(HasSubstr("cut.tar: byte 1024: a header of the tar archive is corrupt")));
}

using Lc0Commands = ProgramTest;

TEST_F(Lc0Commands, InspectDumpAndBenchReadChunks) {
  write_game(dir / "games", 1, 30);
  write_game(dir / "games", 2, 20);
  shell(dir.path(), "tar -cf games.tar games");
  ASSERT_EQ(stoker("inspect games.tar --json"), 0) << err;
  auto found = nlohmann::json::parse(out);
  EXPECT_EQ(found["format"], "lc0");
  EXPECT_EQ(found["compression"], "gzip");
  EXPECT_EQ(found["records"], 50);
  EXPECT_EQ(found["fields"]["policy"]["max_length"], 1858);

  ASSERT_EQ(stoker("dump --data=games --down_sample=1 --num_chunks=1 --sort_type=number "
                   "--output=out --json"),
            0)
      << err;
  EXPECT_EQ(nlohmann::json::parse(out)["fields"]["planes"], nlohmann::json({20, 112, 8, 8}));

  ASSERT_EQ(stoker("bench --data=games --seconds=0.05 --watch --json"), 0) << err;
  EXPECT_GT(nlohmann::json::parse(out)["samples"], 0);

  EXPECT_EQ(stoker("dump --data=games --cache=memory"), 2);
  EXPECT_THAT(err, HasSubstr("cache is for images"));
  EXPECT_EQ(stoker("dump --data=games --sort_type=mtim"), 2);
  EXPECT_THAT(err, HasSubstr("mtime"));
  write_file(dir / "images.tfrecord", tfrecords({raw_example(0)}));
  EXPECT_EQ(stoker("dump --data=images.tfrecord --down_sample=2"), 2);
  EXPECT_THAT(err, HasSubstr("down_sample is for Lc0 chunks"));
}

}  // namespace
}  // namespace stoker::testing
