#include <array>
#include <map>
#include <set>
#include <sstream>

#include <zlib.h>

#include "stoker/pipeline/image/detail/uint8_augmenter.h"
#include "stoker/runtime/error.h"
#include "tests/pipeline/image/images.h"

namespace stoker::image::testing {
namespace {

using detail::DrawnEffect;
using detail::Effect;

Picture planes_of(const std::string& name, int channels = 3) {
  return Processor(none().with_layout(Layout::channels_first), channels)(data_file(name));
}

std::string augmented(const Picture& planes, const std::vector<DrawnEffect>& effects) {
  detail::Uint8Augmenter augmenter;
  augmenter.start(planes.size, planes.channels);
  std::memcpy(augmenter.image().data, planes.bytes.data(), planes.bytes.size());
  for (const DrawnEffect& effect : effects) augmenter.apply(effect);
  return {reinterpret_cast<const char*>(augmenter.image().data), planes.bytes.size()};
}

template <class Operation>
std::vector<DrawnEffect> drawn(const Operation& operation, std::uint64_t seed,
                               Size size = {224, 224}) {
  std::vector<DrawnEffect> chosen;
  Random random{seed};
  detail::draw(operation, size, random, chosen);
  return chosen;
}

using Policy = DrawnEffect (*)(Effect effect, int magnitude, bool negative, Size image);

std::uint64_t checksum(Policy policy, Effect effect, const Picture& planes) {
  std::uint64_t sum = 0;
  for (int magnitude = 0; magnitude <= 30; ++magnitude) {
    for (const bool negative : {false, true}) {
      const std::string result =
          augmented(planes, {policy(effect, magnitude, negative, planes.size)});
      sum = crc32_z(sum, reinterpret_cast<const Bytef*>(result.data()), result.size());
    }
  }
  return sum;
}

/// The large image is left to the best instruction set.
void expect_as_torchvision(const std::string& file, Policy policy) {
  Picture dull = planes_of("jpeg/444.jpg");
  for (char& value : dull.bytes)
    value = static_cast<char>((static_cast<std::uint8_t>(value) / 3) + 40);
  const Picture wide = planes_of("wide.jpg");
  const Picture grey = planes_of("jpeg/grey.jpg", 1);
  std::istringstream lines(data_file(file));
  for (int number = 0; number < 14; ++number) {
    std::string name;
    std::array<std::uint64_t, 3> sums{};
    ASSERT_TRUE(lines >> name >> sums[0] >> sums[1] >> sums[2]);
    const auto effect = static_cast<Effect>(number);
    EXPECT_EQ(checksum(policy, effect, wide), sums[0]) << name;
    on_every_instruction_set([&] {
      EXPECT_EQ(checksum(policy, effect, dull), sums[1]) << name;
      EXPECT_EQ(checksum(policy, effect, grey), sums[2]) << name;
    });
  }
}

TEST(RandAugment, GivesTorchvisionsPixelsForEveryOperationAndMagnitude) {
  expect_as_torchvision("rand_augment.txt", detail::rand_augment);
}

TEST(TrivialAugment, GivesTorchvisionsPixelsForEveryOperationAndMagnitude) {
  expect_as_torchvision("trivial_augment.txt",
                        [](Effect effect, int magnitude, bool negative, Size) {
                          return detail::trivial_augment(effect, magnitude, negative);
                        });
}

TEST(RandAugment, DrawsEachOperationAndSignIndependently) {
  std::map<std::pair<Effect, Effect>, int> pairs;
  std::map<double, int> angles;
  for (std::uint64_t seed = 0; seed < std::uint64_t{14} * 14 * 200; ++seed) {
    const std::vector<DrawnEffect> chosen = drawn(RandAugment{.num_ops = 3, .magnitude = 12}, seed);
    ASSERT_EQ(chosen.size(), 3);
    ++pairs[{chosen[0].effect, chosen[1].effect}];
    if (chosen[2].effect == Effect::rotate) ++angles[chosen[2].amount];
  }
  EXPECT_EQ(pairs.size(), 14 * 14);
  for (const auto& [pair, count] : pairs) EXPECT_NEAR(count, 200, 60);
  EXPECT_EQ(angles.size(), 2);
  EXPECT_NEAR(angles[-12], 1400, 150);
  EXPECT_NEAR(angles[12], 1400, 150);
}

TEST(TrivialAugment, DrawsOperationMagnitudeAndSignUniformly) {
  std::map<Effect, int> effects;
  std::map<double, int> angles;
  for (std::uint64_t seed = 0; seed < std::uint64_t{14} * 6200; ++seed) {
    const std::vector<DrawnEffect> chosen = drawn(TrivialAugmentWide{}, seed);
    ASSERT_EQ(chosen.size(), 1);
    ++effects[chosen[0].effect];
    if (chosen[0].effect == Effect::rotate) ++angles[chosen[0].amount];
  }
  EXPECT_EQ(effects.size(), 14);
  for (const auto& [effect, count] : effects) EXPECT_NEAR(count, 6200, 300);
  for (int step = -30; step <= 30; ++step)
    EXPECT_NEAR(angles[4.5 * step], step == 0 ? 200 : 100, 45);
}

TEST(ColorJitter, TakesItsPartsInEveryOrderEquallyOften) {
  std::map<std::vector<Effect>, int> orders;
  for (std::uint64_t seed = 0; seed < 12'000; ++seed) {
    std::vector<Effect> order;
    for (const DrawnEffect& part : drawn(ColorJitter{0.1, 0.1, 0.1, 0.1}, seed))
      order.push_back(part.effect);
    ++orders[order];
  }
  EXPECT_EQ(orders.size(), 24);
  for (const auto& [order, count] : orders) EXPECT_NEAR(count, 500, 90);
}

TEST(ColorJitter, DrawsEachAmountUniformlyAndNoNegativeFactor) {
  std::map<Effect, std::vector<double>> amounts;
  for (std::uint64_t seed = 0; seed <= 4000; ++seed) {
    for (const DrawnEffect& part :
         drawn(ColorJitter{.brightness = 0.4, .saturation = 2, .hue = 0.1}, seed)) {
      amounts[part.effect].push_back(part.amount);
    }
  }
  const std::map<Effect, Range> ranges{
      {Effect::brightness, {0.6, 1.4}}, {Effect::saturation, {0, 3}}, {Effect::hue, {-0.1, 0.1}}};
  EXPECT_EQ(amounts.size(), 3);
  for (const auto& [effect, range] : ranges) {
    std::ranges::sort(amounts[effect]);
    for (std::size_t rank = 0; rank <= 4000; rank += 1000) {
      const double share = (amounts[effect].at(rank) - range.low) / (range.high - range.low);
      EXPECT_NEAR(share, static_cast<double>(rank) / 4000, 0.03);
    }
  }
}

TEST(ColorJitter, TurnsTheHueAsTorchvisionDoesOnTensors) {
  const std::string turned = augmented(planes_of("tall.jpg"), {{Effect::hue, -0.3}});
  EXPECT_LE(largest_difference(levels_of(turned), levels_of(data_file("tall.hue.u8"))), 1);
}

TEST(Augmentation, ComesBetweenTheGeometryAndTheFloats) {
  const std::string file = data_file("wide.jpg");
  const Recipe geometry{Resize{{40, 50}}, Pad{2}};
  const Picture planes = Processor(geometry.with_layout(Layout::channels_first))(file);
  const auto expect_applied = [&](const auto& operation) {
    Processor process(
        geometry.then(operation).then(Normalize{.mean = {1, 1, 1}, .deviation = {2, 2, 2}}));
    for (std::uint64_t seed = 0; seed < 30; ++seed) {
      std::vector<float> expected =
          levels_of(augmented(planes, drawn(operation, seed, planes.size)));
      for (float& value : expected) value = (value - 1) / 2;
      EXPECT_EQ(largest_difference(process(file, {seed}).floats(), expected), 0) << seed;
    }
  };
  expect_applied(RandAugment{});
  expect_applied(TrivialAugmentWide{});
  expect_applied(ColorJitter{0.4, 0.4, 0.4, 0.1});
}

TEST(Augmentation, OfTheSmallestImagesDependsOnNoEarlierImage) {
  const Recipe recipe{RandAugment{.num_ops = 6, .magnitude = 30}, ColorJitter{.hue = 0.5},
                      RandomErasing{1}};
  for (const int channels : {1, 3}) {
    Processor used(recipe, channels);
    for (std::uint64_t seed = 0; seed < 200; ++seed) {
      Random random{seed, 1};
      const Picture image = noise({random.between(1, 4), random.between(1, 4)}, channels);
      EXPECT_EQ(used(image, {seed}), Processor(recipe, channels)(image, {seed})) << seed;
    }
  }
}

TEST(RandomErasing, SetsOneBoxToZeroInItsShareOfImages) {
  const Picture image{{20, 30}, 3, std::string(1800, 'x')};
  Processor process({Normalize{.mean = {20, 20, 20}}, RandomErasing{.probability = 0.25}});
  int erased = 0;
  for (std::uint64_t seed = 0; seed < 600; ++seed) {
    const std::vector<float> values = process(image, {seed}).floats();
    std::set<std::size_t> rows;
    std::set<std::size_t> columns;
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (values[i] == 'x' - 20) continue;
      rows.insert(i % 600 / 30);
      columns.insert(i % 30);
    }
    EXPECT_EQ(std::ranges::count(values, 0.0F), 3 * rows.size() * columns.size());
    erased += rows.empty() ? 0 : 1;
  }
  EXPECT_NEAR(erased, 150, 35);
}

TEST(Bicubic, MatchesPillowWhenShrinkingAndWhenEnlarging) {
  for (const auto& [name, size] :
       {std::pair("wide", Size{29, 35}), std::pair("tall", Size{43, 40})}) {
    const Recipe recipe{Resize{.size = size, .filter = Filter::bicubic}};
    const std::string file = data_file(name + std::string(".jpg"));
    const std::vector<float> pillows = levels_of(data_file(name + std::string(".bicubic.rgb")));
    on_every_instruction_set([&] {
      const std::vector<float> ours = levels_of(Processor(recipe)(file).bytes);
      // Pillow's weights are fixed-point, so a value near a half can round the other way.
      EXPECT_LE(largest_difference(ours, pillows), 1);
      EXPECT_LT(mean_difference(ours, pillows), 0.02);
    });
  }
}

TEST(Bicubic, GivesWholeLevelsAsFloatsToo) {
  const Resize resize{.size = {29, 35}, .filter = Filter::bicubic};
  const std::string file = data_file("wide.jpg");
  const Recipe as_floats = Recipe{resize, Normalize{}}.with_layout(Layout::channels_last);
  on_every_instruction_set([&] {
    EXPECT_EQ(Processor(as_floats)(file).floats(),
              levels_of(Processor(Recipe{resize})(file).bytes));
  });
}

TEST(Bicubic, DoesNotOvershootBlackOrWhite) {
  const Picture edge{{1, 4}, 1, {0, 0, '\xFF', '\xFF'}};
  const Recipe recipe{Resize{.size = {1, 16}, .filter = Filter::bicubic}, Normalize{}};
  const auto [low, high] = std::ranges::minmax(Processor(recipe, 1)(edge).floats());
  EXPECT_EQ(low, 0);
  EXPECT_EQ(high, 255);
}

TEST(Augmentation, IsRefusedOutOfPlaceOrOutOfRange) {
  const std::vector<std::pair<std::vector<Operation>, std::string>> cases{
      {{RandomApply{{Standardize{}}}}, "Standardize cannot stand within a RandomApply"},
      {{Grayscale{}, ColorJitter{}}, "ColorJitter must come before Grayscale"},
      {{RandomErasing{}, Normalize{}}, "Normalize must come before RandomErasing"},
      {{RandomErasing{}, TrivialAugmentWide{}}, "must come before RandomErasing"},
      {{RandomErasing{}, Pad{1}}, "Pad must come before RandomErasing"},
      {{RandAugment{.magnitude = 31}}, "magnitude between 0 and 30"},
      {{ColorJitter{.hue = 0.6}}, "hue between 0 and 0.5"},
      {{RandomErasing{.probability = 2}}, "probability"}};
  for (const auto& each : cases) {
    EXPECT_THAT([&] { return Recipe(each.first); }, throws<ConfigError>(each.second));
  }
}

}  // namespace
}  // namespace stoker::image::testing
