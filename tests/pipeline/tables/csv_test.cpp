#include "tests/pipeline/tables/tables.h"

namespace stoker::testing {
namespace {

class Csv : public TableTest {
 protected:
  std::string failure(const std::string& text, const Strings& flags = {}) const {
    return failure_of(with({"--data=" + saved(text)}, flags));
  }
};

TEST_F(Csv, FilesAsPeopleSaveThemGiveTheCleanResult) {
  const Strings variants{
      "id,name,score\n1,\"a, \"\"b\"\"\nc\",0.5\n2,d,-3\n",
      "\xef\xbb\xbfid,name,score\r\n1,\"a, \"\"b\"\"\nc\",0.5\r\n2,d,-3",
      "id;name;score\n1;\"a, \"\"b\"\"\nc\";0,5\n2;d;-3\n",
      "sep=;\nid;name;score\n1;\"a, \"\"b\"\"\nc\";0.5\n2;d;-3\n",
      "id\tname\tscore\r1\t\"a, \"\"b\"\"\nc\"\t0.5\r2\td\t-3\r",
      "\n\nid, name, score\n\n 1,\"a, \"\"b\"\"\nc\", 0.5\n,,\n2 ,d,-3\n , ,\n\n",
      "Scores of 2026\n\nid,name,score\n1,\"a, \"\"b\"\"\nc\",0.5\n2,d,-3\n",
      "Scores,,,\n,,,\nid,name,score,\n1,\"a, \"\"b\"\"\nc\",0.5,\n2,d,-3,\n"};
  for (const std::string& text : variants) {
    SCOPED_TRACE(text);
    const Batch batch = first_batch(saved(text));
    EXPECT_EQ(batch.fields().size(), 4);
    EXPECT_THAT(values_of<std::int64_t>(batch["id"]), ElementsAre(1, 2));
    EXPECT_THAT(texts_of(batch, "name"), ElementsAre("a, \"b\"\nc", "d"));
    EXPECT_THAT(values_of<double>(batch["score"]), ElementsAre(0.5, -3));
  }
}

TEST_F(Csv, WhatIsAmbiguousOrBrokenIsNamed) {
  EXPECT_THAT(failure("1,2\n3,4\n5,6\n"), HasSubstr("no header"));
  EXPECT_THAT(failure("Sales, 2026\nmonth,sum\n1,2\n3,4\n"), HasSubstr("could be the header"));
  EXPECT_THAT(failure("a,b\nx,1,2\ny,3,4\n"), HasSubstr("give each column a name"));
  EXPECT_THAT(failure("a,a\n1,2\n"), HasSubstr("two columns are called 'a'"));
  EXPECT_THAT(failure("a,b\n1,x\n2,\"y\n3,z\n"),
              AllOf(HasSubstr("record 1"), HasSubstr("never closed")));
  EXPECT_THAT(failure("a,b\n1,x\n2,y,z\n3,w\n"),
              AllOf(HasSubstr("record 1"), HasSubstr("3 cells")));
  EXPECT_THAT(failure("a,b\n1,caf\xe9\n"), HasSubstr("not UTF-8"));
  EXPECT_THAT(failure(std::string("\xff\xfe"
                                  "a\0,\0b\0\n\0",
                                  10)),
              HasSubstr("UTF-8"));
  EXPECT_THAT(
      values_of<std::int64_t>(first_batch(saved("1,2\n3,4\n"), {"--nocsv_header"})["column_1"]),
      ElementsAre(2, 4));
}

TEST_F(Csv, TypesLoseNothing) {
  const auto data =
      open_data(Strings{saved("zip;n;x;ok;big\n007;1;NA;TRUE;1,234\n12;;2;false;5\n")});
  EXPECT_EQ(to_string(data->info().fields),
            "zip: string[?], n: int64, x: int64, ok: bool, big: string[?]");
}

TEST_F(Csv, ColumnNeverChangesItsTypeSilently) {
  const std::string first = saved("x\n1\n2\n", "a.csv");
  const Strings flags{"--data=" + first, "--data=" + saved("x\n3.5\n", "b.csv"), "--interleave=1"};
  EXPECT_THAT(failure_of(flags),
              AllOf(HasSubstr("b.csv: record 0"), HasSubstr("'3.5'"), HasSubstr("x:float64")));
  Stream<Batch> batches = start_flags(with(flags, {"--nois_training", "--features=x:float64"}));
  EXPECT_THAT(values_of<double>(batches.next().value_or(Batch())["x"]), ElementsAre(1, 2, 3.5));
}

TEST_F(Csv, LaterCodeIsANumberOnlyOnRequest) {
  const Strings flags{"--data=" + saved("zip\n7\n12\n", "a.csv"),
                      "--data=" + saved("zip\n007\n", "b.csv"), "--interleave=1"};
  EXPECT_THAT(failure_of(flags), AllOf(HasSubstr("'007'"), HasSubstr("zip:string")));
  Stream<Batch> batches = start_flags(with(flags, {"--nois_training", "--features=zip:int64"}));
  EXPECT_THAT(values_of<std::int64_t>(batches.next().value_or(Batch())["zip"]),
              ElementsAre(7, 12, 7));
}

TEST_F(Csv, RowsOfSeveralSplitsAreReadTogetherOnlyOnRequest) {
  const std::string table = saved("x,Split\n1,train\n2,test\n");
  EXPECT_THAT(message_of<ConfigError>([&] { open_data(Strings{table}); }),
              AllOf(HasSubstr("'Split'"), HasSubstr("--split=all")));
  EXPECT_THAT(values_of<std::int64_t>(first_batch(table, {"--split=all"})["x"]), ElementsAre(1, 2));
}

TEST_F(Csv, QuotesInUnquotedTsvAreText) {
  const Batch batch =
      first_batch(saved("text\tlabel\n\"Yes\" he said\t1\n\"no\t0\nfine\t1\n", "a.tsv"));
  EXPECT_THAT(texts_of(batch, "text"), ElementsAre("\"Yes\" he said", "\"no", "fine"));
}

TEST_F(Csv, ResumesInAnyBlockOfACompressedFile) {
  std::string text = "n,text\n";
  for (int n = 0; n < 150; ++n)
    text +=
        std::to_string(n) + ",\"" + std::string(5000, 'a') + "\n\"\n" + (n % 7 == 0 ? ",\n" : "");
  const Strings flags{"--features=n:int64", "--num_epochs=1", "--common_queue_min=5"};
  EXPECT_EQ(column_of(with(flags, {"--data=" + saved(text), "--noshuffle"}), "n"), count_to(150));
  expect_resumes(with(flags, {"--data=" + saved(compressed(text, "gzip"), "a.csv.gz")}), "n");
}

TEST_F(Csv, CompetitionsExampleOfAnAnswerIsNoData) {
  saved("a,label\n1,0\n", "train.csv");
  saved("a\n1\n", "test.csv");
  saved("id,label\n1,0\n", "sample_submission.csv");
  saved("About.\n", "notes.txt");
  EXPECT_THAT(files(""), ElementsAre("train.csv"));
  saved("{\"a\": 1}\n", "train.jsonl");
  EXPECT_THAT(refusal(""), AllOf(HasSubstr("--format=csv"), HasSubstr("--format=jsonl")));
  EXPECT_THAT(files("", {"--format=jsonl"}), ElementsAre("train.jsonl"));
}

TEST_F(Csv, NoRowIsLostWithoutAWord) {
  const auto flags = [&](const char* text) {
    return Strings{"--data=" + saved(text), "--nois_training"};
  };
  EXPECT_THAT(failure_of(flags("text,n\nfine,1\n\"Hello,2\nfine,3\n\"quoted\",4\n")),
              AllOf(HasSubstr("record 1"), HasSubstr("runs on into later rows")));
  EXPECT_THAT(failure_of(flags("ham,a\nspam,b\nham,c\nham,d\n")), HasSubstr("no header"));
  EXPECT_THAT(column_of(with(flags("x\n1\n\"\"\n\n3\n"), {"--features=x:int64=-1"}), "x"),
              ElementsAre(1, -1, 3));
}

TEST_F(Csv, APointBesideDecimalCommasIsNotTakenForOne) {
  const Batch batch = first_batch(saved("price;count\n1,5;1.200\n2,5;3\n"), {});
  EXPECT_THAT(values_of<double>(batch["price"]), ElementsAre(1.5, 2.5));
  EXPECT_EQ(batch["count"].dtype(), DType::string);
}

}  // namespace
}  // namespace stoker::testing
