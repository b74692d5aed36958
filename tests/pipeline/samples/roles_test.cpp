// Labelled images under other names than Slim's, and mixtures of formats.

#include "stoker/tools/inspect/inspect.h"
#include "tests/pipeline/samples/examples.h"

namespace stoker::testing {
namespace {

class Roles : public ::testing::Test {
 protected:
  // Record i is a picture of the shade 10 i, with the numbers i % 3 and i + 5 under these names.
  std::string write(const std::string& name, const std::string& image, const std::string& first,
                    const std::string& second = "id") const {
    return write_examples(dir / name, 4, [&](std::int64_t i) {
      return ExampleBuilder()
          .add_bytes(image, grey_picture(static_cast<int>(10 * i)))
          .add_int64(first, i % 3)
          .add_int64(second, i + 5);
    });
  }

  static Int64s labels(const std::string& data, const Strings& flags = {}) {
    return column_of({first_batch(data, flags)});
  }

  // Of the last picture's first pixel.
  static int last_shade(const std::string& data, Strings flags = {}) {
    flags.emplace_back("--preprocessing_name=none");
    const Batch batch = first_batch(data, flags);
    return batch["image"].slice(batch.size() - 1, batch.size()).as<std::uint8_t>()[0];
  }

  TempDir dir;
};

TEST_F(Roles, TheOnlyCandidatesAreFoundByThemselves) {
  for (const char* label : {"label", "class", "target", "species"}) {
    const std::string data = write("data", "photo", label);
    EXPECT_THAT(labels(data), ElementsAre(0, 1, 2, 0)) << label;
    EXPECT_EQ(last_shade(data), 30);
  }
}

TEST_F(Roles, AnIdIsNeverTakenForTheLabel) {
  const std::string data = write("data", "image", "image_id", "width");
  EXPECT_THAT(refusal_of([&] { labels(data); }), HasSubstr("no field looks like the label"));
}

TEST_F(Roles, ALabelThatCannotBeUsedIsNotReplacedByAnotherNumber) {
  const std::string data = write_examples(dir / "data", 2, [](std::int64_t i) {
    return ExampleBuilder()
        .add_bytes("image", grey_picture(1))
        .add_bytes("label", "cat")
        .add_int64("fold", i);
  });
  EXPECT_THAT(refusal_of([&] { labels(data); }), HasSubstr("no field looks like the label"));
}

TEST_F(Roles, TwoCandidatesAreRefusedWithTheFlagForEach) {
  const std::string data = write("data", "image", "coarse_label", "fine_label");
  EXPECT_THAT(refusal_of([&] { labels(data); }),
              HasSubstr("--label_field=coarse_label, or --label_field=fine_label"));
  EXPECT_THAT(labels(data, {"--label_field=fine_label"}), ElementsAre(5, 6, 7, 8));
}

TEST_F(Roles, AMistypedFieldGetsASuggestion) {
  const std::string data = write("data", "image", "label");
  EXPECT_THAT(refusal_of([&] { labels(data, {"--label_field=lable"}); }),
              HasSubstr("Did you mean 'label'"));
}

TEST_F(Roles, TheImageIsChosenAmongSeveral) {
  const std::string data = write_examples(dir / "data", 1, [](std::int64_t) {
    return ExampleBuilder()
        .add_bytes("left", grey_picture(1))
        .add_bytes("right", grey_picture(2))
        .add_int64("label", 0);
  });
  EXPECT_THAT(refusal_of([&] { labels(data); }),
              HasSubstr("--image_field=left, or --image_field=right"));
  EXPECT_EQ(last_shade(data, {"--image_field=right"}), 2);
}

TEST_F(Roles, RawPixelsTakeTheirShapeFromTheWritersOwnKeys) {
  const std::string data = write_examples(dir / "data", 3, [](std::int64_t i) {
    ExampleBuilder example;
    example.add_bytes("image_raw", std::string(std::size_t{2} * 4 * 3, static_cast<char>(i + 1)));
    return example.add_int64("height", 2)
        .add_int64("width", 4)
        .add_int64("depth", 3)
        .add_int64("label", i);
  });
  EXPECT_THAT(first_batch(data, {"--preprocessing_name=none"})["image"].shape(),
              ElementsAre(3, 2, 4, 3));
  EXPECT_EQ(last_shade(data), 3);
}

TEST_F(Roles, ATfdsFolderGivesItsSplitWithTheNamesOfTheLabelsOwnClasses) {
  write("pets/pets-train.tfrecord-00000-of-00001", "image", "label", "coarse_label");
  write("pets/pets-test.tfrecord-00000-of-00001", "image", "label", "coarse_label");
  write_file(dir / "pets/label.labels.txt", "cat\ndog\nfox\n");
  write_file(dir / "pets/coarse_label.labels.txt", "a\nb\nc\nd\ne\nf\ng\nh\ni\n");
  const auto data = find_data({.data = {dir / "pets"}});
  EXPECT_THAT(data->info().class_names, ElementsAre("cat", "dog", "fox"));
  EXPECT_EQ(data->files().size(), 1);
  EXPECT_EQ(find_data({.data = {dir / "pets"}, .label_field = "coarse_label"})->info().classes, 9);
  EXPECT_EQ(inspect(data).labels, (std::map<std::int64_t, std::uint64_t>{{0, 2}, {1, 1}, {2, 1}}));
}

TEST_F(Roles, EvaluationPassesOverATestSplitThatHasNoLabels) {
  write("kaggle/train/00.tfrec", "image", "class");
  write("kaggle/val/00.tfrec", "image", "class");
  write("kaggle/test/00.tfrec", "image", "index");
  EXPECT_EQ(find_data({.data = {dir / "kaggle"}, .is_training = false})->layout().splits_read(),
            "val");
}

TEST_F(Roles, InspectionChecksTheLabelsBesideATestSplitThatHasNone) {
  write("kaggle/train/00.tfrec", "image", "class");
  write("kaggle/test/00.tfrec", "image", "index");
  write_file(dir / "kaggle/labels.txt", "cat\ndog\n");
  const Inspection found =
      inspect(open_data(Strings{dir / "kaggle"}, {.use = SplitUse::inspection}));
  EXPECT_EQ(found.labels, (std::map<std::int64_t, std::uint64_t>{{0, 2}, {1, 1}}));
  EXPECT_EQ(found.bad_records, 1);
  EXPECT_EQ(found.unlabelled, 4);
}

TEST_F(Roles, InspectionFindsRawPixelsThatTrainingRefusesEvenIfAllAre) {
  const std::string data = write_examples(dir / "data", 5, [](std::int64_t i) {
    return ExampleBuilder()
        .add_bytes("image/encoded", "12345")
        .add_bytes("image/format", "raw")
        .add_int64("image/class/label", i);
  });
  Strings problems;
  const auto note = [&](const DataError& error) { problems.emplace_back(error.what()); };
  try {
    inspect(open_data(Strings{data}), {.on_bad = note});
  } catch (const DataError&) {  // NOLINT(bugprone-empty-catch): no record is sound.
  }
  EXPECT_EQ(problems.size(), 5);
  EXPECT_THAT(problems, ::testing::Each(HasSubstr("5 raw bytes")));
}

std::string tar_with_json_labels(const Int64s& labels) {
  std::string tar;
  for (std::size_t i = 0; i < labels.size(); ++i) {
    const std::string key = std::to_string(i);
    tar += tar_file(key + ".pgm", grey_picture(77)) +
           tar_file(key + ".json", R"({"width": 8, "label": )" + std::to_string(labels[i]) + "}");
  }
  return tar + tar_end();
}

TEST_F(Roles, ATarsLabelIsFoundInItsJson) {
  write_file(dir / "a.tar", tar_with_json_labels({2, 0, 1}));
  EXPECT_THAT(labels(dir / "a.tar"), ElementsAre(2, 0, 1));
  EXPECT_THAT(labels(dir / "a.tar", {"--label_field=json.width"}), ElementsAre(8, 8, 8));
}

TEST_F(Roles, LabelsInJsonAreJoinedByName) {
  for (const char* folder : {"a", "b"})
    write_file(dir / folder + "/0.tar", tar_with_json_labels({0, 1}));
  write_file(dir / "a/labels.txt", "cat\ndog\n");
  write_file(dir / "b/labels.txt", "dog\nfox\n");
  EXPECT_THAT(labels(dir / "a", {"--data=" + dir / "b", "--interleave=1"}),
              ElementsAre(0, 1, 1, 2));
}

TEST_F(Roles, ACacheInAFolderKeepsTheLabelsOfEachFieldApart) {
  const std::string data = write("data", "image", "coarse_label", "fine_label");
  const std::string cache = "--cache=" + dir / "cache";
  EXPECT_THAT(labels(data, {cache, "--label_field=coarse_label"}), ElementsAre(0, 1, 2, 0));
  EXPECT_THAT(labels(data, {cache, "--label_field=fine_label"}), ElementsAre(5, 6, 7, 8));
}

TEST_F(Roles, FieldsAreRefusedForAFolderOfImages) {
  write_file(dir / "pets/cat/0.pgm", grey_picture(1));
  EXPECT_THAT(refusal_of([&] { labels(dir / "pets", {"--label_field=x"}); }),
              HasSubstr("Leave them out"));
}

TEST_F(Roles, AMixtureTakesPartsOfDifferentFormats) {
  write_file(dir / "pets/a/0.pgm", grey_picture(200));
  write_file(dir / "pets/b/0.pgm", grey_picture(200));
  write_file(dir / "pets/c/0.pgm", grey_picture(200));
  write_file(dir / "a.tar", tar_with_json_labels({2, 2}));
  const std::string shard = write("shard", "photo", "target");
  const Batch batch =
      first_batch(dir / "pets", {"--data=" + dir / "a.tar", "--data=" + shard,
                                 "--data_weights=1,1,1", "--preprocessing_name=none"});
  std::multiset<std::pair<int, std::int64_t>> rows;
  for (std::size_t row = 0; row < batch.size(); ++row) {
    rows.emplace(batch["image"].slice(row, row + 1).as<std::uint8_t>()[0], column_of({batch})[row]);
  }
  EXPECT_EQ(
      rows,
      (decltype(rows){
          {200, 0}, {200, 1}, {200, 2}, {77, 2}, {77, 2}, {0, 0}, {10, 1}, {20, 2}, {30, 0}}));
}

TEST_F(Roles, AFieldCanBeChosenForThePartsOfAMixtureThatHaveFields) {
  write_file(dir / "pets/a/0.pgm", grey_picture(200));
  const std::string shard = write("shard", "image", "coarse_label", "fine_label");
  EXPECT_THAT(
      labels(dir / "pets", {"--data=" + shard, "--data_weights=1,1", "--label_field=fine_label"}),
      ::testing::UnorderedElementsAre(0, 5, 6, 7, 8));
}

TEST_F(Roles, ManyPartsDivideTheirShuffleWindows) {
  const std::string shard = write("shard", "image", "label");
  InputOptions options{.data = Strings(64, shard), .data_weights = std::vector(64, 1.0)};
  options.image_size = 4;
  Input input = make_input(options);
  const std::string state = std::move(input.batches).start(input.run).save();
  EXPECT_THAT(state, HasSubstr("common_queue_min 256"));
}

TEST_F(Roles, AMixtureRefusesPartsWhoseFieldsDiffer) {
  write_file(dir / "a.txt", "line\n");
  write_file(dir / "a.npy", npy("'|u1'", "(2,)", "ab"));
  EXPECT_THAT(refusal_of([&] {
                first_batch(dir / "a.txt", {"--data=" + dir / "a.npy", "--data_weights=1,1"});
              }),
              HasSubstr("the first gives text: uint8[?], and the second array: uint8"));
}

}  // namespace
}  // namespace stoker::testing
