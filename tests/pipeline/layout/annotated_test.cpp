#include <fmt/format.h>

#include "stoker/pipeline/formats/example.h"
#include "stoker/pipeline/image/codecs/encoders.h"
#include "tests/pipeline/layout/trees.h"

namespace stoker::testing {
namespace {

using Bytes = std::vector<std::uint8_t>;

class AnnotatedData : public TreeTest {
 protected:
  static std::string png_of(const Bytes& pixels, int height, int width) {
    return image::detail::encode_png({std::as_bytes(std::span(pixels)), height, width,
                                      static_cast<int>(pixels.size()) / (height * width)});
  }

  /// They are 20 wide and 10 high.
  void pictures(const Strings& names) const {
    for (const std::string& name : names) write_file(dir / name, png_of(Bytes(600, 9), 10, 20));
  }

  /// A JPEG that is stored 20 wide and 10 high, with an EXIF orientation.
  void turned(const std::string& name, char orientation) const {
    const Bytes pixels(600, 9);
    std::string exif(
        "\xff\xe1\0\x22"
        "Exif\0\0II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0?\0\0\0\0\0\0\0",
        36);
    exif[exif.find('?')] = orientation;
    write_file(dir / name,
               image::detail::encode_jpeg({std::as_bytes(std::span(pixels)), 10, 20, 3}, 90)
                   .insert(2, exif));
  }

  /// One image of 2 x 2 pixels, with this mask.
  void masked(const std::string& name, const Bytes& mask) const {
    write_file(dir / ("images/" + name + ".png"), png_of(Bytes(12, 9), 2, 2));
    write_file(dir / ("masks/" + name + "_mask.png"), png_of(mask, 2, 2));
  }

  static std::string coco_of(
      const std::string& annotations,
      const std::string& categories = R"({"id": 7, "name": "dog"}, {"id": 2, "name": "cat"})",
      const std::string& size = R"("width": 20, "height": 10)") {
    return fmt::format(
        R"({{"annotations": [{}], "info": {{"a": ["]\"{{"]}}, "categories": [{}], "images": [{{"id": 5, "file_name": "a.jpg", {}}}, {{"id": "6", "file_name": "b.jpg"}}]}})",
        annotations, categories, size);
  }

  static std::string voc_of(const std::string& name) {
    return "<annotation><size><width>20</width><height>10</height></size><object><name>" + name +
           "</name><difficult>1</difficult><bndbox><xmin>3</xmin><ymin>2</ymin><xmax>8</"
           "xmax><ymax>6</ymax></bndbox></object></annotation>";
  }

  Batch stored(const std::string& pattern, Strings flags = {}) const {
    flags.insert(flags.begin(), {"--preprocessing_name=none", "--split=train"});
    return first_batch(dir / pattern, flags);
  }

  template <class Failure = DataError>
  std::string failure(const std::string& pattern, const Strings& flags = {}) const {
    return message_of<Failure>([&] { stored(pattern, flags); });
  }

  static auto floats_near(const std::vector<float>& expected) {
    return ::testing::Pointwise(::testing::FloatNear(1e-4), expected);
  }
};

