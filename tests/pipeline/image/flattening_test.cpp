// Pictures with an alpha channel or 16 bits, on their way to 8 bits of RGB.

#include <string>

#include "stoker/runtime/error.h"
#include "tests/pipeline/image/images.h"

namespace stoker::image::testing {
namespace {

constexpr std::array drawings{"png",  "grey.png",   "palette.png", "tiff",
                              "webp", "lossy.webp", "gif",         "bmp"};
constexpr std::array scans{"png", "tiff", "pgm"};
constexpr std::array<std::uint8_t, 3> white{255, 255, 255};

std::string hidden(const std::string& name, const std::string& ending) {
  return data_file("hidden/" + name + "." + ending);
}

TEST(Flattening, RefusesADrawingInTheAlphaChannelWhateverTheCrop) {
  for (const Recipe& recipe : {none(), Recipe{CenterCrop{.size = {1, 1}}}}) {
    for (const std::string kind : drawings) {
      EXPECT_THAT([&] { Processor(recipe, 1)(hidden("drawing", kind)); },
                  throws<DataError>("--background=white"))
          << kind;
    }
  }
}

TEST(Flattening, ShowsADrawingOnItsBackground) {
  Processor on_white(none().with_decoding({.background = white}));
  for (const std::string kind : drawings)
    EXPECT_TRUE(on_white(hidden("drawing", kind)).bytes == hidden("drawing", "rgb")) << kind;
}

TEST(Flattening, BlendsAsPillowDoes) {
  Processor on_orange(none().with_decoding({.background = {{255, 128, 0}}}));
  EXPECT_TRUE(on_orange(data_file("png/rgba8.png")).bytes == hidden("on_orange", "rgb"));
  EXPECT_TRUE(on_orange(data_file("png/rgb8.png")).bytes == data_file("png/rgb8.rgb"));
}

TEST(Flattening, RefusesABackgroundThatHidesRawStrokes) {
  const Picture strokes{{1, 2}, 4, std::string("\xFF\xFF\xFF\xFF\xFF\xFF\xFF\0", 8)};
  EXPECT_THAT([&] { Processor(none().with_decoding({.background = white}))(strokes); },
              throws<DataError>("--background=black"));
  EXPECT_EQ(Processor(none().with_decoding({.background = {{0, 0, 0}}}), 1)(strokes).bytes,
            std::string("\xFF\0", 2));
}

TEST(Flattening, TakesAPictureThatIsBlankInItself) {
  const Picture opaque{{1, 2}, 4, "\x09\x09\x09\xFF\x09\x09\x09\xFF"};
  EXPECT_EQ(Processor(none(), 1)(opaque).bytes, "\x09\x09");
  EXPECT_EQ(Processor(none(), 1)("P5 2 1 65535\n\x01\x02\x01\x02").bytes, "\x01\x01");
}

TEST(Flattening, RefusesSixteenBitsOfWhichFewAreInUseWhateverTheCrop) {
  for (const Recipe& recipe : {none(), Recipe{CenterCrop{.size = {1, 1}}}}) {
    for (const std::string kind : scans) {
      EXPECT_THAT([&] { Processor(recipe, 1)(hidden("scan", kind)); },
                  throws<DataError>("--bits_in_use=10"))
          << kind;
    }
  }
  EXPECT_THAT([] { Processor()(hidden("narrow", "png")); }, throws<DataError>("differ by 127"));
}

TEST(Flattening, ScalesTheBitsThatAreInUse) {
  Processor ten(none().with_decoding({.bits_in_use = 10}));
  for (const std::string kind : scans)
    EXPECT_TRUE(ten(hidden("scan", kind)).bytes == hidden("scan", "rgb")) << kind;
  EXPECT_TRUE(ten(data_file("png/rgb8.png")).bytes == data_file("png/rgb8.rgb"));
  EXPECT_THAT([&] { ten(data_file("png/rgb16.png")); }, throws<DataError>("--bits_in_use=16"));
  Processor all(none().with_decoding({.bits_in_use = 16}));
  EXPECT_TRUE(all(data_file("png/rgba16.interlaced.png")).bytes == data_file("png/rgba16.rgb"));
  EXPECT_THAT(levels_of(all(hidden("scan", "png")).bytes), ::testing::Each(::testing::Le(3)));
}

TEST(Flattening, NamesTheKindsOfTiffThatAreNoPictures) {
  EXPECT_THAT([] { Processor()(hidden("floats", "tiff")); },
              throws<DataError>("floats of 32 bits"));
  EXPECT_THAT([] { Processor()(hidden("bands", "tiff")); }, throws<DataError>("13 bands"));
}

}  // namespace
}  // namespace stoker::image::testing
