// What labels mean: labels.txt, Unicode's forms, labels_offset, and sources that are joined.

#include "stoker/pipeline/layout/class_names.h"
#include "tests/pipeline/layout/trees.h"

namespace stoker::testing {
namespace {

using ClassNames = TreeTest;
using ::testing::UnorderedElementsAre;

TEST_F(ClassNames, LabelsTxtIsUsedInItsUsualForms) {
  images("pictures", {"cat", "dog", "red fox"});
  shard("shards/a");
  for (const char* text :
       {"dog\nred fox\ncat\n", "0:dog\n2:cat\n1:red fox", "0 dog\n1 red fox\n2 cat\n",
        "0\tdog\r\n1\tred fox\r\n2\tcat\r\n", "id,name\n0,dog\n1,\"red fox\"\n2,cat\n,\n",
        "0;dog;\n1;red fox;\n2;cat;\n", "0. dog\n1. red fox\n2. cat",
        "0 - dog\n1 - red fox\n2 - cat", "cat 2\ndog 0\nred fox 1\n", "dog: 0\nred fox: 1\ncat: 2",
        "dog, red fox, cat\n", "{0: 'dog',\n 1: 'red fox',\n 2: 'cat'}\n",
        R"(["dog", "red fox", "cat"])", R"({"cat": 2, "dog": 0, "red fox": 1})",
        "# Pets\n\ndog\n red fox \ncat"}) {
    for (const std::string folder : {"pictures", "shards"}) {
      write_file(dir / (folder + "/labels.txt"), text);
      EXPECT_THAT(classes(folder), ElementsAre("dog", "red fox", "cat")) << text;
    }
  }
}

TEST_F(ClassNames, NumbersThatArePartOfTheNamesStay) {
  shard("d/a");
  for (const Strings& names : {Strings{"1 star", "2 stars", "3 stars"},
                               {"stage 1", "stage 2"},
                               {"20 km/h", "30 km/h", "stop"},
                               {"7 up", "cola"},
                               {"tench, Tinca tinca", "goldfish, Carassius auratus"}}) {
    std::string text;
    for (const std::string& name : names) text += name + "\n";
    write_file(dir / "d/labels.txt", text);
    EXPECT_EQ(classes("d"), names);
  }
  images("pictures", {"1 cat", "2 dog"});
  write_file(dir / "pictures/labels.txt", "2 dog\n1 cat\n");
  EXPECT_THAT(classes("pictures"), ElementsAre("2 dog", "1 cat"));
}

TEST_F(ClassNames, FoldersMayBeNamedByASynsetOrByTheirLabel) {
  images("synsets", {"n01", "n02"});
  write_file(dir / "synsets/labels.txt", "n02 goldfish, Carassius auratus\nn01 tench\n");
  EXPECT_THAT(classes("synsets"), ElementsAre("n02", "n01"));
  images("numbers", {"0", "2"});
  write_file(dir / "numbers/labels.txt", "cat\ndog\nfox\n");
  EXPECT_THAT(names_of_records(find("numbers")), ElementsAre("cat", "fox"));
}

TEST_F(ClassNames, ALabelsTxtThatCannotBeUsedIsAnError) {
  images("d", {"cat", "dog"});
  for (const auto& [text, words] : {std::pair("ant\nbee\n", "names none of the class folders"),
                                    {"cat\n", "'dog', which"},
                                    {"\n", "names no class"},
                                    {"0 cat\ndog\n2 fox\n", "line 2"},
                                    {"cat/0.jpg 0\ndog/0.jpg 1\n", "a line for each record"}}) {
    write_file(dir / "d/labels.txt", text);
    EXPECT_THAT(refusal("d"), AllOf(HasSubstr("labels.txt"), HasSubstr(words)));
    EXPECT_THAT(classes("d", {"--labels_file=none"}), ElementsAre("cat", "dog"));
  }
  write_file(dir / "mine.txt", "dog\ncat\n");
  EXPECT_THAT(classes("d", {"--labels_file=" + (dir / "mine.txt")}), ElementsAre("dog", "cat"));
}

TEST_F(ClassNames, MatchAcrossUnicodesForms) {
  images("d/train", {"caf\u00e9", "cafz", "\ud55c"});
  images("d/test", {"cafe\u0301", "\u1112\u1161\u11ab"});
  EXPECT_THAT(names_of_records(find("d/test")), ElementsAre("caf\u00e9", "\ud55c"));
  images("mac", {"cafe\u0301"});
  EXPECT_EQ(classes("d/train", {"--data=" + (dir / "mac")}).size(), 3);
  write_file(dir / "mac/labels.txt", "tea\ncaf\u00e9\n");
  EXPECT_THAT(read_all(dir / "mac").labels, ElementsAre(1));
  EXPECT_EQ(detail::name_key("\xff"), "\xff");
}

TEST_F(ClassNames, TheOffsetLeavesEachLabelItsName) {
  const auto shifted = [&](const char* text, const std::vector<std::int64_t>& labels) {
    shard("d/a", labels);
    write_file(dir / "d/labels.txt", text);
    const InputOptions given = options("d", {"--labels_offset=1"});
    const Data data = find_data(given);
    Strings names = detail::names_after_offset(data->info().class_names, 1);
    EXPECT_EQ(count_dataset(given, data).classes, names.size());
    return names;
  };
  EXPECT_THAT(shifted("cat\ndog\nfox\n", {1, 2, 3}), ElementsAre("cat", "dog", "fox"));
  EXPECT_THAT(shifted("1:cat\n2:dog\n3:fox\n", {1, 2}), ElementsAre("cat", "dog", "fox"));
  EXPECT_THAT(shifted("background\ncat\ndog\n", {1, 2}), ElementsAre("cat", "dog"));
  EXPECT_THAT(shifted("nothing\ncat\ndog\n", {1, 2}), ElementsAre("cat", "dog"));
  std::filesystem::rename(dir / "d/a", dir / "d/test-0");
  EXPECT_THAT(refusal("d", {"--labels_offset=1"}), HasSubstr("fit both"));
}

class JoinedSources : public TreeTest {
 protected:
  JoinedSources() {
    write_file(dir / "a/labels.txt", "ant\nbee\n");
    write_file(dir / "b/labels.txt", "cat\nant\n");
  }

