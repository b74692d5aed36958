#include "stoker/pipeline/convert/convert.h"

#include <algorithm>
#include <csignal>
#include <cstring>
#include <numeric>
#include <set>

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>
#include <png.h>
#include <sys/resource.h>

#include "tests/support/program.h"
#include "tests/support/records.h"

namespace stoker::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::UnorderedElementsAreArray;

struct Sample {
  std::string image;
  std::string format;
  std::int64_t label = 0;
  std::int64_t height = 0;
  std::int64_t width = 0;
};

std::vector<Sample> samples_in_tfrecords(const std::string& file) {
  std::vector<std::string> payloads;
  for (std::size_t at = 0; at < file.size(); at += payloads.back().size() + 16) {
    std::uint64_t size = 0;
    std::memcpy(&size, &file[at], sizeof(size));
    payloads.push_back(file.substr(at + 12, size));
  }
  EXPECT_TRUE(tfrecords(payloads) == file) << "a length or a CRC is wrong";
  std::vector<Sample> samples;
  for (const std::string& payload : payloads) {
    const Example example(payload);
    samples.push_back({std::string(example.at("image/encoded").as_bytes()),
                       std::string(example.at("image/format").as_bytes()),
                       example.at("image/class/label").as_int64(),
                       example.at("image/height").as_int64(),
                       example.at("image/width").as_int64()});
  }
  return samples;
}

std::string pixels_of_png(const std::string& file, png_uint_32 stored_as) {
  png_image png{.version = PNG_IMAGE_VERSION};
  if (png_image_begin_read_from_memory(&png, file.data(), file.size()) == 0) return "no PNG";
  EXPECT_EQ(png.format, stored_as);
  std::string pixels(std::size_t{png.height} * png.width * PNG_IMAGE_PIXEL_CHANNELS(png.format), 0);
  EXPECT_NE(png_image_finish_read(&png, nullptr, pixels.data(), 0, nullptr), 0);
  return pixels;
}

// Empty unless the stream is whole, and gives at most `most` bytes.
std::string decompressed(std::string bytes, std::string_view compression, std::size_t most) {
  std::string out(most, '\0');
  if (compression == "zstd") {
    const std::size_t size = ZSTD_decompress(out.data(), most, bytes.data(), bytes.size());
    return out.substr(0, ZSTD_isError(size) != 0 ? 0 : size);
  }
  z_stream stream{.next_in = reinterpret_cast<Bytef*>(bytes.data()),
                  .avail_in = static_cast<uInt>(bytes.size()),
                  .next_out = reinterpret_cast<Bytef*>(out.data()),
                  .avail_out = static_cast<uInt>(most)};
  inflateInit2(&stream, compression == "gzip" ? 31 : 15);
  const bool whole = inflate(&stream, Z_FINISH) == Z_STREAM_END && stream.avail_in == 0;
  inflateEnd(&stream);
  return out.substr(0, whole ? stream.total_out : 0);
}

std::string picture(const std::string& name) {
  return read_file(test_data("images/" + name));
}

class Convert : public ProgramTest {
 protected:
  /// Records labelled from 0 up, in two files.
  void write_records(int count, std::string_view compression = "none") {
    fs::remove_all(dir / "data");
    std::array<std::vector<std::string>, 2> files;
    for (int label = 0; label < count; ++label) {
      files.at(label * 2 / count).push_back(raw_example(label));
    }
    write_file(dir / "data/a", compressed(tfrecords(files[0]), compression));
    write_file(dir / "data/b", compressed(tfrecords(files[1]), compression));
  }

  nlohmann::json report(const std::string& arguments) {
    EXPECT_EQ(stoker(arguments + " --json"), 0) << err;
    return nlohmann::json::parse(out);
  }

  /// At any depth, hidden ones too.
  std::set<std::string> names_in(const std::string& folder) const {
    std::set<std::string> names;
    for (const auto& entry : fs::recursive_directory_iterator(dir / folder)) {
      if (entry.path().extension() != ".stoker-index")  // index_test.cpp is about those.
        names.insert(entry.path().lexically_relative(dir / folder));
    }
    return names;
  }

  std::string bytes_of(const std::string& folder, const std::string& split = "train") const {
    std::string bytes;
    for (const std::string& name : names_in(folder)) {
      if (name.starts_with(split)) bytes += read_file(fs::path(dir / folder) / name);
    }
    return bytes;
  }

  std::vector<Sample> samples(const std::string& folder, const std::string& split = "train") const {
    return samples_in_tfrecords(bytes_of(folder, split));
  }

