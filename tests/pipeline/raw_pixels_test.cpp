// Raw pixels in tf.Examples, and the shape that these state.

#include <cstring>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/pipeline/reading.h"
#include "tests/support/records.h"

namespace stoker::testing {
namespace {

/// The shape of a batch of one record of 4 x 4 pixels. With 0 it states no channels.
Shape shape_of_raw(const std::string& pixels, int channels, bool said_raw = true) {
  ExampleBuilder example;
  example.add_bytes("image/encoded", pixels).add_int64("image/class/label", 0);
  example.add_int64("image/height", 4).add_int64("image/width", 4);
  if (said_raw) example.add_bytes("image/format", "raw");
  if (channels != 0) example.add_int64("image/channels", channels);
  const TempDir dir;
  write_file(dir / "data", tfrecords({example.serialize()}));
  return first_batch(dir / "data", {"--preprocessing_name=none"})["image"].shape();
}

std::string grey_floats() {
  std::string bytes(16 * sizeof(float), '\0');
  for (std::size_t i = 0; i < 16; ++i) {
    const float value = static_cast<float>(i) / 15;
    std::memcpy(&bytes[i * sizeof(float)], &value, sizeof(float));
  }
  return bytes;
}

auto is_refused_with(const std::string& words) {
  return ::testing::ThrowsMessage<DataError>(::testing::HasSubstr(words));
}

TEST(RawPixels, MustHaveTheChannelsThatTheRecordStates) {
  EXPECT_EQ(shape_of_raw(noise(48, 0), 3), (Shape{1, 4, 4, 3}));
  for (const bool said_raw : {true, false}) {
    EXPECT_THAT([&] { shape_of_raw(grey_floats(), 1, said_raw); },
                is_refused_with("64 raw bytes are no image of 4 x 4 with 1 channels of uint8"));
  }
  EXPECT_THAT([] { shape_of_raw(noise(16, 0), 3); }, is_refused_with("with 3 channels"));
}

TEST(RawPixels, AreNotTakenForRgbaWhenTheyAreFloats) {
  EXPECT_THAT([] { shape_of_raw(grey_floats(), 0); }, is_refused_with("look like float32"));
  EXPECT_EQ(shape_of_raw(grey_floats(), 4), (Shape{1, 4, 4, 3}));
  EXPECT_EQ(shape_of_raw(noise(64, 0), 0), (Shape{1, 4, 4, 3}));
}

}  // namespace
}  // namespace stoker::testing