TEST_F(AnnotatedData, CocoNumbersClassesByIdAndKeepsImagesWithoutObjects) {
  pictures({"train2017/a.jpg", "train2017/b.jpg", "val2017/a.jpg", "val2017/b.jpg"});
  write_file(dir / "annotations/instances_train2017.json",
             "\xef\xbb\xbf" + coco_of(R"({"image_id": 5, "category_id": 7, "bbox": [1, 2, 3, 4]},
      {"image_id": 5, "category_id": 2, "iscrowd": 1, "segmentation": {"counts": [22, 3, 175]}})"));
  write_file(dir / "annotations/instances_val2017.json",
             coco_of(R"({"image_id": 6, "category_id": 1, "bbox": [0, 0, 1, 1]})",
                     R"({"id": 1, "name": "dog"})"));
  write_file(
      dir / "annotations/captions_train2017.json",
      coco_of(R"({"image_id": 5, "caption": "A dog. "}, {"image_id": 6, "caption": "Grey"})", ""));
  for (const char* pattern : {"", "train2017", "annotations/instances_train2017.json"}) {
    const Batch batch = stored(pattern);
    EXPECT_THAT(values_of<float>(batch["boxes"].slice(0, 1)), ElementsAre(1, 2, 4, 6, 2, 2, 3, 5));
    EXPECT_THAT(values_of<std::int64_t>(batch["classes"]), ElementsAre(1, 0, -1, -1));
    EXPECT_THAT(values_of<bool>(batch["crowd"]), ElementsAre(false, true, false, false));
    EXPECT_THAT(values_of<std::int64_t>(batch["image_id"]), ElementsAre(5, 6));
  }
  EXPECT_THAT(files("", {"--split=val"}), ElementsAre("val2017/a.jpg", "val2017/b.jpg"));
  EXPECT_THAT(values_of<std::int64_t>(stored("", {"--split=val"})["classes"]), ElementsAre(-1, 1));
  EXPECT_THAT(find("val2017")->info().annotations.category_ids, ElementsAre(-1, 1));
  EXPECT_THAT(texts_of(stored("", {"--targets=caption"}), "caption"),
              ElementsAre("A dog.", "Grey"));
  const Batch trained = stored("", {"--is_training", "--preprocessing_name=segmentation",
                                    "--targets=boxes", "--num_epochs=20"});
  EXPECT_THAT(values_of<std::int64_t>(trained["classes"]), ::testing::Not(::testing::Contains(0)));
}

TEST_F(AnnotatedData, CocosJointsAreMirroredByTheirNames) {
  pictures({"a.jpg", "b.jpg"});
  write_file(
      dir / "k.json",
      coco_of(
          R"({"image_id": 5, "category_id": 1, "bbox": [1, 2, 3, 4], "keypoints": [2, 3, 2, 0, 0, 0, 4, 5, 1]})",
          R"({"id": 1, "name": "person", "keypoints": ["Right_eye", "nose", "left_eye"]})"));
  EXPECT_THAT(find("")->info().annotations.flip_joints, ElementsAre(2, 1, 0));
  EXPECT_THAT(values_of<float>(stored("")["keypoints"].slice(0, 1)),
              ElementsAre(2, 3, 2, 0, 0, 0, 4, 5, 1));
}

TEST_F(AnnotatedData, InspectionNamesWhatIsWrongWithObjects) {
  pictures({"a.jpg"});
  const auto inspected = [&](const std::string& annotation) {
    write_file(dir / "a.json", coco_of(R"({"image_id": 5, )" + annotation + "}"));
    std::string said;
    const Inspection found =
        inspect(find(""), {.on_bad = [&](const DataError& error) { said += error.what(); }});
    for (const std::string& warning : found.warnings) said += warning;
    for (const auto& [label, count] : found.objects)
      said += fmt::format("{} of class {}", count, label);
    return said;
  };
  EXPECT_THAT(inspected(R"("category_id": 7, "bbox": [15, 0, 9, 4])"),
              AllOf(HasSubstr("reach outside"), HasSubstr("1 of class 1"),
                    HasSubstr("b.jpg: the annotations name this image, which is missing")));
  EXPECT_THAT(inspected(R"("category_id": 7, "bbox": [25, 0, 9, 4])"),
              HasSubstr("lies outside its image"));
  EXPECT_THAT(inspected(R"("category_id": 7, "bbox": [5, 5, -2, 4])"),
              HasSubstr("ends before it begins"));
  EXPECT_THAT(inspected(R"("category_id": 7, "bbox": [null, 0, 9, 4])"),
              HasSubstr("cannot be read"));
  EXPECT_THAT(inspected(R"("category_id": 8, "bbox": [5, 0, 9, 4])"),
              HasSubstr("category_id 8 is unknown"));
  EXPECT_THAT(
      inspected(R"("category_id": 7, "bbox": [5, 0, 9, 4], "segmentation": {"counts": [5, 5]})"),
      HasSubstr("do not add up"));
  write_file(dir / "a.json",
             coco_of(R"({"image_id": 5, "category_id": 7, "bbox": [5, 0, 9, 4]})").substr(0, 200));
  EXPECT_THAT(failure("a.json"), HasSubstr("cut short"));
}

TEST_F(AnnotatedData, CocoFileMayBeLongerThanOnePiece) {
  pictures({"a.jpg", "b.jpg"});
  std::string annotations = R"({"image_id": 5, "category_id": 2, "bbox": [1, 2, 3, 4]})";
  for (int i = 0; i < 3000; ++i)
    annotations += R"(, {"note": ")" + std::string(700 + (i % 7), '}') +
                   R"(\\", "image_id": 6, "category_id": 7, "bbox": [1, 2, 3, 4]})";
  write_file(dir / "a.json", R"({"categories": [],)" + coco_of(annotations).substr(1));
  EXPECT_THAT(values_of<std::int64_t>(stored("")["classes_shape"]), ElementsAre(1, 3000));
}