  std::vector<std::int64_t> labels(const std::string& folder,
                                   const std::string& split = "train") const {
    std::vector<std::int64_t> found;
    for (const Sample& sample : samples(folder, split)) found.push_back(sample.label);
    return found;
  }

  /// Of the rows that `dump` gives with these flags.
  std::vector<nlohmann::json> origins(const std::string& flags) {
    report("dump --preprocessing_name=none --num_epochs=1 --origins=rows " + flags);
    std::vector<nlohmann::json> rows;
    std::ifstream lines(dir / "rows");
    for (std::string line; std::getline(lines, line);) rows.push_back(nlohmann::json::parse(line));
    return rows;
  }
};

TEST_F(Convert, CopiesSoundJpegsAndPngsUnderSlimsKeys) {
  write_file(dir / "data/cat/a.jpg", picture("jpeg/progressive.jpg"));
  write_file(dir / "data/cat/b.jpg", picture("png/rgba16.png"));
  write_file(dir / "data/dog/c.jpg", picture("jpeg/grey.jpg"));
  const auto done = report("convert --data=data --output=new/out --noshuffle");
  EXPECT_EQ(done["copied"], 3);
  EXPECT_THAT(names_in("new"),
              ElementsAre("out", "out/labels.txt", "out/train-00000-of-00001.tfrecord"));
  EXPECT_EQ(read_file(dir / "new/out/labels.txt"), "0:cat\n1:dog\n");
  EXPECT_THAT(labels("new/out"), ElementsAre(0, 0, 1));
  const std::vector<Sample> found = samples("new/out");
  EXPECT_TRUE(found.at(0).image == picture("jpeg/progressive.jpg"));
  EXPECT_TRUE(found.at(1).image == picture("png/rgba16.png"));
  EXPECT_TRUE(found.at(2).image == picture("jpeg/grey.jpg"));
  EXPECT_EQ(found[0].format, "jpg");
  EXPECT_EQ(found[1].format, "png");
  EXPECT_EQ(found[0].height * found[0].width * 3, std::ssize(picture("jpeg/progressive.rgb")));
}

TEST_F(Convert, KeepsEveryValueOfRawPixelsAndGreyStaysGrey) {
  const std::string pixels = noise(70, 1);
  write_file(dir / "data/train-images-idx3-ubyte", idx({2, 5, 7}, pixels));
  write_file(dir / "data/train-labels-idx1-ubyte", idx({2}, {2, 0}));
  EXPECT_EQ(report("convert --data=data --output=out --noshuffle")["reencoded"], 2);
  EXPECT_THAT(labels("out"), ElementsAre(2, 0));
  const Sample second = samples("out").at(1);
  EXPECT_EQ(pixels_of_png(second.image, PNG_FORMAT_GRAY), pixels.substr(35));
  EXPECT_EQ(second.height, 5);
  EXPECT_EQ(second.width, 7);
  EXPECT_EQ(read_file(dir / "out/labels.txt"), "0:0\n1:1\n2:2\n");
}

TEST_F(Convert, WritesACmykJpegAsAPngOfItsColours) {
  write_file(dir / "data/a/cmyk.jpg", picture("jpeg/cmyk.jpg"));
  report("convert --data=data --output=out");
  const std::string found = pixels_of_png(samples("out").at(0).image, PNG_FORMAT_RGB);
  EXPECT_TRUE(std::ranges::equal(found, picture("jpeg/cmyk.rgb"), [](char a, char b) {
    return std::abs(static_cast<unsigned char>(a) - static_cast<unsigned char>(b)) <= 1;
  }));
}

TEST_F(Convert, EncodesAnewWhatOtherDecodersWouldRefuse) {
  const std::string jpeg = picture("jpeg/444.jpg");
  const std::string scans = jpeg.substr(0, jpeg.size() - 2);
  write_file(dir / "data/a/1.jpg", scans + "\xFF\xD8\xFF\xD9");
  const std::string comment_with_a_wrong_crc("\0\0\0\3tEXta\0b\0\0\0\0", 15);
  write_file(dir / "data/a/2.png", picture("png/rgb8.png").insert(33, comment_with_a_wrong_crc));
  write_file(dir / "data/a/3.jpg", picture("jpeg/restarts.jpg") + "\xFF\xD8 after the end");
  EXPECT_EQ(report("convert --data=data --output=out --noshuffle")["copied"], 1);
  const std::vector<Sample> found = samples("out");
  EXPECT_TRUE(pixels_of_png(found.at(0).image, PNG_FORMAT_RGB) == picture("jpeg/444.rgb"));
  EXPECT_TRUE(pixels_of_png(found.at(1).image, PNG_FORMAT_RGB) == picture("png/rgb8.rgb"));
}

