// The faster ways through a JPEG, against libjpeg's ordinary one.

#include <array>
#include <cstdio>
#include <cstdlib>

#include <jpeglib.h>

#include "stoker/pipeline/core/decoding_notes.h"
#include "stoker/pipeline/core/workspace.h"
#include "stoker/pipeline/image/codecs/decoder.h"
#include "stoker/pipeline/image/codecs/encoders.h"
#include "stoker/pipeline/image/codecs/huffman_scan.h"
#include "stoker/pipeline/image/codecs/jpeg_hooks.h"
#include "stoker/runtime/error.h"
#include "tests/pipeline/image/images.h"

namespace stoker::image::testing {
namespace {

struct Encoding {
  int quality = 95;
  /// Of the first channel.
  Size sampling = {1, 1};
  bool optimized = false;
  unsigned restart_interval = 0;
};

std::string encode(Picture picture, const Encoding& encoding) {
  jpeg_compress_struct jpeg{};
  jpeg_error_mgr errors{};
  jpeg.err = jpeg_std_error(&errors);
  jpeg_create_compress(&jpeg);
  unsigned char* memory = nullptr;
  std::size_t size = 0;
  jpeg_mem_dest(&jpeg, &memory, &size);
  jpeg.image_height = picture.size.height;
  jpeg.image_width = picture.size.width;
  jpeg.input_components = picture.channels;
  jpeg.in_color_space = picture.channels == 1 ? JCS_GRAYSCALE : JCS_RGB;
  jpeg_set_defaults(&jpeg);
  jpeg_set_quality(&jpeg, encoding.quality, TRUE);
  jpeg.comp_info[0].v_samp_factor = encoding.sampling.height;
  jpeg.comp_info[0].h_samp_factor = encoding.sampling.width;
  jpeg.optimize_coding = encoding.optimized ? TRUE : FALSE;
  jpeg.restart_interval = encoding.restart_interval;
  jpeg_start_compress(&jpeg, TRUE);
  const std::size_t stride = picture.bytes.size() / picture.size.height;
  for (std::size_t at = 0; at < picture.bytes.size(); at += stride) {
    auto* row = reinterpret_cast<JSAMPROW>(&picture.bytes[at]);
    jpeg_write_scanlines(&jpeg, &row, 1);
  }
  jpeg_finish_compress(&jpeg);
  jpeg_destroy_compress(&jpeg);
  const std::string file(reinterpret_cast<const char*>(memory), size);
  std::free(memory);
  return file;
}

/// From empty blocks to full ones with the longest codes, in every arrangement.
std::string random_jpeg(Random& random, int widest = 130) {
  const Size size{random.between(1, 130), random.between(1, widest)};
  const int channels = random.chance(0.2) ? 1 : 3;
  const Picture picture = random.chance(0.4)
                              ? noise(size, channels)
                              : Processor({Resize{size}}, channels)(data_file("wide.jpg"));
  constexpr std::array<Size, 6> samplings{{{1, 1}, {1, 2}, {2, 1}, {2, 2}, {1, 4}, {2, 4}}};
  return encode(picture, {.quality = random.chance(0.3) ? 100 : random.between(1, 99),
                          .sampling = samplings[random.below(samplings.size())],
                          .optimized = random.chance(0.5),
                          .restart_interval = random.chance(0.4) ? random.between(1, 40) : 0U});
}

/// The pixels of a random region at a random scale, or else the error.
std::string outcome(detail::Decoder& decoder, const std::string& file, Random random) {
  const std::vector<std::uint8_t> exact(file.begin(), file.end());
  try {
    const Size whole = decoder.open(exact);
    const int by = decoder.shrink(random.chance(0.3) ? random.between(2, 9) : 1);
    const Size size{(whole.height + by - 1) / by, (whole.width + by - 1) / by};
    const int top = random.between(0, size.height - 1);
    const int left = random.between(0, size.width - 1);
    const Size box{random.between(1, size.height - top), random.between(1, size.width - left)};
    const detail::View view = decoder.read({top, left, box}, random.chance(0.2) ? 1 : 3);
    std::string rows = "pixels ";
    for (int y = 0; y < box.height; ++y) {
      rows.append(reinterpret_cast<const char*>(view.row(y)),
                  static_cast<std::size_t>(box.width) * view.channels);
    }
    return rows;
  } catch (const DataError& error) {
    return error.what();
  }
}

class HuffmanScan : public ::testing::Test {
 protected:
  std::unique_ptr<detail::Decoder> ours = detail::make_jpeg_decoder({.dct_scaling = true});
  std::unique_ptr<detail::Decoder> libjpegs =
      detail::make_plain_jpeg_decoder({.dct_scaling = true});
};

TEST_F(HuffmanScan, GivesLibjpegsPixels) {
  for (std::uint64_t seed = 0; seed < 150; ++seed) {
    Random random{seed};
    const std::string file = random_jpeg(random);
    for (std::uint64_t i = 0; i < 10; ++i) {
      const std::string expected = outcome(*libjpegs, file, {seed, i});
      ASSERT_TRUE(expected.starts_with("pixels")) << expected;
      ASSERT_TRUE(outcome(*ours, file, {seed, i}) == expected) << seed << ", " << i;
    }
  }
}

TEST_F(HuffmanScan, GivesLibjpegsPixelsOnEveryInstructionSet) {
  for (std::uint64_t seed = 0; seed < 25; ++seed) {
    Random random{seed, 1};
    const std::string file = random_jpeg(random);
    const std::string expected = outcome(*libjpegs, file, {seed});
    on_every_instruction_set(
        [&] { EXPECT_TRUE(outcome(*ours, file, {seed}) == expected) << seed; });
  }
}

class EntryPoints : public HuffmanScan {
 protected:
  EntryPoints() { notes->set_limit(SIZE_MAX); }