TEST_F(AnnotatedData, StatedSizesDecideWhetherExifTurnsAnImage) {
  pictures({"b.jpg"});
  const auto annotate = [&](const std::string& size) {
    write_file(dir / "a.json", coco_of(R"({"image_id": 5, "category_id": 7, "bbox": [1, 2, 3, 4]})",
                                       R"({"id": 7, "name": "dog"})", size));
  };
  const auto size = [&](const Strings& flags = {}) {
    return values_of<std::int64_t>(stored("", flags)["original_size"].slice(0, 1));
  };
  turned("a.jpg", 6);
  annotate(R"("width": 10, "height": 20)");
  EXPECT_THAT(size(), ElementsAre(20, 10));
  annotate(R"("width": 20, "height": 10)");
  EXPECT_THAT(size({"--exif_orientation"}), ElementsAre(10, 20));
  annotate(R"("width": 0)");
  EXPECT_THAT(failure(""), HasSubstr("--noexif_orientation"));
  EXPECT_THAT(size({"--exif_orientation"}), ElementsAre(20, 10));
  EXPECT_THAT(size({"--noexif_orientation"}), ElementsAre(10, 20));
  pictures({"a.jpg"});
  annotate(R"("width": 40, "height": 20)");
  EXPECT_THAT(failure(""), HasSubstr("for one of 40 x 20"));
}

TEST_F(AnnotatedData, YolosSharesBecomePixels) {
  pictures({"train/images/a.jpg", "train/images/empty.jpg", "valid/images/a.jpg", "runs/plot.png"});
  write_file(dir / "data.yaml",
             "train: ../train/images\nval: C:\\sets\\valid\\images\nnames:\n  0: cat\n  1: dog\n");
  write_file(dir / "valid/labels/a.txt", "0 0.1 0.2 0.3 0.2 0.3 0.6 0.1 0.6\n");
  for (const char* line : {"1 0.5 0.5 0.5 0.2\n", "\xef\xbb\xbf\r\n1.0\t0,5\t0,5\t0,5\t0,2\r\n\r\n",
                           "1,.5,.5,.5,.2"}) {
    write_file(dir / "train/labels/a.txt", line);
    for (const char* pattern : {"", "data.yaml", "train"}) {
      const Batch batch = stored(pattern);
      EXPECT_THAT(values_of<float>(batch["boxes"]), floats_near({5, 4, 15, 6, 0, 0, 0, 0})) << line;
      EXPECT_THAT(values_of<std::int64_t>(batch["classes"]), ElementsAre(1, -1));
    }
  }
  EXPECT_THAT(classes("valid"), ElementsAre("cat", "dog"));
  const Batch outlined = stored("", {"--split=val", "--targets=boxes,mask"});
  EXPECT_THAT(values_of<float>(outlined["boxes"]), floats_near({2, 2, 6, 6}));
  EXPECT_EQ(std::ranges::count(outlined["mask"].as<std::uint8_t>(), 1), 16);
  write_file(dir / "train/labels/a.txt", "2 0.5 0.5 0.5 0.2");
  EXPECT_THAT(failure(""), HasSubstr("the class 2 is unknown"));
  write_file(dir / "train/labels/a.txt", "1 10 5 4 4");
  EXPECT_THAT(failure(""), HasSubstr("and not pixels"));
}

