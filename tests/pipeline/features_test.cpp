// Data that is not labelled images in files: features, arrays, CIFAR and text.

#include "stoker/pipeline/features.h"

#include <algorithm>
#include <filesystem>
#include <numeric>

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include "tests/pipeline/reading.h"
#include "tests/support/records.h"

namespace stoker::testing {
namespace {

using namespace std::string_literals;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

using Int64s = std::vector<std::int64_t>;

class Stored : public ::testing::Test {
 protected:
  Batch batch_of(const std::string& name, const std::string& content,
                 const Strings& flags = {}) const {
    write_file(folder / name, content);
    return first_batch(folder / name, flags);
  }
  std::string problem_of(const std::string& name, const std::string& content,
                         const Strings& flags = {}) const {
    return message_of<Error>([&] { batch_of(name, content, flags); });
  }

  TempDir folder;
};

std::string message_field(int number, const std::string& bytes) {
  return std::string{static_cast<char>(number * 8 + 2), static_cast<char>(bytes.size())} + bytes;
}

// With one list, whose steps' numbers are the bytes of `steps`.
std::string sequence_example(const Strings& steps) {
  std::string list;
  for (const std::string& step : steps)
    list += message_field(1, message_field(3, message_field(1, step)));
  return ExampleBuilder().add_int64("id", 9).serialize() +
         message_field(2, message_field(1, message_field(1, "steps") + message_field(2, list)));
}

TEST_F(Stored, FeaturesHaveTheirShapesDefaultsAndLengths) {
  const std::string file =
      tfrecords({ExampleBuilder()
                     .add_int64s("a/ids", Int64s{1, 2, 3})
                     .add_floats("box", std::array{1.F, 2.F, 3.F, 4.F})
                     .add_int64("age", 7)
                     .add_bytes_list("tags", std::array<std::string_view, 2>{"x", "yz"})
                     .serialize(),
                 ExampleBuilder()
                     .add_int64("a/ids", 4)
                     .add_int64s("age", {})
                     .add_bytes("name", "bo")
                     .serialize()});
  const Batch batch = batch_of("data", file,
                               {"--features=a/ids:int64[?], box:float32[?, 2]=[], age : int64=-1",
                                "--features=name:bytes=none,tags:bytes[?]=[],pair:float32[2]=0.5"});
  EXPECT_THAT(values_of<std::int64_t>(batch["a/ids"]), ElementsAre(1, 2, 3, 4, 0, 0));
  EXPECT_THAT(values_of<std::int64_t>(batch["a/ids_shape"]), ElementsAre(3, 1));
  EXPECT_THAT(values_of<float>(batch["box"]), ElementsAre(1, 2, 3, 4, 0, 0, 0, 0));
  EXPECT_THAT(values_of<std::int64_t>(batch["box_shape"]), ElementsAre(2, 2, 0, 2));
  EXPECT_THAT(values_of<std::int64_t>(batch["age"]), ElementsAre(7, -1));
  EXPECT_THAT(texts_of(batch, "name"), ElementsAre("none", "bo"));
  EXPECT_EQ(batch["tags"].buffer().text(), "x\0yz\0\0\0\0"s);
  EXPECT_THAT(values_of<std::int64_t>(batch["tags_lengths"]), ElementsAre(1, 2, 0, 0));
  EXPECT_THAT(values_of<float>(batch["pair"]), ElementsAre(0.5, 0.5, 0.5, 0.5));
}

TEST_F(Stored, AFeatureListsStepsAreItsFirstAxis) {
  const Batch even =
      batch_of("data", tfrecords({sequence_example({"\1\2", "\3\4"}), sequence_example({"\5\6"})}),
               {"--features=id:int64,steps:int64[?,2]"});
  EXPECT_THAT(values_of<std::int64_t>(even["id"]), ElementsAre(9, 9));
  EXPECT_THAT(values_of<std::int64_t>(even["steps"]), ElementsAre(1, 2, 3, 4, 5, 6, 0, 0));
  const std::string uneven = tfrecords({sequence_example({"\1", "\2\3"})});
  const Batch ragged = batch_of("data", uneven, {"--features=steps:int64[?,?]"});
  EXPECT_THAT(values_of<std::int64_t>(ragged["steps"]), ElementsAre(1, 0, 2, 3));
  EXPECT_THAT(values_of<std::int64_t>(ragged["steps_lengths"]), ElementsAre(1, 2));
  EXPECT_THAT(problem_of("data", uneven, {"--features=steps:int64[?]"}),
              HasSubstr("step 1 has 2 values"));
}

TEST_F(Stored, AFeatureThatDoesNotFitNamesTheRecordWhatWasWantedAndWhatIsThere) {
  const std::string file =
      tfrecords({ExampleBuilder().add_int64s("ids", Int64s{1, 2, 3}).serialize()});
  const auto problem = [&](const std::string& wanted) {
    return problem_of("data", file, {"--features=" + wanted});
  };
  EXPECT_THAT(problem("idz:int64[3]"),
              AllOf(HasSubstr("data: record 0 at byte 0"), HasSubstr("'idz' is missing"),
                    HasSubstr("The record has ids"), HasSubstr("int64[3]")));
  EXPECT_THAT(problem("ids:int64[?,2]"), HasSubstr("should be int64[?,2], but has 3 values"));
  EXPECT_THAT(problem("ids:float32[3]"), HasSubstr("should be float_list, but is int64_list"));
  EXPECT_THAT(problem("ids:int46"), HasSubstr("int64"));
  for (const char* wrong : {"ids", "ids:int64[0]", "ids:int64[?,?,2]", "ids:int64[2", "ids:int64=x",
                            "ids:int64[2]=[1]", "ids:image=1", " , "}) {
    EXPECT_THROW(features(wrong), ConfigError) << wrong;
  }
}

TEST_F(Stored, RecordsThatAreNoExamplesComeAsBytes) {
  EXPECT_THAT(texts_of(batch_of("data", tfrecords({"plain", "", "\xff"})), "bytes"),
              ElementsAre("plain", "", "\xff"));
  EXPECT_THAT(
      texts_of(batch_of("data", tfrecords({raw_example(1)}), {"--features=bytes"}), "bytes"),
      ElementsAre(raw_example(1)));
}

TEST_F(Stored, LinesAreTheSameHoweverTheFileWasSaved) {
  const std::string long_line(300'000, 'x');
  const Strings lines{"x^2 é", "", long_line, "last"};
  for (const std::string& text : {"x^2 é\n\n" + long_line + "\nlast\n",
                                  "\xef\xbb\xbfx^2 é\r\n\r\n" + long_line + "\r\nlast"}) {
    for (const char* compression : {"none", "gzip", "zstd"}) {
      EXPECT_TRUE(texts_of(batch_of("a.TXT", compressed(text, compression)), "text") == lines)
          << compression;
    }
    write_file(folder / "a.TXT", text);
    EXPECT_TRUE(std::ranges::is_permutation(
        read_all(read(folder.path()).shuffle_globally()).payloads, lines));
    EXPECT_THAT(
        texts_of(first_batch(folder.path(), {"--max_record_size=1K", "--on_error=skip"}), "text"),
        ElementsAre("x^2 é", "", "last"));
  }
  EXPECT_THAT(problem_of("a.txt",
                         "\xff\xfe"
                         "a\0"s),
              HasSubstr("not text in UTF-8"));
  EXPECT_THAT(problem_of("a.dat", "1,2\n"), HasSubstr("--format=text"));
  EXPECT_THAT(texts_of(batch_of("a.csv", "1,2\n", {"--format=text"}), "text"), ElementsAre("1,2"));
}

TEST_F(Stored, TextThatBeginsLikeAZlibStreamIsText) {
  for (const std::string& line : {"Xà"s, "(π)"s, "x^2"s, "x\xda\x80" + std::string(600, 'a')}) {
    EXPECT_THAT(texts_of(batch_of("a.txt", line), "text"), ElementsAre(line));
    EXPECT_THAT(texts_of(batch_of("a.txt", compressed(line, "zlib")), "text"), ElementsAre(line));
  }
}

TEST_F(Stored, NpyTypesKeepTheirValues) {
  const auto array = [&](const std::string& type, const std::string& data) {
    return batch_of("a.npy", npy("'" + type + "'", "(2,)", data))["array"];
  };
  EXPECT_THAT(values_of<std::uint8_t>(array("|b1", "\1\0"s)), ElementsAre(1, 0));
  EXPECT_THAT(values_of<std::uint8_t>(array("|u1", "\xff\1")), ElementsAre(255, 1));
  EXPECT_THAT(values_of<std::int32_t>(array("|i1", "\xff\1")), ElementsAre(-1, 1));
  EXPECT_THAT(values_of<std::int32_t>(array("<u2", "\xff\xff\1\2")), ElementsAre(65535, 513));
  EXPECT_THAT(values_of<std::int32_t>(array(">i2", "\xff\xfe\1\2")), ElementsAre(-2, 258));
  EXPECT_THAT(values_of<std::int64_t>(array("<u4", "\xff\xff\xff\xff\1\0\0\0"s)),
              ElementsAre(4294967295, 1));
  EXPECT_THAT(values_of<float>(array(">f4", "\x3f\xc0\0\0\xc0\0\0\0"s)), ElementsAre(1.5, -2));
  EXPECT_EQ(array("<f2", "\0\x3c\0\x40"s).dtype(), DType::float16);
  EXPECT_EQ(array("<U1", "\xe9\0\0\0a\0\0\0"s).buffer().text(), "é\0\0a\0\0\0"s);
  const Batch fields = batch_of(
      "a.npy",
      npy("[('p', [('q', '|u1', (2,))]), ('', '|V1'), ('r', '>i2')]", "(1,)", "\1\2?\1\3"));
  EXPECT_THAT(values_of<std::uint8_t>(fields["p.q"]), ElementsAre(1, 2));
  EXPECT_THAT(values_of<std::int32_t>(fields["r"]), ElementsAre(259));
  EXPECT_THAT(values_of<std::uint8_t>(batch_of(
                  "a.npy", npy("'|u1'", "(2, 2, 2)", "\1\5\3\7\2\6\4\10", "True"))["array"]),
              ElementsAre(1, 2, 3, 4, 5, 6, 7, 8));
}

TEST_F(Stored, NpyFilesThatCannotBeReadSayWhy) {
  EXPECT_THAT(problem_of("a.npy", npy("'|O'", "(1,)", "x")), HasSubstr("Python objects"));
  EXPECT_THAT(problem_of("a.npy", npy("'<c8'", "(1,)", "12345678")),
              HasSubstr("its type is '<c8'"));
  EXPECT_THAT(problem_of("a.npy", npy("'<u8'", "(1,)", std::string(8, '\xff'))),
              HasSubstr("too large for int64"));
  EXPECT_THAT(problem_of("a.npy", npy("'<f8'", "(4294967296, 4294967296)", "")),
              HasSubstr("corrupt"));
  EXPECT_THAT(problem_of("a.npy", npy(std::string(5000, '['), "(1,)", "")),
              HasSubstr("--max_nesting=32"));
  EXPECT_THAT(problem_of("a.npy", npy("'<f8'", "(1, 1000000000)", "")),
              HasSubstr("--max_record_size"));
  EXPECT_THAT(problem_of("a.npy", compressed(npy("'<f8'", "(10000000000,)", ""), "gzip")),
              HasSubstr("--max_decompressed_size"));
  const std::string whole = npy("'|u1'", "(2,)", "ab");
  for (std::size_t size = 6; size < whole.size(); ++size) {
    EXPECT_THAT(problem_of("a.npy", whole.substr(0, size)), HasSubstr("cut short")) << size;
  }
}

TEST_F(Stored, AnArrayThatIsCutGivesItsWholeRowsAndOneError) {
  const std::string whole = npy("'|u1'", "(3, 2)", "aabbcc");
  const std::string gzip = compressed(whole, "gzip");
  const std::string cut = whole.substr(0, whole.size() - 1);
  for (const std::size_t budget : {automatic, std::size_t{4}}) {
    for (const std::string& file :
         {cut, compressed(cut, "zstd"), gzip.substr(0, gzip.size() - 8)}) {
      const Contents found = read_bytes(file, budget);
      EXPECT_THAT(found.payloads, ::testing::IsSupersetOf({"aa", "bb"}));
      EXPECT_EQ(found.payloads.size(), file.starts_with("\x1f") ? 3 : 2);
      EXPECT_THAT(found.problems, ElementsAre(HasSubstr("cut short")));
    }
  }
}

TEST_F(Stored, NpyFilesFindTheirLabelsAndTheirSplit) {
  write_file(folder / "x_train.npy", npy("'|u1'", "(2, 1, 2)", "aabb"));
  write_file(folder / "y_train.npy", npy("'<i2'", "(2, 1)", "\4\0\2\0"s));
  write_file(folder / "x_test.npy", npy("'|i1'", "(1,)", "\7"));
  write_file(folder / "y_test.npy", npy("'>f4'", "(1,)", "\x3f\xc0\0\0"s));
  const Batch images = first_batch(folder.path(), {"--preprocessing_name=none", "--split=train"});
  EXPECT_EQ(images["image"].buffer().text(), "aaaaaabbbbbb");
  EXPECT_THAT(values_of<std::int64_t>(images["label"]), ElementsAre(4, 2));
  const Batch numbers = first_batch(folder.path(), {"--dataset_split_name=test"});
  EXPECT_THAT(values_of<std::int32_t>(numbers["array"]), ElementsAre(7));
  EXPECT_THAT(values_of<float>(numbers["label"]), ElementsAre(1.5));
  write_file(folder / "y_train.npy", npy("'|u1'", "(1,)", "\1"));
  EXPECT_THAT(message_of<DataError>([&] { read(folder.path()); }),
              HasSubstr("which has 2 rows, but it has 1"));
}

TEST_F(Stored, OnlyAWordOfAFilesNameGivesItsSplit) {
  const auto rows_of = [&](const Strings& names) {
    const TempDir own;
    for (const std::string& name : names)
      write_file(own / name, npy("'|u1'", "(1,)", name.substr(0, 1)));
    return read_all(own.path()).payloads;
  };
  EXPECT_THAT(rows_of({"strain.npy", "latest.npy"}), ElementsAre("l", "s"));
  EXPECT_THAT(message_of<ConfigError>([&] { rows_of({"train.npy", "values.npy"}); }),
              HasSubstr("values.npy says neither train nor test"));
  EXPECT_THAT(rows_of({"aTrain.npy", "bTest.npy", "xtrain.npy", "c_val.npy"}),
              ElementsAre("a", "x"));
  EXPECT_THAT(message_of<ConfigError>([&] { rows_of({"train.npy", "test.npy", "extra.npy"}); }),
              HasSubstr("extra.npy says neither train nor test"));
}

TEST_F(Stored, CifarsKindShowsInTheSizeOfAStream) {
  const std::string row = "\x03\x63" + std::string(3072, '\1');
  write_file(folder / "train.bin", row + row);
  write_file(folder / "train.bin.gz", compressed(row + row, "gzip"));
  EXPECT_THAT(read_all(folder / "train.bin.gz").labels, ElementsAre(99, 99));
  EXPECT_THAT(read_all("pipe:cat " + (folder / "train.bin")).labels, ElementsAre(99, 99));
  EXPECT_THAT(problem_of("cut.bin.gz", compressed(row + "cut", "gzip")),
              HasSubstr("no multiple of 3073"));
}

TEST_F(Stored, CifarsPlanesBecomePixelsWithTheirNamedClasses) {
  // The label 8 and the red 0x1d look like the start of a zlib stream.
  const std::string planes =
      std::string(1024, '\x1d') + std::string(1024, 'g') + std::string(1024, 'b');
  write_file(folder / "ten/data_batch_1.bin", "\x08" + planes + "\1" + planes);
  write_file(folder / "ten/data_batch_2.bin", "\2" + planes + "\3cut");
  write_file(folder / "ten/test_batch.bin", "\4" + planes);
  write_file(folder / "ten/batches.meta.txt", "a\nb\nc\nd\ne\nf\ng\nh\ni\nj\n\n");
  write_file(folder / "ten/readme.html", "");
  write_file(folder / "hundred/train.bin", "\x13\x63" + planes);
  for (const std::size_t budget : {automatic, std::size_t{4}}) {
    const Contents found = read_all(folder / "ten", budget);
    EXPECT_THAT(found.labels, ElementsAre(8, 1, 2));
    EXPECT_THAT(found.payloads.at(2),
                AllOf(::testing::SizeIs(3072), ::testing::StartsWith("\x1dgb\x1dgb")));
    EXPECT_THAT(found.problems, ElementsAre(HasSubstr("data_batch_2.bin: record 1 at byte 3073")));
  }
  EXPECT_EQ(read(folder / "ten").catalog()->info().class_names.size(), 10);
  EXPECT_THAT(read_all(folder / "ten/test*").labels, ElementsAre(4));
  EXPECT_THAT(read_all(folder / "hundred").labels, ElementsAre(99));
}

template <class T>
nlohmann::json nested_lists(std::span<T> values, std::span<const std::int64_t> shape) {
  if (shape.empty()) return values[0];
  nlohmann::json list = nlohmann::json::array();
  const std::size_t each = values.size() / shape[0];
  for (std::size_t at = 0; at < values.size(); at += each) {
    list.push_back(nested_lists(values.subspan(at, each), shape.subspan(1)));
  }
  return list;
}

TEST(Corpus, ArraysHoldWhatNumpyReadFromThem) {
  if (!std::filesystem::exists(corpus())) GTEST_SKIP() << "no corpus";
  const auto expected = nlohmann::json::parse(read_file(corpus() / "expected.json"))["npy"];
  ASSERT_EQ(expected.size(), 5);
  for (const char* name : {"npy/c-order.npy", "npy/f-order.npy"}) {
    const Array array = first_batch(corpus() / name)["array"];
    EXPECT_EQ(nested_lists(array.as<std::int64_t>(), array.shape()), expected[name]["values"]);
  }
  EXPECT_EQ(nlohmann::json(values_of<double>(first_batch(corpus() / "npy/plain.npy")["array"])),
            expected["npy/plain.npy"]["values"]);
  const Array text = first_batch(corpus() / "npy/ok.npy")["array"];
  EXPECT_EQ(reinterpret_cast<const char*>(text.data()),
            expected["npy/ok.npy"]["values"][0].get<std::string>());
  const Batch rows = first_batch(corpus() / "npy/structured.npy");
  for (const std::size_t row : {0, 1}) {
    const nlohmann::json found{rows["a"].as<std::int32_t>()[row], rows["b"].as<float>()[row],
                               rows["c"].as<std::int64_t>()[row]};
    EXPECT_EQ(found, expected["npy/structured.npy"]["values"][row]);
  }
}

TEST(Corpus, IntegerFeaturesAddUpAsInTensorFlow) {
  if (!std::filesystem::exists(corpus())) GTEST_SKIP() << "no corpus";
  const auto expected = nlohmann::json::parse(read_file(corpus() / "expected.json"))["tfrecord"];
  int checked = 0;
  for (const auto& [name, facts] : expected.items()) {
    std::string wanted;
    std::map<std::string, std::int64_t> sums;
    for (const std::string part : {"features", "context", "feature_lists"}) {
      const nlohmann::json summaries = facts.value(part, nlohmann::json::object());
      for (const auto& [feature, summary] : summaries.items()) {
        if (!summary.contains("int64_sum")) continue;
        wanted += feature + (part == "feature_lists" ? ":int64[?,?]," : ":int64[?]=[],");
        sums[feature] = summary["int64_sum"];
      }
    }
    if (wanted.empty()) continue;
    for (const Batch& batch : read(corpus() / name).map(features(wanted)).batch(500).start()) {
      for (auto& [feature, sum] : sums) {
        const std::span<std::int64_t> values = batch[feature].as<std::int64_t>();
        sum -= std::reduce(values.begin(), values.end());
      }
    }
    EXPECT_THAT(sums, ::testing::Each(::testing::Pair(::testing::_, 0))) << name;
    ++checked;
  }
  EXPECT_GE(checked, 10);
}

}  // namespace
}  // namespace stoker::testing