TEST_F(Convert, ShrinksOnlyImagesAboveTheCap) {
  write_file(dir / "data/a/1.jpg", picture("wide.jpg"));
  write_file(dir / "data/a/2.png", picture("png/rgb8.png"));
  report("convert --data=data --output=whole --noshuffle");
  const std::vector<Sample> whole = samples("whole");
  const std::int64_t cap = std::min(whole.at(1).height, whole.at(1).width);
  const auto done =
      report("convert --data=data --output=out --noshuffle --image_size=" + std::to_string(cap));
  EXPECT_EQ(done["resized"], 1);
  const std::vector<Sample> found = samples("out");
  EXPECT_EQ(found.at(0).height, cap);
  EXPECT_EQ(found[0].width, whole[0].width * cap / whole[0].height);
  EXPECT_TRUE(found[0].image.starts_with("\xFF\xD8"));
  EXPECT_TRUE(found.at(1).image == picture("png/rgb8.png"));
}

TEST_F(Convert, MixesSortedCompressedRecordsOverAllShardsAndLosesNone) {
  write_records(402, "gzip");
  report("convert --data=data --output=out --num_shards=4");
  std::vector<std::int64_t> all(402);
  std::iota(all.begin(), all.end(), 0);
  EXPECT_THAT(labels("out"), UnorderedElementsAreArray(all));
  for (const std::string shard : {"0", "1", "2", "3"}) {
    const std::vector<std::int64_t> found = labels("out", "train-0000" + shard + "-of-00004");
    EXPECT_NEAR(found.size(), 100.5, 0.5);
    // Four deviations of the mean of 100 uniform draws.
    EXPECT_NEAR(std::accumulate(found.begin(), found.end(), 0.0) / 100.5, 200.5, 46);
  }
}

TEST_F(Convert, GivesBytesThatDependOnTheRecordsAndTheSeedAlone) {
  write_records(50);
  report("convert --data=data --output=first --seed=3");
  report("convert --data=data --output=other --seed=4");
  write_records(50, "zstd");
  report("convert --data=data --output=again --seed=3 --num_preprocessing_threads=1");
  EXPECT_TRUE(bytes_of("first") == bytes_of("again"));
  EXPECT_NE(labels("first"), labels("other"));
}

TEST_F(Convert, CompressesEachShardAsOneWholeStream) {
  write_file(dir / "data/a", tfrecords({raw_example(0, 1100), raw_example(1)}));
  report("convert --data=data --output=none");
  const std::string plain = bytes_of("none");
  ASSERT_GT(plain.size(), 512 * 1024) << "it should take several blocks";
  for (const std::string kind : {"gzip", "zlib", "zstd"}) {
    report(std::string("convert --data=data --output=") + kind + " --compression " += kind);
    EXPECT_TRUE(decompressed(bytes_of(kind), kind, plain.size() + 1) == plain) << kind;
  }
}

TEST_F(Convert, WritesEachSampleAsTwoNeighboursInAWholeTar) {
  write_file(dir / "data/a/x.y.jpg", picture("wide.jpg"));
  write_file(dir / "data/b/x.png", picture("png/rgb8.png"));
  report("convert --data=data --output=out --output_format=webdataset --noshuffle");
  const std::string tar = read_file(dir / "out/train-00000-of-00001.tar");
  std::vector<std::pair<std::string, std::string>> members;
  std::size_t at = 0;
  while (tar.at(at) != '\0') {
    const std::size_t size = std::stoul(tar.substr(at + 124, 12), nullptr, 8);
    members.emplace_back(&tar[at], tar.substr(at + 512, size));
    at += 512 + (size + 511) / 512 * 512;
  }
  EXPECT_EQ(tar.substr(at), std::string(1024, '\0'));
  EXPECT_TRUE((members == decltype(members){{"000000000.jpg", picture("wide.jpg")},
                                            {"000000000.cls", "0"},
                                            {"000000001.png", picture("png/rgb8.png")},
                                            {"000000001.cls", "1"}}));
}

