#include "tests/pipeline/tables/tables.h"

namespace stoker::testing {
namespace {

class LabelTable : public TableTest {
 protected:
  /// Each record's class, in the stored order.
  Strings names(const std::string& pattern, const Strings& flags = {}) const {
    return names_of_records(find(pattern, flags));
  }
  Array labels(const std::string& shape, const Strings& flags = {}) const {
    return first_batch(dir.path(), with(flags, {"--features=label:" + shape}))["label"];
  }
};

TEST_F(LabelTable, CompetitionsTableLabelsItsTrainingImages) {
  images("", {"train_images", "test_images"}, 3);
  saved("id,breed\n2,pug\n0,golden retriever\n1,labrador retriever\n", "train.csv");
  saved("id,breed\n0,pug\n", "sample_submission.csv");
  EXPECT_THAT(files(""),
              ElementsAre("train_images/2.jpg", "train_images/0.jpg", "train_images/1.jpg"));
  EXPECT_THAT(classes(""), ElementsAre("golden retriever", "labrador retriever", "pug"));
  EXPECT_THAT(names(""), ElementsAre("pug", "golden retriever", "labrador retriever"));
  EXPECT_EQ(names("train.csv"), names(""));
  EXPECT_EQ(find("")->layout().notable, 3);
  EXPECT_THAT(refusal("", {"--nois_training"}), HasSubstr("the split test has no labels"));
}

TEST_F(LabelTable, SplitsWithATableEachShareTheirClasses) {
  images("", {"train", "valid"}, 2);
  saved("filename, dog, cat\n0.jpg, 0, 1\n1.jpg, 1, 0\n", "train/_classes.csv");
  saved("filename, cat, dog\n1.jpg, 1, 0\n", "valid/_classes.csv");
  EXPECT_THAT(names(""), ElementsAre("cat", "dog"));
  for (const auto& held_out : {find("", {"--split=val"}), find("valid")}) {
    EXPECT_THAT(held_out->info().class_names, ElementsAre("dog", "cat"));
    EXPECT_THAT(names_of_records(held_out), ElementsAre("cat"));
    EXPECT_TRUE(held_out->layout().is_held_out);
  }
}

TEST_F(LabelTable, RowNumbersAreNotTakenForNames) {
  images("", {"images"}, 3);
  saved(",image_id,label\n0,2,c\n1,0,a\n2,1,b\n");
  EXPECT_THAT(files(""), ElementsAre("images/2.jpg", "images/0.jpg", "images/1.jpg"));
  EXPECT_THAT(files("", {"--image_field=column_0"}),
              ElementsAre("images/0.jpg", "images/1.jpg", "images/2.jpg"));
}

TEST_F(LabelTable, PlainTableBesideNumberedPicturesStaysATable) {
  images("", {"pictures/a", "pictures/b", "pictures/c", "pictures/d"}, 3);
  saved("file,label\n1.jpg,a\n2.jpg,b\n", "unclear.csv");
  for (const std::string column : {"age", "id"}) {
    const Batch batch = first_batch(saved(column + ",label\n2,1\n0,1\n1,0\n", "plain.csv"));
    EXPECT_THAT(values_of<std::int64_t>(batch[column]), ElementsAre(2, 0, 1));
  }
}

TEST_F(LabelTable, NumbersUnderAnUnusualNameAreImagesOnlyOnRequest) {
  images("", {"pictures"}, 3);
  const std::string table = saved("scan,label\n2,c\n0,a\n1,b\n", "scans.csv");
  EXPECT_THAT(values_of<std::int64_t>(first_batch(table)["scan"]), ElementsAre(2, 0, 1));
  EXPECT_THAT(names("scans.csv", {"--image_field=scan"}),
              ::testing::UnorderedElementsAre("a", "b", "c"));
}

TEST_F(LabelTable, SpacesThatMayOrMayNotDivideLabelsAreRefused) {
  images("", {"images"}, 4);
  saved("id,label\n0,oak\n1,red oak\n2,red\n3,red pine\n");
  EXPECT_THAT(refusal(""), HasSubstr("--label_separator=none"));
  EXPECT_THAT(names("", {"--label_separator=none"}),
              ElementsAre("oak", "red oak", "red", "red pine"));
}

TEST_F(LabelTable, ColumnCanNameTheSplits) {
  images("", {"images"}, 3);
  saved("path;Label;Split\nimages\\0.jpg;a;train\nimages\\1.jpg;b;test\nimages\\2.jpg;b;train\n");
  EXPECT_THAT(files(""), ElementsAre("images/0.jpg", "images/2.jpg"));
  EXPECT_THAT(files("", {"--nois_training"}), ElementsAre("images/1.jpg"));
}

TEST_F(LabelTable, RowsOfAnUnknownSplitAreNotTrainedOn) {
  images("", {"images"}, 3);
  saved("path,label,split\n0.jpg,a,train\n1.jpg,b,kept back\n2.jpg,b,train\n");
  EXPECT_THAT(refusal(""), HasSubstr("also 'kept back'"));
}

TEST_F(LabelTable, TableWithNoHeaderLosesNoImage) {
  images("", {"images"}, 3);
  saved("0.jpg,cat\n1.jpg,dog\n2.jpg,cat\n");
  EXPECT_THAT(names(""), ElementsAre("cat", "dog", "cat"));
  saved("0.jpg,4\n1.jpg,0\n2.jpg,4\n");
  EXPECT_THAT(values_of<std::int64_t>(labels("int64")), ElementsAre(4, 0, 4));
}

TEST_F(LabelTable, SeveralLabelsComeAsMarks) {
  images("", {"."}, 3);
  const auto marks = ElementsAre(1, 1, 0, 1, 1, 0);
  for (const char* table :
       {"file,tags\n0,a b\n1,b\n2,a\n", "file,label\n0.jpg,a|b\n1.jpg,b\n2.jpg,a\n",
        "file,a,b\n0.jpg,1,1\n1.jpg,0,1\n2.jpg,1,0\n",
        "file,label\n0.jpg,b\n1.jpg,b\n0.jpg,a\n2.jpg,a\n",
        "file,label\n0.jpg,\"['a', 'b']\"\n1.jpg,['b']\n2.jpg,['a']\n"}) {
    saved(table, "metadata.csv");
    EXPECT_THAT(values_of<float>(labels("float32[2]")), marks) << table;
    EXPECT_THAT(classes(""), ElementsAre("a", "b"));
  }
  EXPECT_THAT(message_of<ConfigError>([&] { count_dataset(options(""), find("")); }),
              HasSubstr("several labels"));
  std::filesystem::remove(dir / "metadata.csv");
  saved(R"({"file_name": "0.jpg", "labels": [0, 1]}
           {"file_name": "1.jpg", "labels": [1]}
           {"file_name": "2.jpg", "labels": [0]})",
        "metadata.jsonl");
  EXPECT_THAT(values_of<float>(labels("float32[2]")), marks);
}

TEST_F(LabelTable, NumbersWithFractionsStayNumbers) {
  images("", {"."}, 2);
  saved("file,age,weight\n0.jpg,1.5,10\n1.jpg,3,20\n");
  EXPECT_THAT(values_of<float>(labels("float32", {"--label_field=age"})), ElementsAre(1.5, 3));
  EXPECT_THAT(values_of<float>(labels("float32[2]", {"--label_field=age,weight"})),
              ElementsAre(1.5, 10, 3, 20));
  EXPECT_THAT(refusal("", {"--label_field=agee"}), HasSubstr("age"));
}

TEST_F(LabelTable, CaptionsComeBesideDecodedImages) {
  std::filesystem::copy(test_data("images/tall.jpg"), dir / "a.jpg");
  saved("file_name,text\na.jpg,one\na.jpg,two\n", "metadata.csv");
  const Batch batch = first_batch(dir.path(), {"--image_size=8"});
  EXPECT_THAT(texts_of(batch, "text"), ElementsAre("one", "two"));
  EXPECT_THAT(batch["image"].shape(), ElementsAre(2, 3, 8, 8));
}

TEST_F(LabelTable, MissingImageIsABadRecord) {
  images("", {"."}, 2);
  saved("file,label\n0.jpg,a\n7.jpg,b\n1.jpg,b\n");
  EXPECT_THAT(read_all(dir.path()).problems,
              ElementsAre(AllOf(HasSubstr("7.jpg"), HasSubstr("missing"))));
}

TEST_F(LabelTable, FoldersThatDisagreeWithItAreRefused) {
  images("", {"part1", "part2"}, 2);
  saved("file,label\npart1/0.jpg,a\npart1/1.jpg,a\npart2/0.jpg,b\npart2/1.jpg,b\n");
  EXPECT_THAT(classes(""), ElementsAre("part1", "part2"));
  saved("file,label\npart1/0.jpg,a\npart1/1.jpg,b\npart2/0.jpg,a\npart2/1.jpg,b\n");
  EXPECT_THAT(refusal(""), AllOf(HasSubstr("table.csv"), HasSubstr("--labels_file=none")));
  EXPECT_THAT(names("table.csv"), ElementsAre("a", "b", "a", "b"));
  EXPECT_THAT(classes("", {"--labels_file=none"}), ElementsAre("part1", "part2"));
}

TEST_F(LabelTable, TestTableTakesTheClassesOfTrainingFolders) {
  images("train", {"10", "2"});
  images("", {"test"}, 2);
  saved("Path,ClassId\ntest/0.jpg,2\ntest/1.jpg,10\n", "test.csv");
  EXPECT_THAT(classes("", {"--split=test"}), ElementsAre("10", "2"));
  EXPECT_THAT(names("", {"--split=test"}), ElementsAre("2", "10"));
}

}  // namespace
}  // namespace stoker::testing
