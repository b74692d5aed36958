// Finding files, and reading each format's records, sound or damaged.

#include <algorithm>
#include <filesystem>

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include "stoker/pipeline/dataset.h"
#include "stoker/pipeline/image/detail/labelled.h"
#include "stoker/pipeline/io/patterns.h"
#include "stoker/tools/inspect/inspect.h"
#include "tests/pipeline/reading.h"
#include "tests/support/records.h"
#include "tests/support/sha256.h"
#include "tests/support/streams.h"

namespace stoker::testing {
namespace {

using namespace std::string_literals;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr std::array compressions{"none", "gzip", "zlib", "zstd"};

TEST(TfRecord, ReadsTheFormatsOwnExamples) {
  const std::string file = "\0\0\0\0\0\0\0\0\x29\x03\x98\x07\xd8\xea\x82\xa2"s +
                           "\x03\0\0\0\0\0\0\0\xb0\x99\x49\x0e"s + "abc\x6e\x57\xf1\x21";
  EXPECT_EQ(tfrecords({"", "abc"}), file);
  EXPECT_THAT(read_bytes(file).payloads, ElementsAre("", "abc"));
}

TEST(TfRecord, ReadsRecordsOfEverySizeUnderEveryCompressionAndBudget) {
  Strings payloads;
  for (const std::size_t size : {5, 300'000, 0, 40'000, 900, 131'072, 32'767, 1})
    payloads.push_back(noise(size, size));
  for (int i = 0; i < 400; ++i) payloads.push_back(noise(700, i));
  const std::string plain = tfrecords(payloads);
  for (const char* compression : compressions) {
    for (const std::size_t budget : {automatic, std::size_t{50'000}}) {
      EXPECT_TRUE(read_bytes(compressed(plain, compression), budget).payloads == payloads)
          << compression;
    }
  }
}

TEST(TfRecord, IsNotTakenForCompressedWhenItsFirstLengthLooksSo) {
  for (const std::size_t size : {0x8B1F, 0x9C78}) {
    EXPECT_EQ(read_bytes(tfrecords({noise(size, 1)})).payloads.at(0).size(), size);
  }
}

TEST(TfRecord, ReadsCompressedFilesThatWereJoined) {
  for (const char* compression : {"gzip", "zstd"}) {
    EXPECT_THAT(read_bytes(compressed(tfrecords({"a"}), compression) +
                           compressed(tfrecords({"b"}), compression))
                    .payloads,
                ElementsAre("a", "b"));
  }
}

TEST(TfRecord, ACutAnywhereIsReportedAfterTheRecordsBeforeIt) {
  const Strings payloads{noise(30, 1), noise(30, 2), noise(30, 3)};
  for (const std::string compression : compressions) {
    const std::string file = compressed(tfrecords(payloads), compression);
    const TempDir folder;
    write_file(folder / "0-sound", tfrecords({"first"}));
    for (std::size_t size = 1; size < file.size(); ++size) {
      write_file(folder / "1-cut", file.substr(0, size));
      const Contents found = read_all(folder / "*");
      const bool between_records = compression == "none" && size % 46 == 0;
      ASSERT_EQ(found.problems.size(), between_records ? 0 : 1) << compression << " " << size;
      EXPECT_TRUE(std::equal(found.payloads.begin() + 1, found.payloads.end(), payloads.begin()));
    }
  }
  EXPECT_THAT(read_bytes(tfrecords(payloads).substr(0, 112)).problems,
              ElementsAre(HasSubstr(
                  "data: record 2 at byte 92: the record is cut short (20 of 46 bytes)")));
}

TEST(TfRecord, AFlippedBitAnywhereCostsOnlyItsOwnRecord) {
  const std::string file = tfrecords({"one", "two", "six"});
  for (std::size_t at = 19; at < 38; ++at) {
    std::string damaged = file;
    damaged[at] ^= 4;
    const Contents found = read_bytes(damaged);
    EXPECT_THAT(found.payloads, ElementsAre("one", "six"));
    EXPECT_THAT(found.problems,
                ElementsAre(AllOf(HasSubstr("record 1 at byte 19"), HasSubstr("corrupt"))));
  }
}

TEST(TfRecord, TheRecordsAfterARunOfZerosAreFound) {
  const Contents found =
      read_bytes(tfrecords({"one"}) + std::string(600'000, '\0') + tfrecords({"", "two"}));
  EXPECT_THAT(found.payloads, ElementsAre("one", "", "two"));
  EXPECT_EQ(found.problems.size(), 1);
}

TEST(TfRecord, DamageInACompressedFileIsReportedAlikeUnderAnyBudget) {
  Strings payloads;
  for (int i = 0; i < 300; ++i) payloads.push_back(noise(1000, i));
  const std::string plain = tfrecords(payloads);
  Random random{1};
  for (const char* compression : {"gzip", "zlib", "zstd"}) {
    const std::string file = compressed(plain, compression);
    for (int trial = 0; trial < 5; ++trial) {
      std::string damaged = file;
      damaged[file.size() / 4 * 3 + random.below(file.size() / 5)] ^= 0x55;
      const Contents roomy = read_bytes(damaged);
      const Contents tight = read_bytes(damaged, 50'000);
      EXPECT_FALSE(roomy.problems.empty());
      EXPECT_EQ(roomy.problems.size(), tight.problems.size());
      EXPECT_TRUE(roomy.payloads == tight.payloads);
    }
  }
}

TEST(TfRecord, AFileThatShrinksOrVanishesIsReported) {
  const TempDir folder;
  write_file(folder / "data", tfrecords({"one", "two"}));
  const auto catalog = open_data(Strings{folder / "data"});
  const auto problem = [&] {
    return message_of<DataError>([&] { collect(Dataset(catalog).records()); });
  };
  std::filesystem::resize_file(folder / "data", 19);
  EXPECT_THAT(problem(), HasSubstr("has shrunk"));
  std::filesystem::remove(folder / "data");
  EXPECT_THAT(problem(), AllOf(HasSubstr("/data"), HasSubstr("No such file")));
}

void expect_fields(const std::map<std::string, FieldSummary>& found,
                   const nlohmann::json& expected) {
  EXPECT_EQ(found.size(), expected.size());
  for (const auto& [feature, summary] : expected.items()) {
    const FieldSummary& field = found.at(feature);
    EXPECT_EQ(nlohmann::json(field.types), summary["types"]);
    EXPECT_EQ(field.records, summary["occurrences"].get<std::size_t>());
    EXPECT_EQ(field.max_length, summary["max_len"].get<std::size_t>());
  }
}

TEST(Corpus, TfRecordsHoldWhatTensorFlowReadFromThem) {
  if (!std::filesystem::exists(corpus())) GTEST_SKIP() << "no corpus";
  const auto expected = nlohmann::json::parse(read_file(corpus() / "expected.json"))["tfrecord"];
  ASSERT_FALSE(expected.empty());
  for (const auto& [name, facts] : expected.items()) {
    SCOPED_TRACE(name);
    std::string joined;
    for (const std::string& payload : read_all(corpus() / name).payloads) joined += payload;
    EXPECT_EQ(sha256(joined), facts["payload_sha256"].get<std::string>());
    const Inspection found = inspect(open_data(Strings{corpus() / name}));
    EXPECT_EQ(found.records, facts["records"].get<std::size_t>());
    EXPECT_EQ(found.compression, facts["compression"] == "GZIP" ? "gzip" : "none");
    const auto none = nlohmann::json::object();
    expect_fields(found.fields, facts.value("features", facts.value("context", none)));
    expect_fields(found.feature_lists, facts.value("feature_lists", none));
  }
}

TEST(Example, ReadsPackedAndUnpackedListsSkipsUnknownFieldsAndTakesTheLaterName) {
  const auto nested = [](char tag, const std::string& bytes) {
    return std::string{tag, static_cast<char>(bytes.size())} + bytes;
  };
  const auto entry = [&](const char* name, char kind, const std::string& list) {
    return nested('\x0a', nested('\x12', nested(kind, list)) + nested('\x0a', name));
  };
  const std::string minus_one = "\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01";
  const std::string bytes =
      "\x48\x07"s +
      nested('\x0a', entry("n", '\x1a', "\x08\x05") +
                         entry("n", '\x1a', "\x08\x96\x01" + nested('\x0a', "\x02" + minus_one)) +
                         entry("x", '\x12', "\x0d\0\0\xc0\x3f"s) +
                         entry("s", '\x0a', nested('\x0a', "text")));
  const Example example(bytes);
  EXPECT_THAT(example.at("n").int64s(), ElementsAre(150, 2, -1));
  EXPECT_EQ(example.at("x").as_float(), 1.5F);
  EXPECT_EQ(example.at("s").as_bytes().begin(), std::string_view(bytes).end() - 7);  // Not copied.
  EXPECT_THAT(message_of<DataError>([&] { example.at("y"); }),
              AllOf(HasSubstr("'y' is missing"), HasSubstr("n, s, x")));
  EXPECT_THAT(message_of<DataError>([&] { example.at("n").as_int64(); }),
              HasSubstr("is int64_list of length 3"));
  EXPECT_THAT(message_of<DataError>([&] { example.at("x").bytes(); }),
              HasSubstr("should be bytes_list"));
}

TEST(Example, DamagedBytesAreRefusedOrReadWithinTheirBounds) {
  const std::string sound = ExampleBuilder()
                                .add_floats("f", std::array{1.0F, 2.0F})
                                .add_int64("i", -5)
                                .add_bytes("b", "xyz")
                                .serialize();
  Random random{3};
  int refused = 0;
  for (int trial = 0; trial < 2000; ++trial) {
    std::vector<char> bytes(sound.begin(), sound.end() - random.between(0, 1));
    bytes[random.below(bytes.size())] = static_cast<char>(random.next());
    try {
      for (const Feature& feature : Example({bytes.data(), bytes.size()}).features())
        EXPECT_LT(feature.size(), bytes.size());
    } catch (const DataError&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 1000);
}

TEST(Idx, PairsImagesWithLabelsInMemoryOrFromTheFile) {
  for (const std::string compression : {"none", "gzip"}) {
    const TempDir folder;
    write_file(folder / "train-images-idx3-ubyte",
               compressed(idx({3, 1, 2}, "aabbcc"), compression));
    write_file(folder / "train-labels-idx1-ubyte.gz", compressed(idx({3}, {7, 0, 2}), "gzip"));
    write_file(folder / "t10k-images-idx3-ubyte", idx({1, 1, 2}, "zz"));
    write_file(folder / "t10k-labels-idx1-ubyte", idx({1}, {1}));
    for (const std::size_t budget : {automatic, std::size_t{4}}) {
      const Contents found = read_all(folder.path(), budget);
      EXPECT_THAT(found.payloads, ElementsAre("aa", "bb", "cc"));
      EXPECT_THAT(found.labels, ElementsAre(7, 0, 2));
    }
    EXPECT_EQ(read(folder.path()).catalog()->info().classes, 8);
    EXPECT_EQ(open_data(Strings{folder.path()}, {.split = "test"})->info().records, 1);
    EXPECT_EQ(open_data(Strings{folder.path()}, {.split = ""})->info().records, 4);
  }
}

TEST(Idx, APackedCopyIsPassedOverAndNotCountedInItsSplit) {
  const TempDir folder;
  for (const auto& [ending, compression] : {std::pair("", "none"), std::pair(".gz", "gzip")}) {
    write_file(folder / "train-images-idx3-ubyte" + ending,
               compressed(idx({1, 1, 2}, "aa"), compression));
    write_file(folder / "train-labels-idx1-ubyte" + ending, compressed(idx({1}, {7}), compression));
  }
  const auto data = open_data(Strings{folder.path()});
  EXPECT_EQ(data->info().records, 1);
  EXPECT_EQ(data->layout().splits.at(0).files, 2);
  EXPECT_EQ(data->layout().passed_over_files, 2);
}

TEST(Idx, SaysWhatIsWrongWithAPair) {
  const auto problem = [](const std::string& images, const std::string& labels,
                          std::size_t budget = automatic) {
    const TempDir folder;
    write_file(folder / "x-images-idx3-ubyte", images);
    if (!labels.empty()) write_file(folder / "x-labels-idx1-ubyte", labels);
    return message_of<DataError>(
        [&] { collect(read(folder / "x-images*").records(), {.memory_budget = budget}); });
  };
  const std::string two = idx({2}, {0, 1});
  EXPECT_THAT(problem(idx({2, 1, 2}, "aab"), two),
              HasSubstr("cut short at byte 19, in record 1 of 2"));
  EXPECT_THAT(problem(idx({2, 1, 2}, "aab"), two, 1), HasSubstr("cut short"));
  EXPECT_THAT(problem(idx({2, 1, 2}, "aabbc"), two), HasSubstr("longer"));
  EXPECT_THAT(problem(idx({1, 1, 2}, "aa"), two), HasSubstr("has 1 images"));
  EXPECT_THAT(problem(idx({2, 1, 2}, "aabb"), ""), HasSubstr("labels is missing"));
  EXPECT_THAT(problem(idx({~0U, ~0U, ~0U}, ""), two), HasSubstr("header is corrupt"));
  EXPECT_THAT(problem(idx({0, 1, 2}, ""), idx({0}, "")), HasSubstr("empty"));
}

TEST(ImageFolder, LabelsBySortedSubFolderAndPassesOverWhatIsNoImage) {
  const TempDir folder;
  const std::string jpeg = read_file(test_data("images/wide.jpg"));
  for (const char* name : {"dog/b.JPG", "dog/old/a.png", "cat/z.jpeg", "cat/._z.jpeg",
                           "cat/Thumbs.db", ".ipynb_checkpoints/x.jpg", "cover.jpg"}) {
    write_file(folder / name, jpeg + name);
  }
  write_file(folder / "LICENSE.txt", "text");
  std::filesystem::create_directory(folder / "cow");
  std::filesystem::create_directory_symlink("..", folder / "dog/loop");
  EXPECT_THAT(read(folder.path()).catalog()->info().class_names, ElementsAre("cat", "cow", "dog"));
  const Contents found = read_all(folder.path());
  EXPECT_THAT(found.labels, ElementsAre(0, 2, 2));
  EXPECT_TRUE(found.payloads.at(1) == jpeg + "dog/b.JPG");
  EXPECT_THAT(read_all(folder / "*/?.[jJ]*").labels, ElementsAre(0, 1));
}

TEST(ImageFolder, TakesOneSplitOfAFolderThatHoldsSplits) {
  const TempDir folder;
  for (const char* name : {"train/cat/a.jpg", "train/dog/a.jpg", "val/cat/a.jpg", "runs/1/x.json"})
    write_file(folder / name, "x");
  const auto info = [&](const char* split) {
    return open_data(Strings{folder.path()}, {split})->info();
  };
  EXPECT_THAT(info("train").class_names, ElementsAre("cat", "dog"));
  EXPECT_EQ(info("train").records, 2);
  EXPECT_EQ(info("test").records, 1);
  EXPECT_EQ(info("").records, 3);
  EXPECT_THROW(info("other"), ConfigError);
}

TEST(ImageFolder, EverySplitHasTheTrainingSplitsLabels) {
  const TempDir folder;
  for (const char* name : {"train/cat/a.jpg", "train/dog/a.jpg", "val/dog/a.jpg"})
    write_file(folder / name, "x");
  const auto validation = [&] { return Dataset(open_data(Strings{folder.path()}, {"val"})); };
  EXPECT_THAT(read_all(validation()).labels, ElementsAre(1));
  write_file(folder / "val/eel/a.jpg", "x");
  EXPECT_THAT(message_of<ConfigError>(validation),
              AllOf(HasSubstr("'eel'"), HasSubstr("train lacks")));
}

TEST(ImageFolder, NumbersSortAsTextUnlessLabelsTxtGivesTheOrder) {
  const TempDir folder;
  for (const std::string name : {"2", "10"}) write_file(folder / (name + "/a.jpg"), name);
  EXPECT_THAT(read_all(folder.path()).payloads, ElementsAre("10", "2"));
  write_file(folder / "labels.txt", "10:10\r\n");
  EXPECT_THAT(read_all(folder.path()).labels, ElementsAre(2, 10));
  EXPECT_EQ(read_all(folder / "*").payloads.size(), 2);
}

TEST(Finding, NeverDropsOrRepeatsWhatWasNamed) {
  const TempDir folder;
  write_file(folder / "records/a", tfrecords({"x"}));
  write_file(folder / "records/cover.png", "");
  write_file(folder / "pets/cat/a.jpg", read_file(test_data("images/tall.jpg")));
  write_file(folder / "nested/deeper/a", tfrecords({"x"}));
  const auto files = [&](const char* first, const char* second) {
    return open_data(Strings{folder / first, folder / second})->files().size();
  };
  EXPECT_THAT(message_of<ConfigError>([&] { files("records/a", "pets"); }),
              AllOf(HasSubstr("has TFRecords"), HasSubstr("has images")));
  EXPECT_THROW(files("records", "pets/*/*"), ConfigError);
  EXPECT_EQ(files("records", "nested"), 2);
  write_file(folder / "notes/a.yaml", "x");
  EXPECT_THAT(message_of<DataError>([&] { files("records", "notes"); }), HasSubstr("notes: "));
  EXPECT_EQ(files("records", "records/a"), 1);
  EXPECT_EQ(files("pets", "pets/cat/a.jpg"), 1);

  std::filesystem::create_symlink("gone", folder / "records/0-broken");
  const Contents found = read_all(folder / "records");
  EXPECT_THAT(found.payloads, ElementsAre("x"));
  EXPECT_THAT(found.problems, ElementsAre(HasSubstr("0-broken")));
}

TEST(Finding, SaysWhenThereIsNoDataOrNoneOfAKnownFormat) {
  const TempDir folder;
  const auto problem = [&] { return message_of<DataError>([&] { read_all(folder.path()); }); };
  EXPECT_THAT(problem(), HasSubstr("empty"));
  write_file(folder / "a", "");
  write_file(folder / "b", compressed("", "gzip"));
  EXPECT_THAT(problem(), HasSubstr("holds no records"));
  write_file(folder / "c", "some other kind of file");
  for (const auto& [content, words] :
       {std::pair("some other kind of file", "no format that Stoker knows"),
        {"version https://git-lfs.example/spec/v1", "git lfs pull"},
        {"<!DOCTYPE html>", "failed download"},
        {"PK\x03\x04", "zip archive"}}) {
    write_file(folder / "c", content);
    EXPECT_THAT(problem(), AllOf(HasSubstr("/c: this is"), HasSubstr(words)));
  }
}

TEST(Finding, PassesOverNotesAndIndexesThatAGlobMatches) {
  const TempDir folder;
  write_file(folder / "train-0.TFRECORD", tfrecords({"x"}));
  for (const char* name : {"README", "readme.MD", "labels.txt", "notes.txt", "Thumbs.db",
                           ".DS_Store", "._train-0.TFRECORD", "train-0.idx", "train-0.index",
                           "_SUCCESS", "index.json.gz", "all.sha256sum"}) {
    write_file(folder / name, "0 17\n");
  }
  for (const std::string& pattern : {folder / "*", folder.path()}) {
    const Contents found = read_all(pattern);
    EXPECT_THAT(found.payloads, ElementsAre("x"));
    EXPECT_THAT(found.problems, ElementsAre());
  }
  EXPECT_EQ(inspect(open_data(Strings{folder.path()})).passed_over, 11);
  EXPECT_THAT(read_all(folder / "*.txt").payloads, ElementsAre("0 17"));
  write_file(folder / "train-1.db", tfrecords({"y"}));
  write_file(folder / "train-2.db.gz", compressed(tfrecords({"z"}), "gzip"));
  EXPECT_THAT(read_all(folder / "*").payloads, ElementsAre("x", "y", "z"));
}

TEST(Finding, TextThatWasAskedForIsNeverPassedOver) {
  const TempDir folder;
  write_file(folder / "a.txt", "a");
  write_file(folder / "b.txt.gz", compressed("b", "gzip"));
  write_file(folder / "c.text", "c");
  write_file(folder / "README.md", "no");
  EXPECT_THAT(read_all(folder / "*").payloads, ElementsAre("a", "b", "c"));
  write_file(folder / "more/d.txt", "d");
  write_file(folder / "shard", tfrecords({"x"}));
  const auto both = [&](const char* first, const char* second) {
    return read_all(Dataset(open_data(Strings{folder / first, folder / second}))).payloads;
  };
  EXPECT_THAT(both("a.*", "more"), ElementsAre("a", "d"));
  EXPECT_THAT(both("README.md", "shard"), ElementsAre("x"));
  EXPECT_THAT(message_of<ConfigError>([&] { both("shard", "a.txt"); }),
              HasSubstr("a.txt' has lines of text"));
}

TEST(Finding, ExpandsRangesShardsAndGlobsUnderAnyFolderName) {
  const TempDir root;
  const std::string folder = root / "my [data] {é}/";
  for (const char* name : {"t-00000-of-00002.gz", "t-00001-of-00002.gz", "s-09", "s-10", "s-[1]"})
    write_file(folder + name, "");
  const auto names = [&](Strings patterns) {
    for (std::string& pattern : patterns) pattern.insert(0, folder);
    Strings found;
    for (const DataFile& file : detail::expand_patterns(patterns).files)
      found.push_back(file.path.substr(folder.size()));
    return found;
  };
  EXPECT_THAT(names({"t@2.gz"}), ElementsAre("t-00000-of-00002.gz", "t-00001-of-00002.gz"));
  EXPECT_THAT(names({"s-{09..10}"}), ElementsAre("s-09", "s-10"));
  EXPECT_THAT(names({"s-{10,0?}", "./s-10", "s-*"}), ElementsAre("s-10", "s-09", "s-[1]"));
  EXPECT_THAT(names({"s-[1]"}), ElementsAre("s-[1]"));
  EXPECT_THAT(message_of<ConfigError>([&] { names({"s-{09..11}"}); }),
              HasSubstr("s-11', which is part of"));
  EXPECT_THAT(message_of<ConfigError>([&] { names({"x-*"}); }), HasSubstr("no file matches"));
}

TEST(Labels, AreReadAsPeopleSaveThem) {
  const auto names = [](const std::string& text) {
    const TempDir folder;
    write_file(folder / "data", tfrecords({"x"}));
    write_file(folder / "labels.txt", text);
    return read(folder.path()).catalog()->info().class_names;
  };
  EXPECT_THAT(names("\xef\xbb\xbf"
                    "1: b:é \r\n\r\n0:a\r\n"),
              ElementsAre("a", "b:é"));
  EXPECT_THAT(names("cat\rcafé"), ElementsAre("cat", "café"));
  EXPECT_THAT(message_of<ConfigError>([&] { names("0:a\n0:b"); }),
              HasSubstr("line 2: label 0 is named twice"));
  EXPECT_THAT(message_of<ConfigError>([&] { names("0:a\nb"); }), HasSubstr("line 2"));
}

TEST(RawLayout, AgreesWithTheParserWhicheverByteDiffersFromTheFirstRecords) {
  const auto answer = [](const auto& read) -> std::string {
    try {
      const image::LabelledImage image = read();
      const auto& [bytes, height, width, channels] = image.pixels;
      return std::string(reinterpret_cast<const char*>(bytes.data()), bytes.size()) +
             ::testing::PrintToString(std::tuple(height, width, channels, image.label));
    } catch (const DataError& error) {
      return error.what();
    }
  };
  const std::string label_first = ExampleBuilder()
                                      .add_int64("image/class/label", 3)
                                      .add_bytes("image/encoded", noise(16, 1))
                                      .add_bytes("image/format", "raw")
                                      .serialize();
  for (const std::string& first : {raw_example(3, 4), label_first}) {
    const DataInfo data{.samples = {{Buffer::copy_of(first)}}};
    image::detail::LabelledReader layout(data);
    for (int learning = 0; learning < 2; ++learning) layout.read(data.samples[0]);
    for (std::size_t at = 0; at < first.size(); ++at) {
      for (const std::byte flipped : {std::byte{1}, std::byte{0x10}, std::byte{0x80}}) {
        const Record record{Buffer::copy_of(first)};
        record.bytes.data()[at] ^= flipped;
        EXPECT_EQ(answer([&] { return layout.read(record); }),
                  answer([&] { return image::labelled_image(record, data); }))
            << at;
      }
    }
  }
}

}  // namespace
}  // namespace stoker::testing