TEST_F(Convert, HoldsOutTheRecordsThatTrainingWould) {
  write_records(60);
  report("convert --data=data --output=out --validation_split=0.3 --seed=9");
  std::vector<std::int64_t> held;
  for (const auto& row : origins("--data=data --validation_split=0.3 --nois_training")) {
    held.push_back(row["record"].get<int>() + (row["file"] == "data/a" ? 0 : 30));
  }
  EXPECT_THAT(labels("out", "validation"), UnorderedElementsAreArray(held));
  EXPECT_EQ(labels("out").size(), 60 - held.size());
}

TEST_F(Convert, HoldsOutTheImagesOfAFolderThatTrainingWould) {
  for (int i = 0; i < 20; ++i) {
    const std::string name = "data/" + std::to_string(i % 2) + "/" + std::to_string(i) + ".jpg";
    write_file(dir / name, picture("jpeg/420.jpg") + name);
  }
  report("convert --data=data --output=out --validation_split=0.2");
  std::vector<std::string> held;
  for (const auto& row : origins("--data=data --validation_split=0.2 --nois_training")) {
    held.push_back(row["file"]);
  }
  std::vector<std::string> found;
  for (const Sample& sample : samples("out", "validation")) {
    found.push_back(sample.image.substr(sample.image.rfind("data/")));
  }
  EXPECT_THAT(found, UnorderedElementsAreArray(held));
  EXPECT_EQ(labels("out").size(), 16);
}

TEST_F(Convert, NamesShardsSoThatTheyAreFoundAgainAndLeavesNoneEmpty) {
  write_records(3);
  const auto done = report("convert --data=data --output=out --num_shards=8 --compression=gzip");
  EXPECT_EQ(done["splits"]["train"]["pattern"], "out/train@3.tfrecord.gz");
  EXPECT_EQ(report("inspect out/train@3.tfrecord.gz")["records"], 3);
  EXPECT_EQ(origins("--dataset_dir=out").size(), 3);
}

TEST_F(Convert, KeepsEachClassNameOnALineOfItsOwn) {
  for (const std::string name : {"1:a", "b\n7:c\r", "caf\xC3\xA9", "d\xE9", "e\xE2\x80\xA8"}) {
    write_file(dir / ("data/" + name + "/x.jpg"), picture("jpeg/420.jpg"));
  }
  report("convert --data=data --output=out");
  EXPECT_EQ(read_file(dir / "out/labels.txt"),
            "0:1:a\n1:b\\x0a7:c\\x0d\n2:caf\xC3\xA9\n3:d\\xe9\n4:e\\xe2\\x80\\xa8\n");
}

TEST_F(Convert, MovesTheNamesWithTheLabels) {
  write_file(dir / "data/a", tfrecords({raw_example(1), raw_example(2)}));
  write_file(dir / "data/labels.txt", "0:background\n1:cat\n2:dog\n");
  report("convert --data=data --output=out --labels_offset=1 --noshuffle");
  EXPECT_THAT(labels("out"), ElementsAre(0, 1));
  EXPECT_EQ(read_file(dir / "out/labels.txt"), "0:cat\n1:dog\n");
}

TEST_F(Convert, MakesUpNoNamesForALabelThatMayBeDamage) {
  write_file(dir / "data/a", tfrecords({raw_example(INT64_MAX)}));
  EXPECT_EQ(report("convert --data=data --output=out")["classes"], 0);
  EXPECT_THAT(names_in("out"), ElementsAre("train-00000-of-00001.tfrecord"));
}

TEST_F(Convert, LeavesNothingAfterABadRecordUnlessItMaySkipIt) {
  write_file(dir / "data/a/good.jpg", picture("wide.jpg"));
  write_file(dir / "data/b/cut.jpg", picture("wide.jpg").substr(0, 900));
  EXPECT_EQ(stoker("convert --data=data --output=place/out"), 1);
  EXPECT_THAT(err, HasSubstr("data/b/cut.jpg"));
  EXPECT_THAT(names_in("place"), IsEmpty());
  EXPECT_EQ(stoker("convert --data=data/a --output=place --max_pixels=100"), 1);
  EXPECT_EQ(stoker("convert --data=data/b --output=place --on_error=skip"), 1);
  EXPECT_THAT(names_in("place"), IsEmpty());

  EXPECT_EQ(report("convert --data=data --output=place --on_error=skip")["skipped"], 1);
  EXPECT_THAT(names_in("place"), ElementsAre("labels.txt", "train-00000-of-00001.tfrecord"));
  EXPECT_THAT(labels("place"), ElementsAre(0));
}

