#include "stoker/pipeline/image/codecs/codecs.h"

#include <filesystem>
#include <optional>

#include <nlohmann/json.hpp>
#include <zlib.h>

#include "stoker/runtime/error.h"
#include "tests/pipeline/image/images.h"
#include "tests/support/sha256.h"

namespace stoker::image::testing {
namespace {

using std::string_literals::operator""s;
using stoker::testing::corpus;
using stoker::testing::read_file;

/// The names of the test's images of every kind.
std::vector<std::string> samples() {
  std::vector<std::string> names;
  for (const std::string folder : {"jpeg/", "png/", "webp/", "gif/", "bmp/", "tiff/", "netpbm/"}) {
    const auto path = stoker::testing::test_data("images/" + folder);
    for (const auto& file : std::filesystem::directory_iterator(path)) {
      if (file.path().extension() != ".rgb" && file.path().extension() != ".indices")
        names.push_back(folder + file.path().filename().string());
    }
  }
  std::ranges::sort(names);
  return names;
}

std::optional<Picture> attempt(Processor& process, std::string_view file) {
  try {
    return process(file);
  } catch (const DataError&) {
    return std::nullopt;
  }
}

void put_big_endian(std::string& file, std::size_t offset, std::uint64_t value, unsigned bytes) {
  for (unsigned i = 0; i < bytes; ++i) {
    file[offset + i] = static_cast<char>(value >> (8U * (bytes - 1 - i)));
  }
}

/// Makes the CRCs of a PNG right again, so that a change gets as far as libpng.
void mend_crcs(std::string& png) {
  const auto* const bytes = reinterpret_cast<const std::uint8_t*>(png.data());
  for (std::size_t offset = 8; offset + 12 <= png.size();) {
    const std::size_t length = (bytes[offset + 2] * 256U) + bytes[offset + 3];
    if (offset + 12 + length > png.size()) return;
    put_big_endian(png, offset + 8 + length, crc32_z(0, bytes + offset + 4, length + 4), 4);
    offset += 12 + length;
  }
}

void expect_regions_equal_whole(const std::string& file, int regions) {
  detail::Codecs codecs;
  const std::span bytes(reinterpret_cast<const std::uint8_t*>(file.data()), file.size());
  const auto rows_of = [](const detail::View& view) {
    std::string rows;
    for (int y = 0; y < view.size.height; ++y) {
      rows.append(reinterpret_cast<const char*>(view.row(y)),
                  static_cast<std::size_t>(view.size.width) * view.channels);
    }
    return rows;
  };
  Random random{1};
  for (const int channels : {3, 1}) {
    detail::Decoder& decoder = codecs.decoder_for(bytes);
    const Size size = decoder.open(bytes);
    detail::View whole = decoder.read({.size = size}, channels);
    const std::string kept = rows_of(whole);
    whole = detail::View::dense(reinterpret_cast<const std::uint8_t*>(kept.data()), size,
                                whole.channels);
    for (int i = 0; i < regions; ++i) {
      const int top = random.between(0, size.height - 1);
      const int left = random.between(0, size.width - 1);
      const Size box{random.between(1, size.height - top), random.between(1, size.width - left)};
      decoder.open(bytes);
      ASSERT_TRUE(rows_of(decoder.read({top, left, box}, channels)) ==
                  rows_of(whole.crop({top, left, box})))
          << box.height << " x " << box.width << " at " << top << ", " << left;
    }
  }
}

TEST(Codecs, DecodeEveryKindOfEveryFormatToRgb) {
  ASSERT_EQ(samples().size(), 94);
  Processor decode;
  for (const std::string& name : samples()) {
    EXPECT_TRUE(decode(data_file(name)).bytes == data_file(name.substr(0, name.find('.')) + ".rgb"))
        << name;
  }
}

TEST(Codecs, GiveARegionThePixelsOfTheWholeImage) {
  for (const std::string& name : samples()) {
    SCOPED_TRACE(name);
    expect_regions_equal_whole(data_file(name), name.ends_with(".jpg") ? 600 : 20);
  }
}

TEST(Codecs, DecodeToOneChannelByLuma) {
  for (const std::string name :
       {"png/rgba16.png", "png/grey4.png", "jpeg/grey.jpg", "jpeg/cmyk.jpg"}) {
    const Picture rgb = Processor()(data_file(name));
    const Picture grey = Processor(none(), 1)(data_file(name));
    ASSERT_EQ(grey.size, rgb.size);
    for (int x = 0; x < rgb.size.width; ++x) {
      const double luma =
          (0.299 * rgb.at(5, x, 0)) + (0.587 * rgb.at(5, x, 1)) + (0.114 * rgb.at(5, x, 2));
      EXPECT_NEAR(grey.at(5, x, 0), luma, 0.51) << name;
    }
  }
}

TEST(Codecs, RefuseAFileCutAnywhereWhateverTheCrop) {
  Processor one_pixel(Recipe{CenterCrop{.size = {1, 1}}});
  for (const std::string name :
       {"jpeg/420.jpg", "jpeg/progressive.jpg", "png/palette4.png", "webp/lossy.webp",
        "webp/animated.webp", "gif/animated.gif", "bmp/rle4.bmp", "bmp/masks565.bmp"}) {
    const std::string file = data_file(name);
    // No pixel depends on a BMP's last padding, nor on the marks after its last run.
    const bool is_bmp = name.ends_with(".bmp");
    for (std::size_t size = is_bmp ? 18 : 12; size < file.size() - (is_bmp ? 4 : 0); ++size) {
      ASSERT_THAT([&] { one_pixel(file.substr(0, size)); }, throws<DataError>("cut short"))
          << name << " at " << size;
    }
  }
}

TEST(Codecs, RefuseATiffOrNetpbmImageThatLacksPixelsWhateverTheCrop) {
  Processor one_pixel(Recipe{CenterCrop{.size = {1, 1}}});
  for (const std::string name :
       {"tiff/raw.tif", "tiff/lzw.tif", "tiff/palette.tif", "netpbm/rgb.ppm", "netpbm/bitmap.pbm",
        "netpbm/plain_bitmap.pbm"}) {
    const std::string file = data_file(name);
    // No pixel depends on a TIFF's link to its next page, nor on a table that follows that.
    const std::size_t needed = file.size() - (name == "tiff/lzw.tif" ? 10 : 0);
    for (std::size_t size = 0; size < needed; ++size)
      ASSERT_FALSE(attempt(one_pixel, file.substr(0, size))) << name << " at " << size;
  }
}

TEST(Codecs, SurviveDamageSilentlyAndForgetIt) {
  ::testing::internal::CaptureStderr();
  Processor used(imagenet_eval(8));
  Random random{2};
  int refused = 0;
  for (const std::string& name : samples()) {
    const std::string file = data_file(name);
    for (int i = 0; i < (name.ends_with(".jpg") ? 250 : 25); ++i) {
      std::string damaged = file;
      for (int changes = random.between(1, 3); changes > 0; --changes) {
        damaged[random.below(file.size())] = static_cast<char>(random.next());
      }
      if (name.ends_with(".png")) mend_crcs(damaged);
      Processor fresh(imagenet_eval(8));
      const std::optional<Picture> result = attempt(used, damaged);
      EXPECT_TRUE(result == attempt(fresh, damaged)) << name << ", damage " << i;
      refused += result ? 0 : 1;
    }
  }
  EXPECT_EQ(::testing::internal::GetCapturedStderr(), "");
  EXPECT_GT(refused, 500);
}

TEST(Codecs, RefuseAbsurdSizesFromTheHeader) {
  std::string jpeg = data_file("jpeg/444.jpg");
  put_big_endian(jpeg, jpeg.find("\xFF\xC0") + 5, 0xEA60'EA60, 4);
  EXPECT_THAT([&] { Processor()(jpeg); }, throws<DataError>("60000 wide is too large"));

  std::string png = data_file("png/rgb8.png");
  put_big_endian(png, 16, ~std::uint64_t{0}, 8);
  mend_crcs(png);
  EXPECT_THAT([&] { Processor()(png); }, throws<DataError>("too large"));
}

TEST(Codecs, RefuseASizeThatTheDataCannotFillBeforeAnyDecoding) {
  // 14,000 on a side is just below the limit.
  std::string jpeg = data_file("jpeg/progressive.jpg");
  put_big_endian(jpeg, jpeg.find("\xFF\xC2") + 5, 0x36B0'36B0, 4);
  std::string png = data_file("png/rgb8.png");
  put_big_endian(png, 16, 0x36B0'0000'36B0, 8);
  mend_crcs(png);
  std::string gif = data_file("gif/no_palette.gif");
  put_big_endian(gif, 18, 0xB036'B036, 4);
  std::string bmp = data_file("bmp/rgb24.bmp");
  put_big_endian(bmp, 18, 0xB036'0000'B036'0000, 8);
  std::string runs = data_file("bmp/rle8.bmp");
  put_big_endian(runs, 18, 0xB036'0000'B036'0000, 8);

  Preprocessor preprocessor(none(), 3);
  Random random{0};
  for (const std::string& file : {jpeg, png, gif, bmp, runs}) {
    EXPECT_THAT([&] { preprocessor.plan(bytes_of(file), random); }, throws<DataError>(" 14000"));
  }
}

TEST(Codecs, NeverFillInForMissingData) {
  std::string gif = data_file("gif/no_palette.gif");
  ++gif[20];  // The frame's height.
  EXPECT_THAT([&] { Processor(lenet(1))(gif); }, throws<DataError>("GIF cannot be decoded"));

  for (const std::string name : {"webp/lossy.webp", "webp/lossless.webp"}) {
    std::string webp = data_file(name).substr(0, 200);
    put_big_endian(webp, 4, (200 - 8) * 256UL, 2);
    put_big_endian(webp, 16, (200 - 20) * 256UL, 2);
    EXPECT_THAT([&] { Processor(lenet(1))(webp); }, throws<DataError>("damaged")) << name;
  }
}

TEST(Codecs, NameTheFormatsThatTheyDoNotDecode) {
  const std::vector<std::pair<std::string, std::string>> files = {
      {"format HEIC", "\0\0\0\x18"s + "ftypheic"},
      {"format AVIF", "\0\0\0\x1C"s + "ftypavif"},
      {"format JPEG 2000", "\0\0\0\x0CjP  \r\n\x87\n"s},
      {"format JPEG XL", "\xFF\x0A\xFA"},
      {"format PAM", "P7\nWIDTH 1\n"},
      {"a web page", "<!DOCTYPE html>"},
      {"Git LFS", "version https://git-lfs.github.com/spec/v1"}};
  for (const auto& file : files) {
    EXPECT_THAT([&] { Processor()(file.second); }, throws<DataError>(file.first));
  }
}

TEST(Codecs, TellImagesFromOtherBytes) {
  EXPECT_TRUE(is_image(bytes_of(data_file("tall.jpg").substr(0, 32))));
  EXPECT_TRUE(is_image(bytes_of(data_file("png/grey1.png").substr(0, 32))));
  EXPECT_TRUE(is_image(bytes_of("MM\0*\0\0\0\x08"s)));
  for (const char* other :
       {"", "P6 is a label", "\xFF\xD8", "BMW, Audi and other labels", "RIFF....WAVEfmt "}) {
    EXPECT_FALSE(is_image(bytes_of(other))) << other;
  }
  EXPECT_THAT([] { Processor()("hello"); }, throws<DataError>("68 65 6c 6c 6f"));
  EXPECT_THAT([] { Processor()(""); }, throws<DataError>("empty"));
}

TEST(Jpeg, ToleratesStrayAndTrailingBytes) {
  std::string file = data_file("jpeg/420.jpg") + "a video, say";
  file.insert(file.find("\xFF\xDA"), "stray");
  file.insert(file.find("\xFF\xD9"), "more stray bytes");
  EXPECT_TRUE(Processor()(file).bytes == data_file("jpeg/420.rgb"));
}

TEST(Jpeg, DoesNotTakeAThumbnailsEndForItsOwn) {
  std::string file = data_file("jpeg/420.jpg");
  file.insert(2, "\xFF\xE1\0\6\xFF\xD8\xFF\xD9"s);
  file.resize(file.size() - 10);
  EXPECT_THAT([&] { Processor(lenet(1))(file); }, throws<DataError>("cut short"));
}

TEST(Jpeg, NeverFillsMissingDataWithGrey) {
  std::string file = data_file("jpeg/420.jpg");
  file.erase(file.size() - 502, 500);
  EXPECT_THAT([&] { Processor()(file); }, throws<DataError>("premature end"));
}

TEST(Jpeg, DoesNotBorrowTheTablesOfTheImageBefore) {
  std::string file = data_file("jpeg/grey.jpg");
  Processor decode;
  decode(file);
  file.replace(file.find("\xFF\xDB"), 2, "\xFF\xFE");  // The quantisation table becomes a comment.
  EXPECT_THAT([&] { decode(file); }, throws<DataError>("Quantization table"));
}

TEST(Jpeg, RefusesEndlessScans) {
  std::string file = data_file("jpeg/progressive.jpg");
  // The third scan takes one channel's coefficients all but their last bit. Without that
  // exception, it may be repeated.
  const std::size_t header = file.find("\xFF\xDA\0\x08\1\3"s);
  file[header + 9] = 0;
  const std::size_t next = file.find("\xFF\xC4", header);
  std::string endless = file.substr(0, next);
  for (int i = 0; i < 1000; ++i) endless += file.substr(header, next - header);
  EXPECT_THAT([&] { Processor()(endless + "\xFF\xD9"); }, throws<DataError>("number of scans"));
}

TEST(Png, FindsDamageBeyondTheCrop) {
  std::string file = data_file("png/rgb8.png");
  ++file[file.size() - 25];
  EXPECT_THAT([&] { Processor(lenet(1))(file); }, throws<DataError>("fails its CRC"));
}

TEST(Bmp, RefusesWhatItCannotDecodeWithTheReason) {
  const auto changed = [](const std::string& name, std::size_t offset, char byte) {
    return [=] { Processor()(data_file(name).replace(offset, 1, 1, byte)); };
  };
  EXPECT_THAT(changed("bmp/rgb24.bmp", 28, 64), throws<DataError>("64 bits a pixel"));
  EXPECT_THAT(changed("bmp/rgb24.bmp", 30, 4), throws<DataError>("compression 4"));
  EXPECT_THAT(changed("bmp/masks565.bmp", 54, 1), throws<DataError>("0xf801 has a gap"));
}

TEST(Bmp, FindsItsPixelsThoughTheirOffsetIsLeftOut) {
  EXPECT_TRUE(Processor()(data_file("bmp/palette4.bmp").replace(10, 1, 1, '\0')).bytes ==
              data_file("bmp/palette4.rgb"));
}

TEST(RawPixels, BecomeTheChannelsAskedFor) {
  EXPECT_EQ(Processor()(Picture{{1, 2}, 1, "ab"}).bytes, "aaabbb");
  EXPECT_EQ(Processor()(Picture{{1, 2}, 4, "abcdefgh"}).bytes, "abcefg");
  EXPECT_EQ(Processor(none(), 1)(Picture{{1, 2}, 3, "aaa\xFF\0\0"s}).bytes, "a\x4C");
}

TEST(RawPixels, MustFitTheirShape) {
  Processor decode;
  EXPECT_THAT(([&] { decode(Picture{{2, 2}, 1, "abc"}); }), throws<DataError>("has 3 bytes"));
  EXPECT_THAT(([&] { decode(Picture{{1, 1}, 2, "ab"}); }), throws<DataError>("2 channels"));
  EXPECT_THAT(([&] { decode(Picture{{-1, -1}, 1, "a"}); }), throws<DataError>("no pixels"));
}

constexpr std::size_t hashed_up_to = 1'000'000;

void expect_means(const Picture& picture, const nlohmann::json& means) {
  std::array<double, 3> sums{};
  const auto* const values = reinterpret_cast<const std::uint8_t*>(picture.bytes.data());
  const std::size_t pixels = picture.bytes.size() / 3;
  for (std::size_t c = 0; c < 3; ++c) {
    double& sum = sums[c];
    for (std::size_t i = 0; i < pixels; ++i) sum += values[(3 * i) + c];
    EXPECT_NEAR(sum / static_cast<double>(pixels), means[c].get<double>(), 1e-4);
  }
}

void expect_as_pillow_reads(const Picture& picture, const nlohmann::json& expected,
                            const char* view) {
  const nlohmann::json& stored = expected[view];
  ASSERT_EQ(picture.size, (Size{stored["height"], stored["width"]}));
  expect_means(picture, expected.value("corrected_mean_rgb", stored["mean_rgb"]));
  // Hashing the large photographs is slow, and smaller ones have the same orientations.
  if (picture.bytes.size() > hashed_up_to) return;
  if (stored.contains("rgb_sha256") && !expected.contains("pillow_convert_wrong")) {
    EXPECT_EQ(stoker::testing::sha256(picture.bytes), stored["rgb_sha256"].get<std::string>());
  }
}

void expect_as_pillow_reads(const std::string& file, const nlohmann::json& expected) {
  Processor process;
  const Picture picture = process(file);
  expect_as_pillow_reads(picture, expected, "stored");
  EXPECT_EQ(process.facts().warning, "");
  const nlohmann::json& tag = expected["exif_orientation"];
  const int orientation = tag.is_null() ? 1 : std::max(tag.get<int>(), 1);
  ASSERT_EQ(process.facts().orientation, orientation);
  if (orientation == 1) {
    EXPECT_EQ(expected["exif_transposed"], expected["stored"]);
  } else {
    Processor turn(none().with_decoding({.exif_orientation = true}));
    expect_as_pillow_reads(turn(file), expected, "exif_transposed");
  }
  if (picture.bytes.size() <= hashed_up_to) {
    expect_regions_equal_whole(file, process.facts().format == "JPEG" ? 100 : 3);
  }
}

TEST(Corpus, ImagesDecodeAsPillowDecodesThem) {
  if (!std::filesystem::exists(corpus())) GTEST_SKIP() << "no corpus at " << corpus();
  const auto images = nlohmann::json::parse(read_file(corpus() / "expected.json"))["images"];
  ASSERT_GT(images.size(), 200);
  for (const auto& item : images.items()) {
    SCOPED_TRACE(item.key());
    const std::string file = read_file(corpus() / item.key());
    EXPECT_TRUE(is_image(bytes_of(file)));
    if (item.key() == "images/pngsuite/tm3n3p02.png") {
      // Pillow makes one colour of it, since only its alpha varies.
      EXPECT_THAT([&] { Processor()(file); }, throws<DataError>("--background=white"));
    } else if (item.key() == "images/pillow/i_trns.png") {
      // Only the low byte of its 16 bits is in use.
      EXPECT_THAT([&] { Processor()(file); }, throws<DataError>("--bits_in_use=8"));
      Processor low_byte(none().with_decoding({.bits_in_use = 8}));
      expect_means(low_byte(file), item.value()["stored"]["mean_rgb"]);
    } else if (item.value().contains("stored")) {
      expect_as_pillow_reads(file, item.value());
    } else {
      EXPECT_TRUE(item.value()["tensorflow"].contains("error"));
      EXPECT_THAT([&] { Processor()(file); }, throws<DataError>("the JPEG cannot be decoded: "));
    }
  }
}

}  // namespace
}  // namespace stoker::image::testing