  std::shared_ptr<stoker::detail::DecodingNotes> notes =
      std::make_shared<stoker::detail::DecodingNotes>();
  stoker::detail::Workspace workspace{nullptr, notes};
  std::stop_token never;
  stoker::detail::Workspace::Use use{workspace, never};
};

TEST_F(EntryPoints, GiveLibjpegsPixelsInLaterCrops) {
  for (std::uint64_t seed = 0; seed < 40; ++seed) {
    Random random{seed, 2};
    const std::string file = random_jpeg(random, 400);
    for (std::uint64_t i = 0; i < 8; ++i)
      ASSERT_TRUE(outcome(*ours, file, {seed, i}) == outcome(*libjpegs, file, {seed, i})) << seed;
  }
  EXPECT_GT(notes->found(), 100);
}

TEST_F(EntryPoints, OfAFileAreNotUsedOnceAByteOfItHasChanged) {
  const std::string file = encode(noise({64, 300}, 3), {});
  for (std::uint64_t i = 0; i < 20; ++i) outcome(*ours, file, {i});
  for (std::uint64_t seed = 0; seed < 60; ++seed) {
    std::string changed = file;
    ++changed[(file.size() / 8) + (seed * 97)];
    const std::uint64_t found = notes->found();
    for (std::uint64_t i = 0; i < 3; ++i) {
      ASSERT_TRUE(outcome(*ours, changed, {seed, i}) == outcome(*libjpegs, changed, {seed, i}));
      EXPECT_TRUE(i > 0 || notes->found() == found);
    }
  }
}

TEST_F(EntryPoints, TakeAbout2KForAPhotographAndStayWithinTheirLimit) {
  const Picture photo = noise({375, 500}, 3);
  notes->set_limit(6000);
  outcome(*ours, encode(photo, {}), {0});
  EXPECT_THAT(notes->bytes(), ::testing::AllOf(::testing::Gt(1500), ::testing::Lt(3000)));
  for (const int quality : {90, 91, 92}) outcome(*ours, encode(photo, {.quality = quality}), {0});
  EXPECT_LE(notes->bytes(), 6000);
}

// Raw pixels are resized whole.
TEST(Strips, GiveTheBytesOfTheWholePicture) {
  const Picture picture = Processor({Resize{{950, 1100}}})(data_file("wide.jpg"));
  for (const std::string& file :
       {encode(picture, {.sampling = {2, 2}}), encode(picture, {.sampling = {1, 4}}),
        detail::encode_png(picture.pixels())}) {
    const Picture decoded = Processor()(file);
    for (const Filter filter :
         {Filter::antialiased, Filter::bicubic, Filter::tf1_bilinear, Filter::nearest}) {
      const Recipe recipe{RandomCrop{{901, 1003}}, Resize{{37, 50}, filter}, RandomVerticalFlip{},
                          Normalize{}};
      for (std::uint64_t seed = 0; seed < 2; ++seed) {
        const Random random{seed, static_cast<std::uint64_t>(filter)};
        EXPECT_TRUE(Processor(recipe)(file, random) == Processor(recipe)(decoded, random));
      }
    }
  }
}

TEST(JpegHooks, PassTheSelfTestOnThisLibrary) {
  EXPECT_TRUE(detail::jpeg_hooks().replaces_huffman);
  EXPECT_TRUE(detail::jpeg_hooks().shortens_tables);
}

// A library whose private structure had moved would look like this.
TEST(JpegHooks, TheProbeRefusesAnotherFunctionOrDataInThatPlace) {
  EXPECT_FALSE(detail::probe_jpeg_hooks(/*slot=*/0).replaces_huffman);
  EXPECT_FALSE(detail::probe_jpeg_hooks(/*slot=*/2).replaces_huffman);
}

// Otherwise GivesLibjpegsPixels could pass on libjpeg's work alone.
TEST_F(HuffmanScan, LeavesNoSoundFileToLibjpeg) {
  const auto scan = std::make_unique<detail::HuffmanScan>();
  for (std::uint64_t seed = 0; seed < 150; ++seed) {
    Random random{seed};
    const std::string file = random_jpeg(random);
    jpeg_decompress_struct jpeg{};
    jpeg_error_mgr errors{};
    jpeg.err = jpeg_std_error(&errors);
    jpeg_create_decompress(&jpeg);
    jpeg_mem_src(&jpeg, reinterpret_cast<const unsigned char*>(file.data()), file.size());
    jpeg_read_header(&jpeg, TRUE);
    jpeg_start_decompress(&jpeg);
    EXPECT_TRUE(detail::HuffmanScan::suits(jpeg));
    scan->start(jpeg, {});
    EXPECT_TRUE(scan->seek(jpeg.MCUs_per_row * jpeg.MCU_rows_in_scan)) << seed;
    jpeg_destroy_decompress(&jpeg);
  }
}

TEST_F(HuffmanScan, GivesLibjpegsPixelsOrErrorForDamagedData) {
  int refused = 0;
  for (std::uint64_t seed = 0; seed < 100; ++seed) {
    Random random{seed};
    const std::string file = random_jpeg(random);
    const int tables = static_cast<int>(file.find("\xFF\xC4"));
    for (std::uint64_t i = 0; i < 30; ++i) {
      std::string damaged = file;
      const int at = random.between(tables, static_cast<int>(file.size()) - 3);
      const char stray = random.chance(0.3) ? '\xFF' : static_cast<char>(random.next());
      damaged.replace(at, random.below(3), random.below(3), stray);
      const std::string expected = outcome(*libjpegs, damaged, {seed, i});
      ASSERT_TRUE(outcome(*ours, damaged, {seed, i}) == expected) << seed << ", " << i;
      refused += expected.starts_with("pixels") ? 0 : 1;
    }
  }
  EXPECT_GT(refused, 300);
  EXPECT_LT(refused, 2700);
}

/// Red rises by a level with each column, and green with each row, so a shift shows as an error.
std::string ramps() {
  Picture picture{{251, 253}, 3, {}};
  for (int y = 0; y < 251; ++y) {
    for (int x = 0; x < 253; ++x) picture.bytes += {static_cast<char>(x), static_cast<char>(y), 99};
  }
  return encode(picture, {.quality = 100});
}

TEST(DctScaling, KeepsTheCropInPlaceAtEveryScale) {
  const std::string file = ramps();
  for (const Filter filter : {Filter::antialiased, Filter::tf1_bilinear, Filter::bicubic}) {
    for (const int side : {80, 40, 20}) {
      const Recipe recipe{RandomCrop{{181, 203}}, Resize{{side, side}, filter}, RandomFlip{},
                          Normalize{}};
      for (std::uint64_t seed = 0; seed < 8; ++seed) {
        const float error = mean_difference(
            Processor(recipe.with_decoding({.dct_scaling = true}))(file, {seed}).floats(),
            Processor(recipe)(file, {seed}).floats());
        EXPECT_GT(error, 0);
        // The mean of a block of the ramp ends in a half, and is rounded to a level.
        EXPECT_LT(error, 0.55) << side << ", " << seed;
      }
    }
  }
}

TEST(DctScaling, GivesARegionThePixelsOfTheWholeImageAtAnySampling) {
  const auto decoder = detail::make_jpeg_decoder({.dct_scaling = true});
  for (const Size sampling : {Size{2, 2}, Size{2, 4}, Size{4, 2}}) {
    const std::string text = encode(noise({32, 128}, 3), {.sampling = sampling});
    const std::vector<std::uint8_t> file(text.begin(), text.end());
    const auto last_row_of = [&](const detail::Region& region) {
      decoder->open(file);
      EXPECT_EQ(decoder->shrink(2), 2);
      const std::uint8_t* const row = decoder->read(region, 3).row(region.size.height - 1);
      return std::string(row, row + (3L * region.size.width));
    };
    const std::string whole = last_row_of({0, 0, {16, 64}});
    EXPECT_TRUE(last_row_of({8, 30, {8, 34}}) == whole.substr(3UL * 30)) << sampling.width;
  }
}

TEST(DctScaling, LeavesACropThatWouldBecomeSmallerThanTheOutput) {
  const Recipe recipe{CenterCrop{{99, 400}}, Resize{{50, 50}}};
  const std::string file = data_file("wide.jpg");
  EXPECT_TRUE(Processor(recipe.with_decoding({.dct_scaling = true}))(file) ==
              Processor(recipe)(file));
}

// By luma, since subsampled colour can end up coarser than the output.
TEST(DctScaling, ServesEveryKindOfJpeg) {
  const Recipe recipe{Resize{{11, 15}}, Normalize{}};
  for (const std::string kind : {"420", "422", "grey", "cmyk", "progressive", "restarts"}) {
    const std::string file = data_file("jpeg/" + kind + ".jpg");
    EXPECT_LT(
        mean_difference(Processor(recipe.with_decoding({.dct_scaling = true}), 1)(file).floats(),
                        Processor(recipe, 1)(file).floats()),
        5)
        << kind;
  }
}

TEST(FastIdct, ChangesPixelsSlightly) {
  const Picture fast =
      Processor(none().with_decoding({.fast_idct = true}))(data_file("jpeg/444.jpg"));
  const float error = mean_difference(levels_of(fast.bytes), levels_of(data_file("jpeg/444.rgb")));
  EXPECT_GT(error, 0);
  EXPECT_LT(error, 2);
}

}  // namespace
}  // namespace stoker::image::testing
