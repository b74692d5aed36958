// The choices in `Decoding`, and the facts of an image.

#include <array>
#include <iterator>
#include <sstream>

#include <zlib.h>

#include "stoker/runtime/error.h"
#include "tests/pipeline/image/images.h"

namespace stoker::image::testing {
namespace {

using std::string_literals::operator""s;
using ::testing::FieldsAre;
using ::testing::HasSubstr;

std::string high_first(std::size_t value, unsigned size) {
  std::string bytes;
  while (size-- > 0) bytes += static_cast<char>(value >> (8 * size));
  return bytes;
}

std::string low_first(std::size_t value, unsigned size) {
  const std::string bytes = high_first(value, size);
  return {bytes.rbegin(), bytes.rend()};
}

/// The image's width comes before the orientation. Odd ones have Intel's byte order.
std::string exif_block(int orientation) {
  const auto number = orientation % 2 == 1 ? low_first : high_first;
  const auto entry = [&](int tag, int value) {
    return number(tag, 2) + number(3, 2) + number(1, 4) + number(value, 2) + number(0, 2);
  };
  return (orientation % 2 == 1 ? "II" : "MM") + number(42, 2) + number(8, 4) + number(2, 2) +
         entry(0x100, 5) + entry(0x112, orientation) + number(0, 4);
}

/// For a JPEG, a PNG, or a WebP that has the extended header.
std::string with_exif(std::string file, const std::string& exif) {
  if (file.starts_with("RIFF")) {
    file += "EXIF" + low_first(exif.size(), 4) + exif;
    file[20] = '\x18';  // It has alpha and EXIF.
    return file.replace(4, 4, low_first(file.size() - 8, 4));
  }
  if (file.starts_with("\x89PNG")) {
    const std::string chunk = "eXIf" + exif;
    const auto crc = crc32_z(0, reinterpret_cast<const Bytef*>(chunk.data()), chunk.size());
    return file.insert(file.size() - 12, high_first(exif.size(), 4) + chunk + high_first(crc, 4));
  }
  const std::string xmp = "\xFF\xE1\0\6http"s;
  return file.insert(2, xmp + "\xFF\xE1" + high_first(exif.size() + 8, 2) + "Exif\0\0"s + exif);
}

/// By the standard's table of the sides on which the stored first row and first column are seen.
Picture as_seen(const Picture& stored, int orientation) {
  constexpr std::array<std::string_view, 8> sides{"tl", "tr", "br", "bl", "lt", "rt", "rb", "lb"};
  const auto [height, width] = stored.size;
  Picture seen{orientation <= 4 ? Size{height, width} : Size{width, height}, stored.channels, {}};
  for (int y = 0; y < seen.size.height; ++y) {
    for (int x = 0; x < seen.size.width; ++x) {
      const auto distance_from = [&](char side) {
        if (side == 't' || side == 'l') return side == 't' ? y : x;
        return side == 'b' ? seen.size.height - 1 - y : seen.size.width - 1 - x;
      };
      const std::string_view side = sides.at(orientation - 1);
      for (int c = 0; c < stored.channels; ++c) {
        seen.bytes +=
            static_cast<char>(stored.at(distance_from(side[0]), distance_from(side[1]), c));
      }
    }
  }
  return seen;
}

ImageFacts facts_of(const std::string& file, const Recipe& recipe = none()) {
  Processor process(recipe);
  process(file);
  return process.facts();
}

TEST(ExifOrientation, TurnsEveryFormatAllEightWaysButOnlyWhenAsked) {
  Processor turn(none().with_decoding({.exif_orientation = true}));
  for (const std::string name : {"jpeg/420.jpg", "jpeg/cmyk.jpg", "png/rgb8.png", "png/grey8.png",
                                 "webp/lossy_alpha.webp"}) {
    const Picture stored = Processor()(data_file(name));
    for (int orientation = 1; orientation <= 8; ++orientation) {
      SCOPED_TRACE(name + " " + std::to_string(orientation));
      const std::string file = with_exif(data_file(name), exif_block(orientation));
      EXPECT_TRUE(turn(file) == as_seen(stored, orientation));
      EXPECT_TRUE(Processor()(file) == stored);
      EXPECT_EQ(facts_of(file).orientation, orientation);
    }
    EXPECT_TRUE(turn(data_file(name)) == stored) << name;
  }
}

TEST(ExifOrientation, ComesBeforeTheRecipe) {
  const Recipe recipe{RandomResizedCrop{.size = {6, 9}}, RandomFlip{}};
  Processor turn(recipe.with_decoding({.exif_orientation = true}));
  const std::string plain = data_file("jpeg/420.jpg");
  for (int orientation = 2; orientation <= 8; ++orientation) {
    const Picture seen = as_seen(Processor()(plain), orientation);
    const std::string file = with_exif(plain, exif_block(orientation));
    for (std::uint64_t seed = 0; seed < 5; ++seed) {
      EXPECT_TRUE(turn(file, {seed}) == Processor(recipe)(seen, {seed})) << orientation;
    }
  }
}

TEST(ExifOrientation, AllowsDctScalingOnlyWhereTheCropKeepsItsPlace) {
  const Recipe recipe{CenterCrop{.size = {96, 96}}, Resize{.size = {12, 12}}};
  Processor exact(recipe.with_decoding({.exif_orientation = true}));
  Processor scaled(recipe.with_decoding({.dct_scaling = true, .exif_orientation = true}));
  // It has 275 rows and 412 columns. 6 reverses the first, and 8 the second.
  const std::string wide = data_file("wide.jpg");
  EXPECT_TRUE(scaled(with_exif(wide, exif_block(6))) == exact(with_exif(wide, exif_block(6))));
  const std::string file = with_exif(wide, exif_block(8));
  EXPECT_THAT(mean_difference(levels_of(scaled(file).bytes), levels_of(exact(file).bytes)),
              ::testing::AllOf(::testing::Gt(0), ::testing::Lt(6)));
}

TEST(ExifOrientation, ThatCannotBeReadIsUpright) {
  const std::string jpeg = data_file("tall.jpg");
  const std::string block = exif_block(6);
  for (std::size_t size = 0; size < block.size() - 4; ++size) {
    EXPECT_EQ(facts_of(with_exif(jpeg, block.substr(0, size))).orientation, 1) << size;
  }
  for (const std::string& wrong :
       {exif_block(0), exif_block(9), std::string(block).replace(4, 4, "\xFF\xFF\xFF\xFF")}) {
    EXPECT_EQ(facts_of(with_exif(jpeg, wrong)).orientation, 1);
  }
}

TEST(ImageFacts, GiveTheFormatByContentAndTheSizeAsStored) {
  const Recipe recipe = lenet(4).with_decoding({.exif_orientation = true});
  EXPECT_THAT(facts_of(with_exif(data_file("tall.jpg"), exif_block(6)), recipe),
              FieldsAre("JPEG", 37, 23, 6, "", false, 8));
  EXPECT_THAT(facts_of(data_file("png/rgb8.png")), FieldsAre("PNG", 9, 13, 1, "", false, 8));
  EXPECT_THAT(facts_of(data_file("webp/animated.webp")), FieldsAre("WebP", 19, 13, 1, "", true, 8));
  EXPECT_THAT(facts_of(data_file("gif/animated.gif")), FieldsAre("GIF", 19, 13, 1, "", true, 8));
  EXPECT_THAT(facts_of(data_file("bmp/top_down.bmp")), FieldsAre("BMP", 19, 13, 1, "", false, 8));

  Processor process;
  process(data_file("tall.jpg"));
  process(noise({2, 2}, 3));
  EXPECT_THAT(process.facts(), FieldsAre("", 0, 0, 1, "", false, 8));
}

TEST(ImageFacts, HoldAJpegsWarningWhichIsNeverPrinted) {
  ::testing::internal::CaptureStderr();
  Processor process;
  for (const std::string name : {"jpeg/420", "jpeg/progressive", "jpeg/restarts"}) {
    for (const char* marker : {"\xFF\xDA", "\xFF\xD9"}) {
      std::string file = data_file(name + ".jpg");
      file.insert(file.find(marker), "a good many stray bytes");
      EXPECT_TRUE(process(file).bytes == data_file(name + ".rgb"));
      EXPECT_THAT(process.facts().warning, HasSubstr("extraneous bytes")) << name;
      process(data_file(name + ".jpg"));
      EXPECT_EQ(process.facts().warning, "");
    }
  }
  EXPECT_EQ(::testing::internal::GetCapturedStderr(), "");
}

TEST(MaxPixels, RefusesEveryFormatFromItsHeaderAndNamesTheFlag) {
  for (const std::string name :
       {"tall.jpg", "png/rgb8.png", "webp/lossy.webp", "gif/animated.gif", "bmp/rle8.bmp"}) {
    const std::string file = data_file(name);
    const Size size = Processor()(file).size;
    const int pixels = size.height * size.width;
    Preprocessor strict(none().with_decoding({.max_pixels = pixels - 1}), 3);
    Random random{0};
    EXPECT_THAT([&] { strict.plan(bytes_of(file), random); },
                throws<DataError>("--max_pixels=" + std::to_string(pixels)));
    EXPECT_NO_THROW(Processor(imagenet_eval(32).with_decoding({.max_pixels = pixels}))(file));
  }
  EXPECT_THAT([] { (void)none().with_decoding({.max_pixels = 0}); },
              throws<ConfigError>("at least 1"));
}

TEST(MaxPixels, CanBeRaised) {
  const std::string screen = low_first(20'000, 2) + low_first(30'000, 2);
  const std::string file = data_file("gif/animated.gif").replace(6, 4, screen);
  const Recipe crop{CenterCrop{.size = {2, 2}}};
  EXPECT_THAT([&] { Processor{crop}(file); }, throws<DataError>("the limit is 200000000 pixels"));
  const Decoding raised{.max_pixels = 600'000'000};
  EXPECT_EQ(Processor(crop.with_decoding(raised))(file).size, (Size{2, 2}));
  Random random{0};
  EXPECT_EQ(Preprocessor(none().with_decoding(raised), 3).plan(bytes_of(file), random),
            (Size{30'000, 20'000}));
}

TEST(PaletteIndices, AreTheNumbersInTheFile) {
  const Recipe recipe = none().with_decoding({.palette_indices = true});
  for (const std::string name :
       {"png/palette4.png", "png/palette8.interlaced.png", "gif/animated.gif", "bmp/rle4.bmp"}) {
    EXPECT_TRUE(Processor(recipe, 1)(data_file(name)).bytes ==
                data_file(name.substr(0, name.find('.')) + ".indices"))
        << name;
  }
  EXPECT_TRUE(Processor(recipe)(data_file("png/grey8.png")).bytes == data_file("png/grey8.rgb"));
  std::vector<float> two_bits = levels_of(data_file("png/grey2.rgb"));
  for (float& level : two_bits) level /= 85;
  EXPECT_EQ(levels_of(Processor(recipe)(data_file("png/grey2.png")).bytes), two_bits);
}

TEST(PaletteIndices, AreNeverMadeUpFromColoursOrBlended) {
  const Decoding indices{.palette_indices = true};
  for (const std::string name :
       {"jpeg/grey.jpg", "png/rgb8.png", "png/grey16.png", "bmp/rgb24.bmp", "webp/lossless.webp"}) {
    EXPECT_THAT([&] { Processor(none().with_decoding(indices))(data_file(name)); },
                throws<DataError>("has none"));
  }
  const Resize blending{.size = {4, 4}};
  EXPECT_THAT([&] { (void)Recipe{blending}.with_decoding(indices); },
              throws<ConfigError>("Resize would blend"));
  EXPECT_THROW((void)none().with_decoding(indices).then(blending), ConfigError);
}

TEST(NearestFilter, PicksThePixelsThatPillowPicks) {
  std::istringstream lines(data_file("nearest.txt"));
  int cases = 0;
  for (std::string line; std::getline(lines, line); ++cases) {
    std::istringstream numbers(line);
    int length = 0;
    numbers >> length;
    const std::vector<float> picks(std::istream_iterator<float>(numbers), {});
    const int count = static_cast<int>(picks.size());
    std::string ramp;
    for (int i = 0; i < length; ++i) ramp += static_cast<char>(i);
    const auto resized = [&](Size from, Size to) {
      const Recipe recipe{Resize{.size = to, .filter = Filter::nearest}};
      return levels_of(Processor(recipe, 1)(Picture{from, 1, ramp}).bytes);
    };
    EXPECT_EQ(resized({1, length}, {1, count}), picks) << length;
    EXPECT_EQ(resized({length, 1}, {count, 1}), picks) << length;
  }
  EXPECT_EQ(cases, 6);
}

}  // namespace
}  // namespace stoker::image::testing
