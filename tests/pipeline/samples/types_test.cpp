// The types of fields, and their pad values.

#include "stoker/pipeline/core/numbers.h"
#include "tests/pipeline/samples/examples.h"

namespace stoker::testing {
namespace {

class Types : public ::testing::Test {
 protected:
  Batch with(const std::string& features) const {
    return first_batch(data, {"--features=" + features});
  }

  TempDir dir;
  std::string data = write_examples(dir / "data", 3, [](std::int64_t i) {
    ExampleBuilder example;
    example.add_int64("n", i * 100).add_int64("odd", i % 2).add_int64s("ids", Int64s(i, 7));
    return example.add_floats("x", std::array{0.5F + static_cast<float>(i)})
        .add_bytes("word", i == 2 ? "\xc3\xa9t\xc3\xa9" : "a")
        .add_bytes("blob", "\xff");
  });
};

TEST_F(Types, IntegersComeInTheTypeThatIsAskedFor) {
  EXPECT_THAT(values_of<std::uint8_t>(with("n:uint8")["n"]), ElementsAre(0, 100, 200));
  EXPECT_THAT(values_of<std::int16_t>(with("n:int16")["n"]), ElementsAre(0, 100, 200));
  EXPECT_THAT(values_of<std::uint16_t>(with("n:uint16")["n"]), ElementsAre(0, 100, 200));
  EXPECT_THAT(values_of<std::uint32_t>(with("n:uint32")["n"]), ElementsAre(0, 100, 200));
  EXPECT_THAT(values_of<std::uint64_t>(with("n:uint64")["n"]), ElementsAre(0, 100, 200));
  EXPECT_THAT(values_of<bool>(with("odd:bool")["odd"]), ElementsAre(false, true, false));
}

TEST_F(Types, FloatsComeInTheTypeThatIsAskedFor) {
  EXPECT_THAT(values_of<double>(with("x:float64")["x"]), ElementsAre(0.5, 1.5, 2.5));
  EXPECT_EQ(with("x:float16")["x"].buffer().text(), std::string("\x00\x38\x00\x3e\x00\x41", 6));
  EXPECT_EQ(with("x:bfloat16")["x"].buffer().text(), std::string("\x00\x3f\xc0\x3f\x20\x40", 6));
}

TEST_F(Types, ANumberThatDoesNotFitIsABadRecord) {
  EXPECT_THAT(message_of<DataError>([&] { with("n:int8"); }),
              HasSubstr("the field 'n' has the value 200, which is no int8"));
  EXPECT_THAT(message_of<DataError>([&] { with("n:bool"); }), HasSubstr("100, which is no bool"));
}

TEST(Conversion, KeepsAll64BitsOfAnInteger) {
  std::uint64_t stored = 0;
  auto* const place = reinterpret_cast<std::byte*>(&stored);
  EXPECT_TRUE(detail::store_number(UINT64_MAX - 1, DType::uint64, place));
  EXPECT_EQ(stored, UINT64_MAX - 1);
  EXPECT_FALSE(detail::store_number(static_cast<long double>(INT64_MAX) + 1, DType::int64, place));
  EXPECT_FALSE(detail::store_number(70'000, DType::float16, place));
  EXPECT_FALSE(detail::store_number(0.5, DType::int32, place));
}

TEST_F(Types, AStringIsUtf8) {
  const Batch batch = with("word:string");
  EXPECT_EQ(batch["word"].dtype(), DType::string);
  EXPECT_THAT(texts_of(batch, "word"), ElementsAre("a", "a", "\xc3\xa9t\xc3\xa9"));
  EXPECT_THAT(message_of<DataError>([&] { with("blob:string"); }), HasSubstr("as blob:bytes"));
}

TEST_F(Types, AShorterSampleIsFilledWithThePadValue) {
  EXPECT_THAT(values_of<std::int32_t>(with("ids:int32[?] pad -100")["ids"]),
              ElementsAre(-100, -100, 7, -100, 7, 7));
}

TEST_F(Types, APadValueThatTheTypeCannotHoldIsRefused) {
  EXPECT_THAT(refusal_of([&] { with("ids:uint8[?] pad -1"); }), HasSubstr("'-1' is no uint8"));
  EXPECT_THAT(refusal_of([&] { with("n:int64 pad 1"); }), HasSubstr("whose shape varies"));
}

TEST_F(Types, PaddingIsAStageWithNoLimitOnItsConcurrency) {
  const Stream<Batch> stream = start_flags({"--data=" + data, "--features=ids:int64[?]"});
  const StageStatistics last = stream.statistics().stages.back();
  EXPECT_EQ(std::pair(last.name, last.max_concurrency), std::pair(std::string("pad"), 0UL));
}

TEST(Fields, AreChosenFromArraysToo) {
  const TempDir dir;
  write_file(dir / "a.npy", npy("[('a', '|u1'), ('b', '|u1')]", "(2,)", "\1\2\3\4"));
  const Batch batch = first_batch(dir / "a.npy", {"--features=b:float32"});
  EXPECT_THAT(values_of<float>(batch["b"]), ElementsAre(2, 4));
  EXPECT_FALSE(batch.contains("a"));
}

TEST(Fields, AreChosenFromInsideATarsJson) {
  const TempDir dir;
  write_file(dir / "a.tar",
             tar_file("0.json", R"({"Meta": {"box": [[1, 2], [3, 4]]}, "caption": "a cat"})") +
                 tar_file("1.json", R"({"Meta": {"box": []}, "caption": null})") + tar_end());
  const Batch batch = first_batch(
      dir / "a.tar", {"--features=json.Meta.box:float32[?,2]=[],json.caption:string=none"});
  EXPECT_THAT(values_of<float>(batch["json.Meta.box"]), ElementsAre(1, 2, 3, 4, 0, 0, 0, 0));
  EXPECT_THAT(texts_of(batch, "json.caption"), ElementsAre("a cat", "none"));
}

TEST(Fields, JsonThatIsDamagedOrTooDeepIsABadRecord) {
  const TempDir dir;
  const auto problem = [&](const std::string& json) {
    write_file(dir / "a.tar", tar_file("0.json", json) + tar_end());
    return message_of<DataError>([&] { first_batch(dir / "a.tar", {"--features=json.n:int64"}); });
  };
  EXPECT_THAT(problem(R"({"n": )"), HasSubstr("the JSON cannot be read"));
  EXPECT_THAT(problem(std::string(100'000, '[') + std::string(100'000, ']')),
              HasSubstr("nests deeper than 64"));
  EXPECT_THAT(problem(R"({"n": "cat"})"), HasSubstr(R"('json.n' should be int64, but has "cat")"));
  EXPECT_THAT(problem(R"({"m": 1})"), HasSubstr("has no 'n' in its .json"));
}

}  // namespace
}  // namespace stoker::testing
