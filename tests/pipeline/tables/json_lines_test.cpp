#include "tests/pipeline/tables/tables.h"

namespace stoker::testing {
namespace {

using JsonLines = TableTest;

TEST_F(JsonLines, GivesEveryValueByItsPath) {
  const Batch batch = first_batch(
      saved("\xef\xbb\xbf"
            R"({"text": "a\n\ud83d\ude00", "x": 1, "meta": {"ids": [1, 2]}, "turns": [{"n": 5}]})"
            "\r\n\n"
            R"({"turns": [{"n": 6}, {"n": 7}], "meta": {"ids": []}, "x": 2.5, "text": ""})",
            "a.jsonl"));
  EXPECT_THAT(texts_of(batch, "text"), ElementsAre("a\n😀", ""));
  EXPECT_THAT(values_of<double>(batch["x"]), ElementsAre(1, 2.5));
  EXPECT_THAT(values_of<std::int64_t>(batch["meta.ids"]), ElementsAre(1, 2, 0, 0));
  EXPECT_THAT(values_of<std::int64_t>(batch["turns.n"]), ElementsAre(5, 0, 6, 7));
}

TEST_F(JsonLines, BadLinesAreBadRecords) {
  const auto failure = [&](const std::string& line) {
    return failure_of({"--data=" + saved("{\"x\": 1}\n" + line + "\n", "a.jsonl")});
  };
  EXPECT_THAT(failure(R"({"x": "two"})"),
              AllOf(HasSubstr("record 1"), HasSubstr("'x' should be int64")));
  EXPECT_THAT(failure(R"({"x": null})"), HasSubstr("'x' is null or missing"));
  EXPECT_THAT(failure(R"({"x": NaN})"), HasSubstr("no NaN"));
  EXPECT_THAT(failure(R"({"x": 1)"), HasSubstr("cannot be read"));
  EXPECT_THAT(failure("[1]"), HasSubstr("no JSON object"));
  EXPECT_THAT(failure(std::string(100, '[') + std::string(100, ']')), HasSubstr("nests deeper"));
  EXPECT_THAT(failure_of({"--data=" + saved("[\n{\"x\": 1}\n]\n", "whole.json")}),
              HasSubstr("jq -c '.[]'"));
}

TEST_F(JsonLines, CompressedJsonIsFoundInAFolder) {
  saved(compressed("{\"x\": 1}\n", "gzip"), "c4-train.00000-of-00001.json.gz");
  saved("{\"rows\": 1}", "stats.json");
  EXPECT_THAT(values_of<std::int64_t>(first_batch(dir.path(), {"--split=train"})["x"]),
              ElementsAre(1));
}

TEST_F(JsonLines, StateOfItsLinesIsRefusedWithTheFlagThatRestoresIt) {
  for (const char* name : {"a.jsonl", "a.tsv"}) {
    const Strings flags{"--data=" + saved("{\"x\": 1}\n{\"x\": 2}\n", name), "--batch_size=1",
                        "--nois_training"};
    Stream<Batch> lines = start_flags(with(flags, {"--format=text"}));
    lines.next();
    EXPECT_THAT(message_of<StateMismatch>([&] { start_flags(flags, lines.save()); }),
                HasSubstr("add --format=text."));
    const Batch next =
        start_flags(with(flags, {"--format=text"}), lines.save()).next().value_or(Batch());
    EXPECT_THAT(texts_of(next, "text"), ElementsAre("{\"x\": 2}"));
  }
}

}  // namespace
}  // namespace stoker::testing
