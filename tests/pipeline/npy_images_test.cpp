// The forms in which people save labelled images as .npy files.

#include <cmath>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/pipeline/reading.h"
#include "tests/support/records.h"

namespace stoker::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

template <class Number>
std::string stored_numbers(const std::vector<Number>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(Number)};
}

// Two RGB images of 8 x 9.
class NpyImages : public ::testing::Test {
 protected:
  NpyImages() {
    for (int i = 0; i < 2 * 8 * 9 * 3; ++i) pixels += static_cast<char>(i * 7);
    write_images("'|u1'", pixels);
    write_labels("'|u1'", "(2,)", "\2\1");
  }

  template <class Number>
  std::string scaled(double factor, double shift = 0) const {
    std::vector<Number> values;
    for (const unsigned char pixel : pixels)
      values.push_back(static_cast<Number>(pixel * factor + shift));
    return stored_numbers(values);
  }

  void write_images(const std::string& type, const std::string& data,
                    const std::string& shape = "(2, 8, 9, 3)") const {
    write_file(folder / "x_train.npy", npy(type, shape, data));
  }
  void write_labels(const std::string& type, const std::string& shape,
                    const std::string& data) const {
    write_file(folder / "y_train.npy", npy(type, shape, data));
  }

  Batch images() const {
    return first_batch(folder / "x_train.npy", {"--preprocessing_name=none"});
  }
  void expect_the_images() const {
    // The second budget is too small to hold them, so each row is fetched.
    for (const std::size_t budget : {automatic, std::size_t{16}}) {
      const Contents found = read_all(folder / "x_train.npy", budget);
      EXPECT_THAT(found.payloads, ElementsAre(pixels.substr(0, 216), pixels.substr(216)));
      EXPECT_THAT(found.labels, ElementsAre(2, 1));
    }
    EXPECT_THAT(images()["image"].shape(), ElementsAre(2, 8, 9, 3));
  }
  std::string refusal() const {
    return message_of<ConfigError>([&] { images(); });
  }

  TempDir folder;
  std::string pixels;
};

TEST_F(NpyImages, LabelsMayBeFloatsOrOneHot) {
  write_labels("'<f8'", "(2, 1)", stored_numbers<double>({2, 1}));
  expect_the_images();
  write_labels("'<f2'", "(2,)", little_endian(0x3c004000, 4));
  expect_the_images();
  write_labels("'|b1'", "(2, 3)", little_endian(0x000100010000, 6));
  expect_the_images();
  write_labels("'<f4'", "(2, 4)", stored_numbers<float>({0, 0, 1, 0, 0, 1, 0, 0}));
  expect_the_images();
  EXPECT_EQ(open_data(Strings{folder / "x_train.npy"})->info().classes, 4);
}

TEST_F(NpyImages, PixelsMayBeOfAnyTypeInTheUsualRanges) {
  for (const auto& [type, data] :
       std::vector<std::pair<std::string, std::string>>{{"'<f4'", scaled<float>(1 / 255.0)},
                                                        {"'<f8'", scaled<double>(1)},
                                                        {"'<f4'", scaled<float>(1 / 127.5, -1)},
                                                        {"'<i8'", scaled<std::int64_t>(1)},
                                                        {"'<u2'", scaled<std::uint16_t>(1)}}) {
    SCOPED_TRACE(type);
    write_images(type, data);
    expect_the_images();
  }
  write_file(folder / "x_train.npy",
             compressed(npy("'<f4'", "(2, 8, 9, 3)", scaled<float>(1 / 255.0)), "gzip"));
  expect_the_images();
}

TEST_F(NpyImages, ChannelsMayComeFirst) {
  std::string planes;
  for (std::size_t image = 0; image < 2; ++image) {
    for (std::size_t channel = 0; channel < 3; ++channel) {
      for (std::size_t at = 0; at < 72; ++at) planes += pixels[image * 216 + at * 3 + channel];
    }
  }
  write_images("'|u1'", planes, "(2, 3, 8, 9)");
  expect_the_images();
}

TEST_F(NpyImages, AValueOutsideTheRangeThatWasSeenIsABadRecord) {
  write_images("'<f4'", scaled<float>(1 / 255.0).replace(900, 4, stored_numbers<float>({NAN})));
  const Contents found = read_all(folder / "x_train.npy");
  EXPECT_EQ(found.payloads.size(), 1);
  EXPECT_THAT(found.problems, ElementsAre(AllOf(HasSubstr("record 1"), HasSubstr("value nan"))));
}

TEST_F(NpyImages, OtherPixelsStayArraysAndTheRefusalSaysWhatWasFound) {
  for (const std::string& data :
       {scaled<float>(1 / 60.0, -2), scaled<float>(1 / 60.0), scaled<float>(16)}) {
    write_images("'<f4'", data);
    EXPECT_EQ(first_batch(folder / "x_train.npy")["array"].buffer().text(), data);
    EXPECT_THAT(refusal(), AllOf(HasSubstr("float32 [N, 8, 9, 3]"), HasSubstr("from 0 to 1")));
  }
  // Measurements from 0 to 1, with no axis of channels.
  write_images("'<f4'", scaled<float>(1 / 300.0), "(2, 8, 27)");
  EXPECT_THAT(refusal(), HasSubstr("in 256 steps"));
  write_images("'|u1'", pixels, "(2, 216)");
  EXPECT_THAT(refusal(), AllOf(HasSubstr("uint8 [N, 216]"), HasSubstr("Reshape")));
}

TEST_F(NpyImages, OtherLabelsStayArraysToo) {
  for (const std::vector<float>& labels : {std::vector<float>{0.5, 1},
                                           {-1, 1},
                                           {1, 1, 0, 1},
                                           {0, 0, 0, 1},
                                           {1, 0, 0, 0},
                                           {0.1F, 0.9F, 0, 1}}) {
    write_labels("'<f4'", labels.size() == 2 ? "(2,)" : "(2, 2)", stored_numbers(labels));
    EXPECT_EQ(values_of<float>(first_batch(folder / "x_train.npy")["label"]), labels);
    EXPECT_THAT(refusal(), AllOf(HasSubstr("labels of float32"), HasSubstr("a single 1")));
  }
}

// The release before read these files as arrays, and saved the state after their first row.
TEST_F(NpyImages, AStateFromWhenTheyWereArraysNamesTheFlagThatReadsThemSo) {
  write_labels("'<f8'", "(2,)", stored_numbers<double>({2, 1}));
  const std::string state = read_file(test_data("state-v1-arrays.txt"));
  Strings flags{"--data=" + folder / "x_train.npy", "--nois_training"};
  EXPECT_THAT(message_of<StateMismatch>([&] { start_flags(flags, state); }),
              HasSubstr("--format=arrays"));
  flags.emplace_back("--format=arrays");
  const Batch rest = *start_flags(flags, state).next();
  EXPECT_EQ(rest["array"].buffer().text(), pixels.substr(216));
  EXPECT_THAT(values_of<double>(rest["label"]), ElementsAre(1));
}

}  // namespace
}  // namespace stoker::testing