TEST_F(AnnotatedData, VocCountsFromOneAndSharesClassesAmongSplits) {
  pictures({"JPEGImages/a.jpg", "JPEGImages/b.jpg"});
  write_file(dir / "Annotations/a.xml", voc_of("dog"));
  write_file(dir / "Annotations/b.xml", voc_of("cat &amp; kitten"));
  write_file(dir / "ImageSets/Main/train.txt", "a\r\n");
  write_file(dir / "ImageSets/Main/val.txt", "b");
  write_file(dir / "ImageSets/Main/trainval.txt", "a\nb\n");
  write_file(dir / "ImageSets/Main/dog_train.txt", "a 1\n");
  const Batch batch = stored("");
  EXPECT_THAT(values_of<float>(batch["boxes"]), ElementsAre(2, 1, 8, 6));
  EXPECT_THAT(values_of<std::int64_t>(batch["classes"]), ElementsAre(1));
  EXPECT_THAT(values_of<bool>(batch["difficult"]), ElementsAre(true));
  EXPECT_THAT(classes("", {"--split=val"}), ElementsAre("cat & kitten", "dog"));
  EXPECT_EQ(files("", {"--split=trainval"}).size(), 2);
  EXPECT_EQ(files("", {"--split=all"}).size(), 2);
  write_file(dir / "Annotations/a.xml", voc_of("dog").substr(0, 70));
  EXPECT_THAT(failure(""), HasSubstr("a.xml cannot be read"));
}

TEST_F(AnnotatedData, VocMayLieInAnyFoldersButClassFoldersComeFirst) {
  pictures({"one/a.jpg", "two/fotos/a.jpg", "three/cat/a.jpg", "three/dog/b.jpg"});
  for (const char* name :
       {"one/a.xml", "two/etiquetas/a.XML", "three/cat/a.xml", "three/dog/b.xml"})
    write_file(dir / name, voc_of("paw"));
  EXPECT_THAT(classes("one"), ElementsAre("paw"));
  EXPECT_THAT(classes("two"), ElementsAre("paw"));
  EXPECT_THAT(classes("three"), ElementsAre("cat", "dog"));
  EXPECT_THAT(classes("three", {"--preprocessing_name=detection"}), ElementsAre("paw"));
}

TEST_F(AnnotatedData, MasksGiveClassesHoweverTheyAreStored) {
  const auto first = [&](const Strings& flags = {}) {
    return values_of<std::uint8_t>(stored("", flags)["mask"].slice(0, 1));
  };
  masked("a", {0, 255, 255, 0});
  EXPECT_THAT(first(), ElementsAre(0, 1, 1, 0));
  masked("b", {0, 3, 3, 255});
  EXPECT_THAT(first(), ElementsAre(0, 255, 255, 0));
  EXPECT_THAT(first({"--mask_values=3,255,0"}), ElementsAre(2, 1, 1, 2));
  EXPECT_THAT(failure("", {"--mask_values=0,255"}), HasSubstr("the value 3"));
  masked("b", {0, 127, 0, 0});
  EXPECT_THAT(failure<ConfigError>(""), HasSubstr("--mask_values=0,127,255"));
  masked("b", {0, 0, 0, 0});
  masked("a", {0, 0, 0, 128, 0, 0, 192, 128, 128, 224, 224, 192});
  EXPECT_THAT(first(), ElementsAre(0, 1, 15, 255));
  masked("a", {0, 0, 0, 1, 2, 3, 9, 8, 7, 0, 0, 0});
  EXPECT_THAT(failure<ConfigError>(""), HasSubstr("--mask_values='#000000,#010203,#090807'"));
  write_file(dir / "class_dict.csv", "name;r;g;b\nroad;9;8;7\nsky;1;2;3\nvoid;0;0;0\n");
  EXPECT_THAT(first(), ElementsAre(2, 1, 0, 2));
  EXPECT_THAT(classes(""), ElementsAre("road", "sky", "void"));
}

TEST_F(AnnotatedData, MaskThatIsMissingOrOfAnotherSizeIsABadRecord) {
  masked("a", {0, 1, 2, 0});
  pictures({"images/b.png"});
  EXPECT_THAT(failure(""), HasSubstr("b.png: its mask is missing"));
  write_file(dir / "masks/b.png", png_of({0, 1, 2, 0}, 2, 2));
  EXPECT_THAT(failure(""), HasSubstr("another size than its image"));
  EXPECT_EQ(inspect(find("")).bad_records, 1);
  EXPECT_EQ(
      stored("", {"--validation_split=0.5", "--on_error=skip", "--is_training", "--num_epochs=1"})
              .size() +
          stored("", {"--validation_split=0.5", "--on_error=skip"}).size(),
      1);
}

