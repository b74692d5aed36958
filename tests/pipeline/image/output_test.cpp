#include <bit>

#include "stoker/pipeline/core/float16.h"
#include "stoker/runtime/error.h"
#include "tests/pipeline/image/images.h"

namespace stoker::image::testing {
namespace {

using ::testing::ElementsAre;

/// Between them they take every way to the output. The first is large enough for streaming stores.
std::vector<Recipe> recipes() {
  return {
      imagenet_train(211),
      imagenet_eval(32),
      inception_train(35),
      lenet(30),
      {CropOrPad{{9, 420}}, RandomFlip{1}, Normalize{}},
      {Resize{{19, 27}}, Pad{2}, Grayscale{}},
      {Resize{{33, 47}}, TrivialAugmentWide{}, Normalize{.mean = {9, 90, 190}}, RandomErasing{1}}};
}

std::vector<std::uint16_t> halves_of(const Picture& picture) {
  std::vector<std::uint16_t> halves(picture.bytes.size() / 2);
  std::memcpy(halves.data(), picture.bytes.data(), picture.bytes.size());
  return halves;
}

std::vector<float> widened(const Picture& picture, DType dtype) {
  std::vector<float> values;
  for (const std::uint16_t bits : halves_of(picture)) {
    values.push_back(dtype == DType::float16 ? stoker::detail::from_float16(bits)
                                             : stoker::detail::from_bfloat16(bits));
  }
  return values;
}

/// To `digits` binary digits, but in no finer steps than 2^`finest`.
std::vector<float> rounded(std::vector<float> values, int digits, int finest) {
  for (float& value : values) {
    int exponent = 0;
    std::frexp(value, &exponent);
    const int step = std::max(exponent - digits, finest);
    value = std::ldexp(std::nearbyint(std::ldexp(value, -step)), step);
  }
  return values;
}

TEST(Output, InSixteenBitsIsTheFloatsRounded) {
  const std::string file = data_file("wide.jpg");
  for (const Recipe& recipe : recipes()) {
    const std::vector<float> floats = Processor(recipe)(file).floats();
    const auto narrow = [&](DType dtype) {
      return widened(Processor(recipe.with_dtype(dtype))(file), dtype);
    };
    EXPECT_EQ(largest_difference(narrow(DType::float16), rounded(floats, 11, -24)), 0);
    EXPECT_EQ(largest_difference(narrow(DType::bfloat16), rounded(floats, 8, -133)), 0);
  }
}

TEST(Output, InSixteenBitsRoundsHalvesToEvenAndKeepsTheSpecialValues) {
  const std::vector<float> values{1 + 0x1p-11F, 1 + 0x3p-11F, 1 + 0x1p-8F,
                                  1 + 0x3p-8F,  -0x3p-25F,    -0.0F,
                                  65519,        65520,        std::bit_cast<float>(0x7FFFFFFF)};
  const Recipe recipe{PixelOperation{[&](const Planes& image, Random& /*random*/) {
    std::ranges::copy(values, image.values.begin());
  }}};
  const auto as = [&](DType dtype) {
    return halves_of(Processor(recipe.with_dtype(dtype), 1)(noise({3, 3}, 1)));
  };
  on_every_instruction_set([&] {
    EXPECT_THAT(as(DType::float16), ElementsAre(0x3C00, 0x3C02, 0x3C04, 0x3C0C, 0x8002, 0x8000,
                                                0x7BFF, 0x7C00, ::testing::AnyOf(0x7E00, 0x7FFF)));
    EXPECT_THAT(as(DType::bfloat16), ElementsAre(0x3F80, 0x3F80, 0x3F80, 0x3F82, 0xB3C0, 0x8000,
                                                 0x4780, 0x4780, 0x7FC0));
  });
}

TEST(Output, InBytesGivesTheFloatsOnceTheConsumerHasNormalized) {
  const std::string file = data_file("wide.jpg");
  for (const Recipe& recipe : recipes()) {
    EXPECT_FALSE(recipe.deferred_normalize());
    const Recipe split = recipe.with_dtype(DType::uint8);
    const Normalize rest = split.deferred_normalize().value_or(Normalize{});
    const Picture bytes = Processor(split)(file);
    std::vector<float> levels = Processor(recipe)(file).floats();
    for (std::size_t i = 0; i < levels.size(); ++i) {
      const std::size_t channel = i / (levels.size() / bytes.channels);
      levels[i] = (levels[i] * rest.deviation[channel]) + rest.mean[channel];
    }
    EXPECT_LT(largest_difference(levels_of(bytes.bytes), levels), 0.501);
  }
}

TEST(Output, WithChannelsLastHasTheSameValues) {
  const std::string file = data_file("wide.jpg");
  for (const Recipe& recipe : recipes()) {
    for (const DType dtype : {DType::float32, DType::float16, DType::bfloat16, DType::uint8}) {
      const Picture first = Processor(recipe.with_dtype(dtype))(file);
      const std::size_t pixels = detail::area(first.size);
      const std::size_t size = first.bytes.size() / pixels / first.channels;
      std::string expected;
      for (std::size_t pixel = 0; pixel < pixels; ++pixel) {
        for (int c = 0; c < first.channels; ++c)
          expected.append(first.bytes, ((c * pixels) + pixel) * size, size);
      }
      EXPECT_TRUE(
          Processor(recipe.with_dtype(dtype).with_layout(Layout::channels_last))(file).bytes ==
          expected);
    }
  }
}

TEST(Output, OfEveryTypeIsTheSameAtAnyAddress) {
  const Picture image = noise({50, 60}, 3);
  for (const DType dtype : {DType::float16, DType::uint8}) {
    for (const Layout layout : {Layout::channels_first, Layout::channels_last}) {
      const Recipe recipe = imagenet_train(211).with_dtype(dtype).with_layout(layout);
      const std::string expected = Processor(recipe)(image).bytes;
      Preprocessor preprocessor(recipe, 3);
      for (std::size_t offset = 0; offset < 64; offset += detail::value_size(dtype)) {
        std::string memory(offset + expected.size() + 64, '#');
        Random random{0};
        preprocessor.plan(image.pixels(), random);
        preprocessor.write(
            std::as_writable_bytes(std::span(memory).subspan(offset, expected.size())));
        EXPECT_TRUE(memory == std::string(offset, '#') + expected + std::string(64, '#')) << offset;
      }
    }
  }
}

TEST(Output, InBytesIsRefusedWhereValuesCanLeaveTheirRange) {
  const auto as_bytes = [](const Recipe& recipe) {
    return [recipe] { return recipe.with_dtype(DType::uint8); };
  };
  EXPECT_THAT(as_bytes(cifarnet_eval()), throws<ConfigError>("its Standardize can make values"));
  EXPECT_THAT(as_bytes({RandomBrightness{}, Normalize{}}), throws<ConfigError>("RandomBrightness"));
  EXPECT_THAT(as_bytes({RandomContrast{}, Clamp{-1, 1}}), throws<ConfigError>("RandomContrast"));
  EXPECT_THAT(as_bytes(lenet().then(Normalize{})), throws<ConfigError>("its Normalize"));
  EXPECT_THAT([] { return none().with_dtype(DType::uint8).then(Standardize{}); },
              throws<ConfigError>("uint8"));
  EXPECT_THAT([] { return none().with_dtype(DType::int64); }, throws<ConfigError>("can give"));
}

TEST(Output, OfARecipeWithoutChanceFollowsEachImagesSize) {
  Processor used(lenet(4), 1);
  for (const Size size : {Size{4, 4}, Size{4, 4}, Size{2, 6}, Size{6, 2}, Size{4, 4}}) {
    EXPECT_EQ(used(noise(size, 1)), Processor(lenet(4), 1)(noise(size, 1)));
  }
}

}  // namespace
}  // namespace stoker::image::testing
