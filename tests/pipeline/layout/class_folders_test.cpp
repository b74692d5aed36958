// Which folders of images are splits, wrappers and classes.

#include <stop_token>

#include "tests/pipeline/layout/trees.h"

namespace stoker::testing {
namespace {

namespace fs = std::filesystem;
using ClassFolders = TreeTest;

TEST_F(ClassFolders, SplitsAreKnownInTheirUsualSpellings) {
  int number = 0;
  for (const auto& [train, other] : {std::pair<std::string, std::string>{"Training", "Testing"},
                                     {"TRAIN", "dev"},
                                     {"seg_train/seg_train", "seg_test/seg_test"},
                                     {"train_images", "val_images"},
                                     {"training_set/training_set", "test_set/test_set"},
                                     {"Train Data", "Validation Data"},
                                     {"trainset", "testset"},
                                     {"train2017", "val2017"},
                                     {"cars_train", "cars_test"},
                                     {"train", "test_public"},
                                     {"pets/all/train", "pets/all/valid"}}) {
    const std::string root = std::to_string(number++);
    SCOPED_TRACE(train);
    const fs::path held_out = fs::path(root) / other;
    images(fs::path(root) / train, {"cat", "dog"}, 2);
    images(held_out, {"cat", "dog"});
    EXPECT_THAT(classes(root), ElementsAre("cat", "dog"));
    EXPECT_EQ(files(root).size(), 4);
    EXPECT_THAT(files(root, {"--nois_training"}),
                ElementsAre((held_out / "cat/0.jpg").string(), (held_out / "dog/0.jpg").string()));
    EXPECT_EQ(files(root, {"--split=all"}).size(), 6);
  }
}

TEST_F(ClassFolders, ClassesThatOnlyLookLikeSplitsStayClasses) {
  for (const Strings& names : {Strings{"car", "plane", "train"},
                               {"bullet train", "goldfish", "test tube"},
                               {"invalid", "valid"},
                               {"bus_station", "train_station"},
                               {"extra", "prediction"}}) {
    images(names[0], names);
    EXPECT_EQ(classes(names[0]), names);
  }
  EXPECT_THAT(classes("car/*"), ElementsAre("car", "plane", "train"));
}

TEST_F(ClassFolders, EvaluationTakesALabelledTestSplitOrElseValidationAndNeverTrain) {
  images("d/train", {"a", "b"});
  images("d", {"test"});
  EXPECT_THAT(refusal("d", {"--nois_training"}), HasSubstr("test has no labels"));
  images("d/val", {"b"});
  EXPECT_THAT(files("d", {"--nois_training"}), ElementsAre("d/val/b/0.jpg"));
  fs::remove_all(dir / "d/test");
  images("d/test", {"a"});
  EXPECT_THAT(files("d", {"--nois_training"}), ElementsAre("d/test/a/0.jpg"));
  InputOptions during_training = options("d", {"--nois_training"});
  during_training.prefers_validation = true;
  EXPECT_EQ(find_data(during_training)->layout().splits_read(), "val");
  EXPECT_THAT(files("d", {"--split=Validation"}), ElementsAre("d/val/b/0.jpg"));
  fs::remove_all(dir / "d/train");
  EXPECT_THAT(refusal("d"), AllOf(HasSubstr("no split for training"), HasSubstr("--split=val")));
}

TEST_F(ClassFolders, ASplitThatTheDataLacksIsRefused) {
  images("plain", {"a", "b"});
  EXPECT_EQ(files("plain", {"--split=train"}).size(), 2);
  EXPECT_THAT(refusal("plain", {"--split=val"}), HasSubstr("no split 'val'"));
  images("d/train", {"a", "b"});
  images("d/test", {"a"});
  EXPECT_THAT(refusal("d", {"--split=val"}), HasSubstr("only test, train"));
  EXPECT_THAT(refusal("d/test", {"--split=train"}), HasSubstr("only test"));
  images("d/night", {"b"});
  EXPECT_THAT(files("d", {"--split=night"}), ElementsAre("d/night/b/0.jpg"));
}

TEST_F(ClassFolders, AHeldOutSplitHasTheLabelsOfTrainAndIsNotAugmented) {
  images("d/seg_train/seg_train", {"cat", "dog", "fox"});
  images("d/seg_test/seg_test", {"fox"});
  for (const char* pattern :
       {"d/seg_test", "d/seg_test/seg_test", "d/seg_test/seg_test/fox", "d/seg_test/*/*/*.jpg"}) {
    SCOPED_TRACE(pattern);
    const Input input = make_input(options(pattern));
    EXPECT_THAT(read_all(Dataset(input.data)).labels, ElementsAre(2));
    EXPECT_FALSE(input.options.is_training);
    EXPECT_EQ(input.options.shuffle, false);
    EXPECT_EQ(input.options.num_epochs, 1);
  }
  EXPECT_FALSE(make_input(options("d", {"--split=test"})).options.is_training);
  EXPECT_TRUE(make_input(options("d/seg_test", {"--is_training"})).options.is_training);
  EXPECT_TRUE(make_input(options("d/seg_train")).options.is_training);
}

TEST_F(ClassFolders, TinyImageNetTrainsAndSaysThatItsOtherSplitsHaveNoLabels) {
  images("tiny/train", {"n01/images", "n02/images"}, 2);
  write_file(dir / "tiny/train/n01/n01_boxes.txt", "0.jpg 1 1 2 2");
  images("tiny", {"val/images", "test/images"});
  write_file(dir / "tiny/val/val_annotations.txt", "0.jpg n01");
  write_file(dir / "tiny/wnids.txt", "n01\nn02\n");
  EXPECT_THAT(names_of_records(find("tiny")), ElementsAre("n01", "n01", "n02", "n02"));
  for (const auto& [pattern, flags] :
       {std::pair("tiny", Strings{"--split=val"}), {"tiny/val", {}}, {"tiny/val/images", {}}}) {
    EXPECT_THAT(refusal(pattern, flags),
                AllOf(HasSubstr("val has no labels"), HasSubstr("val_annotations.txt")));
  }
  const Data all = open_data(Strings{dir / "tiny"}, {.use = SplitUse::inspection});
  EXPECT_THAT(read_all(Dataset(all)).labels, ElementsAre(-1, -1, 0, 0, 1, 1));
}

TEST_F(ClassFolders, SplitsWhoseLabelsAreInATableAreRefused) {
  images("roboflow", {"train", "valid", "test"});
  write_file(dir / "roboflow/train/_classes.csv", "filename,cat\n");
  images("kaggle", {"train_images", "test_images"});
  write_file(dir / "kaggle/train.csv", "id,label\n");
  images("alone", {"train"});
  images("yolo/images", {"train", "val"});
  EXPECT_THAT(refusal("roboflow"), AllOf(HasSubstr("no labels"), HasSubstr("_classes.csv")));
  EXPECT_THAT(refusal("kaggle"), AllOf(HasSubstr("no labels"), HasSubstr("train.csv")));
  for (const char* pattern : {"kaggle/train_images", "alone", "yolo"})
    EXPECT_THAT(refusal(pattern), HasSubstr("has no labels")) << pattern;
}

TEST_F(ClassFolders, WrappersAreLookedThroughAndFoldersOfOtherFilesAreNoClasses) {
  images("food/food-101/images", {"pie", "soup"});
  write_file(dir / "food/food-101/meta/train.txt", "pie/0\n");
  write_file(dir / "food/food-101/images/notes/list.csv", "a,b\n");
  shard("food/food-101/images/mine/events.out.tfevents.1.host");
  fs::create_directory(dir / "food/food-101/images/rice");
  EXPECT_THAT(classes("food"), ElementsAre("pie", "rice", "soup"));
  EXPECT_EQ(inspect(find("food")).passed_over, 3);
}

TEST_F(ClassFolders, SplitsMayLieWithinTheClasses) {
  images("d", {"cat/train", "cat/test", "dog/train", "dog/test"});
  EXPECT_THAT(files("d"), ElementsAre("d/cat/train/0.jpg", "d/dog/train/0.jpg"));
  EXPECT_THAT(names_of_records(find("d", {"--split=test"})), ElementsAre("cat", "dog"));
}

TEST_F(ClassFolders, WhatLiesBesideTheSplitsIsNamedAndCounted) {
  for (const char* split : {"d/train", "d/val", "d/d/train", "d/d/val"}) images(split, {"a", "b"});
  const Data data = find("d");
  EXPECT_EQ(data->files().size(), 2);
  EXPECT_THAT(data->layout().passed_over_notice(), HasSubstr("d/d."));
  EXPECT_EQ(inspect(data).passed_over, 4);
}

TEST_F(ClassFolders, APatternThatReachesSeveralSplitsGivesOne) {
  images("d/train", {"a", "b"});
  images("d/val", {"b"});
  for (const char* pattern : {"d/*", "d/*/*", "d/*/*/*.jpg"}) {
    EXPECT_THAT(files(pattern), ElementsAre("d/train/a/0.jpg", "d/train/b/0.jpg")) << pattern;
    EXPECT_THAT(read_all(Dataset(find(pattern, {"--split=val"}))).labels, ElementsAre(1));
  }
}

TEST_F(ClassFolders, TheClassesOfYearsAreNoDataSets) {
  images("d", {"cat/2023", "cat/2024", "dog/2023", "dog/2024"});
  EXPECT_THAT(names_of_records(find("d")), ElementsAre("cat", "cat", "dog", "dog"));
}

TEST_F(ClassFolders, SystemsOwnFoldersAreNeitherClassesNorImages) {
  images("d", {"cat", "dog", "@eaDir", "cat/@eaDir/0.jpg", "$RECYCLE.BIN", "lost+found", "#recycle",
               "System Volume Information"});
  for (const char* pattern : {"d", "d/*"}) {
    EXPECT_THAT(names_of_records(find(pattern)), ElementsAre("cat", "dog"));
    EXPECT_THAT(classes(pattern), ElementsAre("cat", "dog"));
    EXPECT_EQ(inspect(find(pattern)).passed_over, 6);
  }
}

TEST_F(ClassFolders, ImagesCountByTheirContentWhereTheirNamesDoNotTell) {
  const std::string jpeg = read_file(test_data("images/tall.jpg"));
  for (const char* name : {"cat/download1", "dog/a.jpg?w=640", "dog/b.jpg.part"})
    write_file(dir / "d/" + name, jpeg);
  write_file(dir / "d/dog/c.mat", "MATLAB");
  write_file(dir / "d/dog/d.TIFF", "x");
  write_file(dir / "d/dog/e.pgm", "x");
  EXPECT_THAT(files("d"),
              ElementsAre("d/cat/download1", "d/dog/a.jpg?w=640", "d/dog/d.TIFF", "d/dog/e.pgm"));
  EXPECT_EQ(find("d")->layout().passed_over_files, 2);
}

TEST_F(ClassFolders, ADeadLinkIsAnErrorThatNamesItsTarget) {
  images("d", {"cat", "dog"});
  fs::create_symlink("gone.jpg", dir / "d/cat/9.jpg");
  EXPECT_THAT(read_all(dir / "d").problems,
              ElementsAre(AllOf(HasSubstr("cat/9.jpg"), HasSubstr("link to gone.jpg"))));
  fs::create_symlink("../unmounted/bee", dir / "d/bee");
  for (const char* pattern : {"d", "d/*"}) {
    EXPECT_THAT(refusal<DataError>(pattern),
                AllOf(HasSubstr("d/bee"), HasSubstr("link to ../unmounted/bee")));
  }
}

TEST_F(ClassFolders, AClassifierRefusesASingleClass) {
  images("d", {"cat"}, 2);
  EXPECT_THAT(message_of<ConfigError>([&] { count_dataset(options("d/cat"), find("d/cat")); }),
              HasSubstr("one class 'cat'"));
}

TEST_F(ClassFolders, ListingAndDetectionCanBeCancelled) {
  images("d", {"cat", "dog"});
  shard("s/a");
  const std::stop_source source;
  source.request_stop();
  for (const char* pattern : {"d", "d/*/*.jpg", "s", "s/a"}) {
    InputOptions cancelled = options(pattern);
    cancelled.stop = source.get_token();
    EXPECT_THROW(find_data(cancelled), Cancelled) << pattern;
  }
}

}  // namespace
}  // namespace stoker::testing