TEST_F(AnnotatedData, CityscapesNamesPairImagesWithTheirLabelIds) {
  pictures(
      {"leftImg8bit/train/ulm/ulm_1_leftImg8bit.png", "gtFine/train/ulm/ulm_1_gtFine_color.png"});
  write_file(dir / "gtFine/train/ulm/ulm_1_gtFine_labelIds.png", png_of(Bytes(200, 7), 10, 20));
  EXPECT_EQ(values_of<std::uint8_t>(stored("")["mask"]), Bytes(200, 7));
}

TEST_F(AnnotatedData, FoldersOfPeopleWithMasksAreClasses) {
  pictures({"mask/1.jpg", "nomask/1.jpg", "normal/1.jpg"});
  EXPECT_THAT(classes(""), ElementsAre("mask", "nomask", "normal"));
}

TEST_F(AnnotatedData, ViewsNeedNoLabels) {
  pictures({"train/a.jpg", "train/b.jpg", "test/c.jpg"});
  const Batch batch = stored(
      "", {"--preprocessing_name=simclr", "--image_size=8", "--is_training", "--num_epochs=1"});
  EXPECT_EQ(batch.fields().size(), 2);
  EXPECT_THAT(batch["view_1"].shape(), ElementsAre(2, 3, 8, 8));
  EXPECT_THAT(files("", {"--format=images", "--split=test"}), ElementsAre("test/c.jpg"));
  write_file(dir / "train/a.txt", "one");
  write_file(dir / "train/b.txt", "two\n");
  EXPECT_THAT(texts_of(stored("", {"--preprocessing_name=clip"}), "caption"),
              ElementsAre("one", "two"));
}

TEST_F(AnnotatedData, ObjectDetectionApisRecordsGiveBoxesAndMasks) {
  Bytes shape(200);
  shape[45] = 255;
  const std::string mask = png_of(shape, 10, 20);
  ExampleBuilder example;
  example.add_bytes("image/encoded", png_of(Bytes(600, 9), 10, 20))
      .add_bytes("image/source_id", "42")
      .add_int64("image/height", 10);
  const std::string bare = example.serialize();
  example.add_int64("image/object/class/label", 3).add_bytes("image/object/mask", mask);
  for (const auto& [side, share] :
       {std::pair("xmin", 0.25F), {"ymin", 0.2F}, {"xmax", 0.5F}, {"ymax", 0.4F}})
    example.add_floats(fmt::format("image/object/bbox/{}", side), std::vector{share});
  write_file(dir / "train.record", tfrecords({example.serialize(), bare}));
  const Batch batch = stored("");
  EXPECT_THAT(values_of<float>(batch["boxes"]), floats_near({5, 2, 10, 4, 0, 0, 0, 0}));
  EXPECT_THAT(values_of<std::int64_t>(batch["classes"]), ElementsAre(3, -1));
  EXPECT_THAT(values_of<std::int64_t>(batch["image_id"]), ElementsAre(42, 42));
  shape[45] = 1;
  EXPECT_EQ(values_of<std::uint8_t>(
                stored("", {"--targets=instance_masks"})["instance_masks"].slice(0, 1)),
            shape);
}

TEST_F(AnnotatedData, BoxesThatFitTwoFormatsAreRefused) {
  write_file(dir / "a.tar", tar_file("0.png", png_of(Bytes(600, 9), 10, 20)) +
                                tar_file("0.json", R"({"bbox": [[1, 2, 5, 6]]})") + tar_end());
  EXPECT_THAT(failure<ConfigError>(""), HasSubstr("--box_format=xyxy"));
  EXPECT_THAT(values_of<float>(stored("", {"--box_format=xywh"})["boxes"]),
              ElementsAre(1, 2, 6, 8));
  EXPECT_THAT(values_of<float>(stored("", {"--box_format=yxyx"})["boxes"]),
              ElementsAre(2, 1, 6, 5));
}

}  // namespace
}  // namespace stoker::testing