  // In both, the records have the stored labels 0 and 1.
  void expect_joined_by_name() const {
    const Strings both{"--data=" + (dir / "b")};
    EXPECT_THAT(classes("a", both), ElementsAre("ant", "bee", "cat"));
    const auto all = UnorderedElementsAre("ant", "bee", "cat", "ant");
    EXPECT_THAT(names_of_records(find("a", both)), all);
    EXPECT_THAT(names_of_records(Dataset(find("a", both)).shuffle_globally()), all);
    std::vector<WeightedDataset> parts;
    for (const char* name : {"a", "b"}) parts.push_back({read(dir / name)});
    EXPECT_THAT(names_of_records(mix_by_weight(std::move(parts))), all);
  }
};

TEST_F(JoinedSources, TfRecordsKeepTheirClasses) {
  for (const char* name : {"a/x", "b/x"}) shard(name, {0, 1});
  expect_joined_by_name();
  const Strings flags{"--data=" + (dir / "b"), "--interleave=1",
                      "--features=image/class/label:int64"};
  EXPECT_THAT(values_of<std::int64_t>(first_batch(dir / "a", flags)["image/class/label"]),
              ElementsAre(0, 1, 2, 0));
  shard("a/x", {2});
  EXPECT_THAT(read_all(Dataset(find("a", {flags[0]}))).problems,
              ElementsAre(AllOf(HasSubstr("a/x: record 0"), HasSubstr("out of range"))));
  shard("c/x");
  EXPECT_THAT(refusal("a", {flags[0], "--data=" + (dir / "c")}), HasSubstr("c/x has none"));
}

TEST_F(JoinedSources, TarsKeepTheirClasses) {
  const std::string tar = tar_file("0.cls", "0") + tar_file("0.jpg", "x") + tar_file("1.cls", "1") +
                          tar_file("1.jpg", "x") + tar_end();
  for (const char* name : {"a/x.tar", "b/x.tar"}) write_file(dir / name, tar);
  expect_joined_by_name();
}

TEST_F(JoinedSources, ArraysKeepTheirClasses) {
  for (const std::string name : {"a", "b"}) {
    write_file(dir / (name + "/x-images-idx3-ubyte"), idx({2, 1, 1}, "ab"));
    write_file(dir / (name + "/x-labels-idx1-ubyte"), idx({2}, {0, 1}));
  }
  expect_joined_by_name();
}

TEST_F(JoinedSources, FoldersKeepTheirClasses) {
  images("a", {"ant", "bee"});
  images("b", {"ant", "cat"});
  expect_joined_by_name();
}

TEST_F(ClassNames, HeldOutShardsTakeTheLabelsOfTrain) {
  shard("d/train/x", {0, 1, 2});
  shard("d/val/x", {0, 1});
  write_file(dir / "d/train/labels.txt", "cat\ndog\nfox\n");
  write_file(dir / "d/val/labels.txt", "cat\nfox\n");
  for (const Data& data : {find("d/val"), find("d", {"--split=val"})}) {
    EXPECT_THAT(data->info().class_names, ElementsAre("cat", "dog", "fox"));
    EXPECT_THAT(names_of_records(data), ElementsAre("cat", "fox"));
  }
}

}  // namespace
}  // namespace stoker::testing
