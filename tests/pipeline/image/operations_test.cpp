#include <array>
#include <set>
#include <sstream>

#include "stoker/pipeline/image/detail/boxes.h"
#include "stoker/runtime/error.h"
#include "tests/pipeline/image/images.h"

namespace stoker::image::testing {
namespace {

using std::string_literals::operator""s;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::FloatNear;

constexpr RandomFlip always_flip{.probability = 1};

Picture letters() {
  return {{3, 4}, 1, "abcdefghijkl"};
}

Picture grey(const Recipe& recipe, const Picture& picture, Random random = {0}) {
  return Processor(recipe, 1)(picture, random);
}

TEST(Geometry, MovesPixelsAsEachOperationSays) {
  EXPECT_EQ(grey({always_flip}, letters()).bytes, "dcbahgfelkji");
  EXPECT_EQ(grey({RandomFlip{.probability = 0}}, letters()), letters());
  EXPECT_EQ(Processor({always_flip})(Picture{{1, 2}, 3, "abcdef"}).bytes, "defabc");
  EXPECT_EQ(grey({CenterCrop{.size = {1, 1}}}, letters()).bytes, "g");
  EXPECT_EQ(grey({CenterCrop{.size = {1, 1}, .rounding = Rounding::down}}, letters()).bytes, "f");
  EXPECT_EQ(grey({CenterCrop{.size = {1, 7}, .pads = true}}, letters()).bytes, "\0efgh\0\0"s);
  EXPECT_EQ(grey({CropOrPad{.size = {2, 7}}}, letters()).bytes, "\0abcd\0\0\0efgh\0\0"s);
  EXPECT_EQ(grey({Pad{.pixels = 1}}, {{1, 1}, 1, "x"}).bytes, "\0\0\0\0x\0\0\0\0"s);
  EXPECT_EQ(grey({CentralFraction{}}, noise({375, 500}, 1)).size, (Size{329, 438}));
  EXPECT_EQ(grey({ResizeShortSide{.side = 2}}, letters()).size, (Size{2, 2}));
  EXPECT_EQ(grey({ResizeShortSide{.side = 2, .rounding = Rounding::nearest}}, letters()).size,
            (Size{2, 3}));
}

TEST(Geometry, FiltersDifferInWhereTheySample) {
  const Picture row{{1, 2}, 1, {0, 10}};
  const auto widen = [&row](Filter filter) {
    return grey({Resize{.size = {1, 4}, .filter = filter}, Normalize{}}, row).floats();
  };
  EXPECT_THAT(widen(Filter::tf1_bilinear), ElementsAre(0, 5, 10, 10));
  EXPECT_THAT(widen(Filter::antialiased), ElementsAre(0, 2.5, 7.5, 10));
}

TEST(Geometry, RandomChoicesReachBothEnds) {
  std::set<std::string> crops;
  std::set<int> sides;
  int flips = 0;
  for (std::uint64_t seed = 0; seed < 400; ++seed) {
    crops.insert(grey({RandomCrop{.size = {2, 3}}}, letters(), {seed}).bytes);
    sides.insert(grey({ResizeShortSide{.side = 5, .max_side = 7}}, letters(), {seed}).size.height);
    flips += grey({RandomFlip{}}, letters(), {seed}) == letters() ? 0 : 1;
  }
  EXPECT_THAT(crops, ElementsAre("abcefg", "bcdfgh", "efgijk", "fghjkl"));
  EXPECT_THAT(sides, ElementsAre(5, 6, 7));
  EXPECT_NEAR(flips, 200, 35);
}

TEST(Geometry, RefusesAnImageSmallerThanTheCrop) {
  const Recipe central{CenterCrop{.size = {4, 4}}};
  const Recipe anywhere{RandomCrop{.size = {3, 5}}};
  EXPECT_THAT([&] { grey(central, letters()); }, throws<DataError>("3 high and 4 wide, too small"));
  EXPECT_THAT([&] { grey(anywhere, letters()); }, throws<DataError>("too small"));
}

TEST(Geometry, ComputesOnlyWhatIsKeptOfAHugeResize) {
  const Picture thread{{1, 4'000}, 1, std::string(4'000, 'x')};
  const ResizeShortSide resize{.side = 256};
  EXPECT_EQ(grey({resize, CenterCrop{.size = {2, 2}}}, thread).bytes, "xxxx");
  EXPECT_THAT([&] { grey({resize}, thread); }, throws<DataError>("too large"));
}

Operation any_geometry(Size size, Random& random) {
  const Size smaller{random.between(1, size.height), random.between(1, size.width)};
  const Size any{random.between(1, 40), random.between(1, 40)};
  const Filter filter =
      std::array{Filter::antialiased, Filter::tf1_bilinear, Filter::nearest}[random.below(3)];
  const std::vector<Operation> choices = {RandomCrop{smaller},
                                          CenterCrop{smaller},
                                          CropOrPad{any},
                                          Pad{random.between(0, 9)},
                                          RandomFlip{0.8},
                                          Resize{any, filter},
                                          RandomResizedCrop{.size = any, .filter = filter}};
  return choices[random.below(choices.size())];
}

std::vector<float> as_planes(const Picture& picture) {
  std::vector<float> values;
  for (int c = 0; c < picture.channels; ++c) {
    for (std::size_t i = c; i < picture.bytes.size(); i += picture.channels) {
      values.push_back(static_cast<std::uint8_t>(picture.bytes[i]));
    }
  }
  return values;
}

TEST(Geometry, FoldedGivesWhatOneStepAtATimeGives) {
  for (std::uint64_t seed = 0; seed < 1500; ++seed) {
    Random choices{seed, 1};
    const int channels = seed % 2 == 0 ? 1 : 3;
    const Picture image = noise({choices.between(1, 30), choices.between(1, 30)}, channels);

    Recipe recipe;
    Picture stepwise = image;
    Random random{seed};
    for (int steps = choices.between(1, 5); steps > 0; --steps) {
      const Operation operation = any_geometry(stepwise.size, choices);
      recipe = recipe.then(operation);
      Preprocessor step({operation}, channels);
      const Size size = step.plan(stepwise.pixels(), random);
      Picture next = noise(size, channels);
      step.write(std::as_writable_bytes(std::span(next.bytes)));
      stepwise = next;
    }

    // Sums in another order may fall on the other side of a half.
    const Picture bytes = Processor(recipe, channels)(image, {seed});
    ASSERT_EQ(bytes.size, stepwise.size) << seed;
    ASSERT_LE(largest_difference(as_planes(bytes), as_planes(stepwise)), 1) << seed;
    const Picture floats = Processor(recipe.then(Normalize{}), channels)(image, {seed});
    ASSERT_LE(largest_difference(floats.floats(), as_planes(bytes)), 0.5) << seed;
  }
}

void expect_deciles(const std::string& file, detail::Region (*draw)(Size image, Random& random)) {
  constexpr std::size_t count = 30'000;
  std::array<std::vector<int>, 4> drawn;
  for (std::uint64_t seed = 0; seed < count; ++seed) {
    Random random{seed};
    const detail::Region box = draw({375, 500}, random);
    ASSERT_TRUE(box.top + box.size.height <= 375 && box.left + box.size.width <= 500);
    drawn[0].push_back(box.top);
    drawn[1].push_back(box.left);
    drawn[2].push_back(box.size.height);
    drawn[3].push_back(box.size.width);
  }
  std::istringstream deciles(data_file(file));
  for (std::vector<int>& values : drawn) {
    std::ranges::sort(values);
    for (std::size_t tenth = 1; tenth < 10; ++tenth) {
      int expected = 0;
      ASSERT_TRUE(deciles >> expected);
      EXPECT_NEAR(values[count * tenth / 10], expected, 4);
    }
  }
}

TEST(RandomResizedCrop, IsDistributedAsInTorchvision) {
  expect_deciles("random_resized_crop.txt", [](Size image, Random& random) {
    return detail::random_resized_box(image, {}, random);
  });
}

TEST(DistortedBoxCrop, IsDistributedAsInTensorFlow) {
  expect_deciles("distorted_box.txt", [](Size image, Random& random) {
    return detail::distorted_box(image, {}, random);
  });
}

TEST(RandomErasing, IsDistributedAsInTorchvision) {
  expect_deciles("random_erasing.txt", [](Size image, Random& random) {
    return detail::erased_box(image, {.probability = 1}, random).value();
  });
}

TEST(RandomCrops, FallBackWhereNoBoxFits) {
  Random random{0};
  const detail::Region central = detail::random_resized_box({3, 1000}, {}, random);
  EXPECT_EQ(central.size, (Size{3, 4}));
  EXPECT_EQ(central.left, 498);
  EXPECT_EQ(detail::distorted_box({3, 1000}, {}, random).size, (Size{3, 1000}));
}

/// The `max_delta` with which the first number of `Random{seed}` gives `delta`.
double bound_that_draws(double delta, std::uint64_t seed) {
  return delta / Random{seed}.uniform(-1, 1);
}

std::uint64_t seed_that_draws(double low, double high) {
  for (std::uint64_t seed = 0;; ++seed) {
    const double first = Random{seed}.uniform(-1, 1);
    if (first > low && first < high) return seed;
  }
}

float error_from_tensorflow(const std::string& name, const Recipe& recipe, std::uint64_t seed = 0) {
  return largest_difference(Processor(recipe)(data_file("tall.jpg"), {seed}).floats(),
                            floats_of(data_file("tall." + name + ".f32")));
}

TEST(Colour, OperationsMatchTensorFlows) {
  const std::uint64_t down = seed_that_draws(-1, -0.5);
  const Recipe darker{RandomBrightness{bound_that_draws(-30, down)}, RandomSaturation{{1.4, 1.4}}};
  EXPECT_LT(error_from_tensorflow("saturation", darker, down), 1e-3);

  const std::uint64_t up = seed_that_draws(0.5, 1);
  EXPECT_LT(error_from_tensorflow("hue", {RandomHue{bound_that_draws(0.15, up)}}, up), 1e-3);
  EXPECT_LT(error_from_tensorflow("contrast", {RandomContrast{{1.7, 1.7}}}), 1e-3);
  EXPECT_LT(error_from_tensorflow("grayscale", {Grayscale{}}), 1e-3);
}

TEST(Colour, AChainMatchesTensorFlows) {
  const Recipe chain{RandomContrast{{1.7, 1.7}}, Clamp{},     RandomSaturation{{0.6, 0.6}},
                     RandomContrast{{0.5, 0.5}}, Grayscale{}, Standardize{}};
  EXPECT_LT(error_from_tensorflow("chain", chain), 1e-4);
}

TEST(Colour, ClampsAndScalesApplyInTheirOrder) {
  const Normalize halve{.deviation = {2, 2, 2}};
  const Picture row{{1, 3}, 1, {0, 40, 100}};
  EXPECT_THAT(grey({Clamp{8, 255}, halve, Clamp{0, 30}, halve}, row).floats(),
              ElementsAre(2, 10, 15));
}

TEST(Colour, SaturationAndHueLeaveGreyAlone) {
  const Recipe recipe{RandomSaturation{}, RandomHue{}};
  const Picture row{{1, 2}, 1, {0, 90}};
  EXPECT_THAT(grey(recipe, row).floats(), ElementsAre(0, 90));
  EXPECT_THAT(Processor(recipe)(row).floats(), ElementsAre(0, 90, 0, 90, 0, 90));
}

TEST(Colour, StandardizingAFlatImageGivesZeros) {
  const Picture flat{{31, 33}, 3, std::string(std::size_t{31} * 33 * 3, '\xFD')};
  EXPECT_THAT(Processor({Standardize{}})(flat).floats(), Each(FloatNear(0, 1e-3)));
}

TEST(PixelOperation, SeesTheStepsBeforeItAndNotThoseAfter) {
  const auto square = [](const Planes& image, Random& /*random*/) {
    EXPECT_EQ((std::array{image.channels, image.height, image.width}), (std::array{1, 1, 2}));
    for (float& value : image.values) value *= value;
  };
  const Normalize less_one{.mean = {1, 1, 1}};
  const Recipe recipe{always_flip, Clamp{0, 5}, less_one, PixelOperation{square}, less_one};
  EXPECT_THAT(grey(recipe, {{1, 2}, 1, {3, 9}}).floats(), ElementsAre(15, 3));
}

TEST(PixelOperation, HasRandomNumbersThatFollowTheSamples) {
  const Recipe recipe{PixelOperation{[](const Planes& image, Random& random) {
    image.values[0] = static_cast<float>(random.uniform());
  }}};
  EXPECT_EQ(grey(recipe, letters(), {1}), grey(recipe, letters(), {1}));
  EXPECT_NE(grey(recipe, letters(), {1}), grey(recipe, letters(), {2}));
}

}  // namespace
}  // namespace stoker::image::testing
