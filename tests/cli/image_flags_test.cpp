// The flags that change a recipe, as `stoker dump` shows them.

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include "tests/support/files.h"
#include "tests/support/program.h"

namespace stoker::testing {
namespace {

using ::testing::HasSubstr;

class ImageFlags : public ProgramTest {
 protected:
  ImageFlags() {
    std::filesystem::create_directories(dir / "photos/a");
    for (const std::string name : {"wide.jpg", "tall.jpg", "jpeg/420.jpg", "jpeg/444.jpg"}) {
      const std::filesystem::path photo = test_data("images/" + name);
      std::filesystem::copy_file(photo, dir / "photos/a" / photo.filename());
    }
  }

  int dump(const std::string& flags) {
    const bool sized = flags.find("=none") == std::string::npos;
    return stoker("dump --data=photos --output=o " + flags + (sized ? " --image_size=16" : ""));
  }

  void only_picture(const std::string& bytes) {
    std::filesystem::remove_all(dir / "photos/a");
    write_file(dir / "photos/a/only.png", bytes);
  }

  /// The whole of image.npy.
  std::string dumped(const std::string& flags) {
    EXPECT_EQ(dump(flags), 0) << err;
    return read_file(dir / "o/image.npy");
  }

  template <class T>
  static std::vector<T> values(const std::string& file) {
    const std::size_t start = file.find('\n', 10) + 1;
    std::vector<T> all((file.size() - start) / sizeof(T));
    std::memcpy(all.data(), &file[start], file.size() - start);
    return all;
  }
};

TEST_F(ImageFlags, AugmentOnlyWhenTraining) {
  const std::string trained = dumped("");
  const std::string evaluated = dumped("--nois_training");
  for (const std::string flag : {"--auto_augment=rand_augment", "--auto_augment=trivial_augment",
                                 "--color_jitter=0.4", "--random_erasing=1"}) {
    EXPECT_FALSE(dumped(flag) == trained) << flag;
    EXPECT_TRUE(dumped(flag + " --nois_training") == evaluated) << flag;
  }
  EXPECT_TRUE(dumped("--auto_augment=rand_augment --ra_num_ops=0") == trained);
  EXPECT_FALSE(dumped("--auto_augment=rand_augment --ra_magnitude=30") ==
               dumped("--auto_augment=rand_augment"));
  for (const std::string flag : {"--interpolation=bicubic", "--dct_scaling", "--fast_idct"}) {
    EXPECT_FALSE(dumped(flag + " --nois_training") == evaluated) << flag;
  }
}

TEST_F(ImageFlags, AugmentEveryRecipeAlikeOnAnyNumberOfThreads) {
  for (const std::string recipe : {"imagenet", "inception", "vgg", "cifarnet", "lenet", "none"}) {
    const std::string flags =
        "--auto_augment=rand_augment --color_jitter=0.3 --random_erasing=0.5 --batch_size=1 "
        "--preprocessing_name=" +
        recipe;
    EXPECT_TRUE(dumped(flags) == dumped(flags + " --num_preprocessing_threads=1")) << recipe;
  }
}

TEST_F(ImageFlags, ChooseTheTypeAndLayoutOfTheDumpAndItsPreview) {
  const std::vector<std::pair<std::string, std::string>> types{
      {"float32", "<f4"}, {"float16", "<f2"}, {"bfloat16", "<f4"}, {"uint8", "|u1"}};
  for (const auto& [name, code] : types) {
    const std::string header = "'" + code + "', 'fortran_order': False, 'shape': ";
    EXPECT_THAT(dumped("--preview=first.png --output_dtype=" + name),
                HasSubstr(header + "(4, 3, 16, 16, )"));
    EXPECT_THAT(dumped("--preview=last.png --channels_last --output_dtype=" + name),
                HasSubstr(header + "(4, 16, 16, 3, )"));
    EXPECT_TRUE(read_file(dir / "first.png") == read_file(dir / "last.png")) << name;
  }
}

TEST_F(ImageFlags, DumpNarrowTypesFromWhichTheFloatsCanBeHad) {
  const std::vector<float> floats = values<float>(dumped("--random_erasing=1"));
  EXPECT_THAT(values<float>(dumped("--random_erasing=1 --output_dtype=bfloat16")),
              ::testing::Pointwise(::testing::FloatNear(1.0F / 128), floats));
  EXPECT_THAT(out, HasSubstr("bfloat16 values stored as float32"));

  const auto bytes = values<std::uint8_t>(dumped("--random_erasing=1 --output_dtype=uint8 --json"));
  const nlohmann::json normalize = nlohmann::json::parse(out).at("normalize");
  ASSERT_EQ(bytes.size(), floats.size());
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    const double mean = normalize["mean"][i / 256 % 3];
    const double deviation = normalize["deviation"][i / 256 % 3];
    ASSERT_NEAR((bytes[i] - mean) / deviation, floats[i], 0.501 / deviation) << i;
  }
}

TEST_F(ImageFlags, TurnAPhotoOnlyWhenAskedAlsoThroughTheCache) {
  using std::string_literals::operator""s;
  const std::string sideways =
      "\xFF\xE1\0\036Exif\0\0MM\0*\0\0\0\010\0\1\1\022\0\3\0\0\0\1\0\6\0\0"s;
  std::filesystem::remove_all(dir / "photos/a");
  std::filesystem::create_directories(dir / "photos/a");
  write_file(dir / "photos/a/tall.jpg",
             read_file(test_data("images/tall.jpg")).insert(2, sideways));
  for (const std::string cache : {"", "--cache=kept", "--cache=kept"}) {
    const std::string flags = "--preprocessing_name=none " + cache;
    EXPECT_THAT(dumped(flags), HasSubstr("(1, 37, 23, 3, )"));
    EXPECT_THAT(dumped(flags + " --exif_orientation"), HasSubstr("(1, 23, 37, 3, )"));
  }
}

TEST_F(ImageFlags, ResizeAPictureBeforeTheSmallRecipesCropIt) {
  // 32 high and 64 wide, and white in its left quarter alone.
  std::string picture = "P5 64 32 255\n";
  for (int y = 0; y < 32; ++y) picture += std::string(16, '\xFF') + std::string(48, '\0');
  only_picture(picture);
  const auto corner = [&](const std::string& flags, int row) {
    return values<float>(dumped("--nois_training " + flags))[row * 16UL];
  };
  EXPECT_NEAR(corner("--preprocessing_name=lenet", 0), 127.0 / 128, 1e-5);
  EXPECT_GT(corner("--preprocessing_name=cifarnet", 0), 1);
  EXPECT_EQ(corner("--preprocessing_name=lenet --resize=none", 8), -1);
  EXPECT_EQ(corner("--preprocessing_name=lenet --resize=shrink", 3), -1);
  EXPECT_NEAR(corner("--preprocessing_name=lenet --resize=shrink", 4), 127.0 / 128, 1e-5);
}

TEST_F(ImageFlags, FlipOnlyAsAskedAndKeepTheCrops) {
  const auto mirrored_of = [&](const std::string& flags) {
    const auto plain = values<float>(dumped(flags + " --num_epochs=8 --noflip"));
    const auto flipped = values<float>(dumped(flags + " --num_epochs=8 --flip"));
    int mirrored = 0;
    for (std::size_t image = 0; image < plain.size(); image += 3UL * 16 * 16) {
      const auto row = std::span(plain).subspan(image + (8UL * 16), 16);
      const auto other = std::span(flipped).subspan(image + (8UL * 16), 16);
      if (std::ranges::equal(row, other)) continue;
      ++mirrored;
      for (std::size_t x = 0; x < 16; ++x) EXPECT_NEAR(row[x], other[15 - x], 1e-4);
    }
    return mirrored;
  };
  EXPECT_NEAR(mirrored_of("--preprocessing_name=imagenet"), 16, 10);
  EXPECT_NEAR(mirrored_of("--preprocessing_name=lenet"), 16, 10);
  EXPECT_TRUE(dumped("--flip") == dumped(""));
}

TEST_F(ImageFlags, NormaliseInTorchvisionsUnits) {
  only_picture("P6 1 1 255\n\x33\x66\xFF");
  for (const std::string recipe : {"imagenet", "vgg", "cifarnet"}) {
    const auto all = values<float>(dumped(
        "--nois_training --mean='[0.1, 0.2, 0.5]' --std=0.25 --preprocessing_name=" + recipe));
    EXPECT_THAT((std::vector{all[0], all[256], all[512]}),
                ::testing::Pointwise(::testing::FloatNear(1e-4), {0.4F, 0.8F, 2.0F}))
        << recipe;
  }
}

TEST_F(ImageFlags, CropTheShareOfTheShorterSideThatIsAsked) {
  // Each pixel holds its own column.
  std::string picture = "P5 32 32 255\n";
  for (int i = 0; i < 32 * 32; ++i) picture += static_cast<char>(i % 32);
  only_picture(picture);
  for (const std::string recipe : {"imagenet", "inception", "vgg"}) {
    const auto row = values<std::uint8_t>(dumped(
        "--nois_training --crop_pct=0.5 --output_dtype=uint8 --preprocessing_name=" + recipe));
    EXPECT_EQ(std::pair(+row[0], +row[15]), std::pair(8, 23)) << recipe;
  }
}

TEST_F(ImageFlags, ReadAHiddenPictureAlsoThroughTheCache) {
  for (const auto& [name, flag, other] :
       {std::tuple("drawing", "--background=white", "--background=808080"),
        {"scan", "--bits_in_use=10", "--bits_in_use=16"}}) {
    const std::string stem = "images/hidden/" + std::string(name);
    only_picture(read_file(test_data(stem + ".png")));
    const std::string flags = "--preprocessing_name=none --cache=kept ";
    EXPECT_TRUE(dumped(flags + flag).ends_with(read_file(test_data(stem + ".rgb"))));
    EXPECT_FALSE(dumped(flags + other) == dumped(flags + flag));
    EXPECT_EQ(dump(flags), 1);
    EXPECT_THAT(err, HasSubstr(flag));
  }
}

TEST_F(ImageFlags, GoByContentAndNameTheFileThatIsRefused) {
  const std::filesystem::path file = dir / "photos/a/odd.jpg";
  for (const std::string name :
       {"png/rgba8.png", "png/grey16.png", "gif/animated.gif", "bmp/rle4.bmp", "webp/lossy.webp",
        "tiff/lzw.tif", "netpbm/rgb.ppm"}) {
    write_file(file, read_file(test_data("images/" + name)));
    EXPECT_THAT(dumped(""), HasSubstr("(5, 3, 16, 16, )")) << name;
  }
  const auto expect_refusal = [&](const std::string& flags, const char* name, const char* reason) {
    EXPECT_EQ(dump(flags), 1);
    EXPECT_THAT(err, ::testing::AllOf(HasSubstr(name), HasSubstr(reason)));
  };
  expect_refusal("--max_pixels=100000", "wide.jpg", "pass --max_pixels=113300");
  write_file(file, std::string("II*\0\10\0\0\0", 8));
  expect_refusal("", "odd.jpg", "the TIFF cannot be decoded");
  write_file(file, read_file(test_data("images/wide.jpg")).substr(0, 5000));
  expect_refusal("", "odd.jpg", "the JPEG is cut short");
  EXPECT_THAT(dumped("--on_error=skip"), HasSubstr("(4, 3, 16, 16, )"));
}

TEST_F(ImageFlags, AreRefusedWithTheirReason) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"--auto_augment=randaugment", "Did you mean 'rand_augment'"},
      {"--output_dtype=flaot16", "Did you mean 'float16'"},
      {"--ra_magnitude=31", "ra_magnitude must be from 0 to 30"},
      {"--max_pixels=0", "max_pixels must be at least 1"},
      {"--random_erasing=25 --nois_training", "random_erasing must be from 0 to 1"},
      {"--interpolation=bicubic --preprocessing_name=lenet --resize=none", "does not resize"},
      {"--ra_magnitude=5", "ra_magnitude has no use without auto_augment=rand_augment"},
      {"--preprocessing_name=none --image_size=8", "image_size has no use with the recipe none"},
      {"--mean=123.7,116.3,103.5", "divide a number for 0 to 255 by 255"},
      {"--std=0", "std must be above 0"},
      {"--mean=0.5,0.5", "mean has 2 numbers"},
      {"--mean=0.5 --preprocessing_name=cifarnet", "give both"},
      {"--crop_pct=0.9 --preprocessing_name=lenet", "crop_pct has no use"},
      {"--resize=shrink", "resizes by itself"},
      {"--background=pink", "background must be white, black or"},
      {"--bits_in_use=4", "bits_in_use must be from 8 to 16"},
      {"--features=bytes", "image_size is for images"},
      {"--output_dtype=uint8 --preprocessing_name=cifarnet", "cannot give uint8"}};
  for (const auto& [flags, reason] : cases) {
    EXPECT_EQ(dump(flags), 2) << flags;
    EXPECT_THAT(err, HasSubstr(reason));
  }
}

}  // namespace
}  // namespace stoker::testing