TEST_F(Convert, RefusesWhatCannotWorkAndTouchesNothing) {
  write_file(dir / "data/a/x.jpg", picture("wide.jpg"));
  write_file(dir / "data/b/x.jpg", picture("wide.jpg"));
  write_file(dir / "full/notes", "mine");
  fs::create_directory_symlink(dir / "data/a", dir / "link");
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "--output"},
      {"--output=full", "already holds files, such as notes"},
      {"--output=full/notes", "is not a folder"},
      {"--output=data/out", "among the images"},
      {"--output=link/deep/out", "among the images"},
      {"--output=out --output_format=tfrecords", "Did you mean 'tfrecord'"},
      {"--output=out --output_format=webdataset --compression=zlib", "gzip"},
      {"--output=out --quality=0", "from 1 to 100"},
      {"--output=out --dataset_split_name=../x", "cannot begin"},
      {"--output=out --validation_split=0.1", "holds out none"}};
  for (const auto& [flags, message] : cases) {
    EXPECT_EQ(stoker("convert --data=data " + flags), 2) << flags;
    EXPECT_THAT(err, HasSubstr(message));
  }
  EXPECT_THAT(names_in(""), ElementsAre("data", "data/a", "data/a/x.jpg", "data/b", "data/b/x.jpg",
                                        "full", "full/notes", "link", "stderr", "stdout"));
}

// These fork, which is safe because the test program itself never starts a pipeline.
class ConvertDeathTest : public Convert {
 protected:
  void convert_here(std::function<void(const ConvertProgress&)> on_progress) {
    convert({.data = {dir / "data"}},
            {.output = dir / "place/out", .num_shards = 4, .on_progress = std::move(on_progress)});
  }

  void convert_until_killed(std::uint64_t records, std::size_t shards) {
    convert_here([=](const ConvertProgress& done) {
      if (done.records == records && done.shards == shards) std::ignore = std::raise(SIGKILL);
    });
  }

  [[noreturn]] void convert_with_room_for(rlim_t bytes) {
    std::ignore = std::signal(SIGXFSZ, SIG_IGN);
    const rlimit limit{bytes, bytes};
    setrlimit(RLIMIT_FSIZE, &limit);
    try {
      convert_here(nullptr);
    } catch (const Error& error) {
      std::cerr << error.what();
    }
    std::_Exit(1);
  }

  [[noreturn]] void convert_twice_at_once() {
    convert_here([this](const ConvertProgress& done) {
      if (done.shards == 2) stoker("convert --data=data --output=place/out");
    });
    std::cerr << err;
    std::_Exit(0);
  }
};

TEST_F(ConvertDeathTest, AKillLeavesNothingThatLooksFinishedAndTheNextRunClearsUp) {
  write_records(40);
  for (const bool exists : {false, true}) {
    fs::remove_all(dir / "place");
    fs::create_directories(dir / (exists ? "place/out" : "place"));
    for (const auto& [records, shards] : {std::pair(20, 0), {40, 1}, {40, 4}}) {
      EXPECT_EXIT(convert_until_killed(records, shards), ::testing::KilledBySignal(SIGKILL), "");
      EXPECT_EQ(fs::exists(dir / "place/out"), exists);
      EXPECT_THAT(names_in("place"), Each(Not(EndsWith(".tfrecord"))));
      EXPECT_THAT(names_in("place"), Each(Not(EndsWith("labels.txt"))));
      EXPECT_NE(stoker("inspect place/out"), 0);
    }
    report("convert --data=data --output=place/out");
    EXPECT_THAT(names_in("place"),
                ElementsAre("out", "out/labels.txt", "out/train-00000-of-00001.tfrecord"));
    EXPECT_EQ(labels("place/out").size(), 40);
  }
}

TEST_F(ConvertDeathTest, AFullDiskIsAnErrorAndLeavesNothing) {
  write_records(200);
  for (const auto& [room, file] : {std::pair(1000, "spool"), {9000, "train-00000"}}) {
    EXPECT_EXIT(convert_with_room_for(room), ::testing::ExitedWithCode(1),
                std::string("cannot write .*") + file);
    EXPECT_THAT(names_in("place"), IsEmpty());
  }
}

TEST_F(ConvertDeathTest, ASecondConversionToTheSameOutputIsRefused) {
  write_records(40);
  EXPECT_EXIT(convert_twice_at_once(), ::testing::ExitedWithCode(0), "another conversion");
  EXPECT_EQ(labels("place/out").size(), 40);
}

}  // namespace
}  // namespace stoker::testing
