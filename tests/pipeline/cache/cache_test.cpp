#include "stoker/pipeline/dataset/cache.h"

#include <filesystem>
#include <set>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "stoker/pipeline/dataset.h"
#include "stoker/pipeline/formats/read_plan.h"
#include "stoker/pipeline/image/cache/downscaler.h"
#include "stoker/pipeline/image/labelled.h"
#include "stoker/pipeline/input.h"
#include "stoker/runtime/sources.h"
#include "tests/support/program.h"
#include "tests/support/records.h"
#include "tests/support/streams.h"

namespace stoker::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

// Large enough to be left unfetched. It is cached as 64 x 64 x 3.
std::string large_example(std::int64_t label) {
  return raw_example(label, 190);
}
constexpr std::size_t cached_bytes = 64UL * 64 * 3;

struct Result {
  void add(const std::vector<Batch>& batches) {
    for (const Batch& batch : batches) {
      for (std::size_t row = 0; row < batch.size(); ++row) {
        images.push_back(
            std::hash<std::string_view>()(batch["image"].slice(row, row + 1).buffer().text()));
        labels.push_back(batch["label"].as<std::int64_t>()[row]);
      }
    }
  }
  bool same_rows(const Result& other) const {
    return !images.empty() && images == other.images && labels == other.labels;
  }

  std::vector<std::size_t> images;
  std::vector<std::int64_t> labels;
  CacheStatistics cache;
  Statistics pipeline;
};

// On one thread the counts are exact: no record is decoded for two epochs at once.
Result run(const InputOptions& options, std::size_t threads = 1) {
  Input input = make_input(options);
  input.run.threads = threads;
  Stream<Batch> stream = std::move(input.batches).start(input.run);
  Result result;
  result.add(drain(stream));
  result.pipeline = stream.statistics();
  if (input.cache) result.cache = input.cache->statistics();
  return result;
}

class Caching : public ProgramTest {
 protected:
  Caching() { options.data = {write_shards(dir, {13, 7}, "none", large_example)}; }

  InputOptions in(const std::string& place) const {
    InputOptions changed = options;
    changed.cache = place;
    return changed;
  }
  std::string only_file(const std::string& name) const {
    return fs::directory_iterator(folder)->path() / name;
  }

  TempDir elsewhere;
  std::string folder = elsewhere / "cache";
  InputOptions options{.preprocessing_name = "imagenet",
                       .image_size = 56,
                       .batch_size = 4,
                       .num_epochs = 3,
                       .num_preprocessing_threads = 1,
                       .common_queue_min = 5};
};

TEST_F(Caching, GivesTheBatchesOfDataThatWasShrunkBeforehand) {
  const TempDir photos;
  const TempDir shrunk;
  options.image_size = 14;
  const auto shrunk_example = [](std::int64_t label) {
    const std::string file =
        read_file(test_data(label % 2 == 0 ? "images/wide.jpg" : "images/tall.jpg"));
    image::Preprocessor shrink({image::ResizeShortSide{.side = 16}}, 3);
    Random random{0};
    const image::Size size = shrink.plan(std::as_bytes(std::span(file)), random);
    std::string pixels(3UL * size.height * size.width, '\0');
    shrink.write(std::as_writable_bytes(std::span(pixels)));
    return ExampleBuilder()
        .add_bytes("image/encoded", pixels)
        .add_bytes("image/format", "raw")
        .add_int64("image/height", size.height)
        .add_int64("image/width", size.width)
        .add_int64("image/class/label", label)
        .serialize();
  };
  options.data = {write_shards(shrunk, {6, 4}, "none", shrunk_example)};
  const Result expected = run(options);
  EXPECT_GT(std::set(expected.images.begin(), expected.images.end()).size(), 25);

  for (const char* compression : {"none", "gzip"}) {
    options.data = {write_shards(photos, {6, 4}, compression, jpeg_example)};
    EXPECT_FALSE(run(options).same_rows(expected));
    for (const auto& [place, misses] :
         {std::pair<std::string, int>("memory", 10), {folder, 10}, {folder, 0}}) {
      const Result cached = run(in(place));
      EXPECT_TRUE(cached.same_rows(expected)) << place;
      EXPECT_EQ(cached.cache.misses, misses);
      EXPECT_EQ(cached.cache.stored, misses);
      EXPECT_EQ(cached.cache.hits, 30 - misses);
      EXPECT_EQ(cached.cache.problem, "");
    }
  }
}

TEST_F(Caching, ThatOutlivesItsPipelineServesTheNextWithTheSameDataAndCap) {
  const Cache cache({.outlives_pipeline = true});
  const auto misses_after = [&](const std::shared_ptr<const Catalog>& data, int size) {
    collect(Dataset(data).cache(cache).map(image::imagenet_eval(size)).batch(4));
    return cache.statistics().misses;
  };
  const auto data = find_data(options);
  EXPECT_EQ(misses_after(data, 56), 20);
  EXPECT_EQ(misses_after(data, 56), 20);
  EXPECT_EQ(misses_after(data, 28), 40);
  EXPECT_EQ(misses_after(find_data(options), 28), 60);
}

TEST_F(Caching, ChangesNoPixelOfImagesThatNeedNoShrinking) {
  options.image_size = 200;
  options.num_epochs = 2;
  EXPECT_TRUE(run(in("memory")).same_rows(run(options)));
  for (const char* recipe : {"lenet", "cifarnet", "none"}) {
    options.preprocessing_name = recipe;
    const bool only_decodes = options.preprocessing_name == "none";
    options.image_size = only_decodes ? 0 : 8;
    options.resize = only_decodes ? "" : "none";
    const Result cached = run(in("memory"));
    EXPECT_TRUE(cached.same_rows(run(options))) << recipe;
    EXPECT_EQ(cached.cache.image_size, 0);
  }
}

TEST(Cap, IsWhatTheRecipeCanUseUnlessItIsGiven) {
  const auto side = [](const image::Recipe& recipe) { return detail::cap_for(recipe, 3, 0).side; };
  EXPECT_EQ(side(image::imagenet_train(224)), 256);
  EXPECT_EQ(side(image::imagenet_eval(224)), 256);
  EXPECT_EQ(side(image::inception_train(299)), 342);
  EXPECT_EQ(side(image::inception_eval(299)), 342);
  EXPECT_EQ(side(image::vgg_train(224)), 512);
  EXPECT_EQ(side({image::RandomCrop{{300, 300}}, image::Resize{{10, 10}}}), 0);
  EXPECT_EQ(detail::cap_for(image::none(), 3, 100).side, 100);
}

TEST(Cap, NamesNoDecodingThatIsOffAndNeverBlendsIndices) {
  EXPECT_EQ(detail::describe(detail::cap_for(image::imagenet_eval(), 3, 0)),
            "image_size=256 filter=0 channels=3 dct_scaling=false fast_idct=false");
  const image::Recipe masks = image::none().with_decoding({.palette_indices = true});
  EXPECT_EQ(detail::cap_for(masks, 1, 64).filter, image::Filter::nearest);
}

TEST(Cap, KeepsTheAspectRatioAndNeverEnlarges) {
  detail::Downscaler downscaler({.side = 10, .channels = 1});
  detail::Downscaler uncapped({.channels = 1});
  image::detail::Scratch<std::byte> scratch;
  const auto size_from = [&](detail::Downscaler& by, int height, int width) {
    const std::string pixels = noise(static_cast<std::size_t>(height) * width, 0);
    const image::Pixels capped =
        by.decode({std::as_bytes(std::span(pixels)), height, width, 1}, scratch);
    return std::vector{capped.height, capped.width};
  };
  EXPECT_THAT(size_from(downscaler, 20, 30), ElementsAre(10, 15));
  EXPECT_THAT(size_from(downscaler, 4000, 20), ElementsAre(2000, 10));
  EXPECT_THAT(size_from(downscaler, 1, 5000), ElementsAre(1, 5000));
  EXPECT_THAT(size_from(uncapped, 20, 30), ElementsAre(20, 30));
}

TEST_F(Caching, GivesTheSameBytesAtAnySpeedAndAcrossRestores) {
  const Result expected = run(in("memory"));
  for (std::uint64_t trial = 0; trial < 12; ++trial) {
    Random speed{trial};
    if (trial % 3 == 0) fs::remove_all(folder);
    Result result;
    std::string state;
    for (const std::size_t steps : {speed.below(8), speed.below(8), SIZE_MAX}) {
      InputOptions changed = in(speed.chance(0.5) ? "memory" : folder);
      changed.num_preprocessing_threads = speed.below(4);
      changed.memory_budget = std::array{0, 2'000, 300'000}.at(speed.below(3));
      Input input = make_input(changed);
      input.run.state = state;
      input.run.threads = 1 + speed.below(4);
      Stream<Batch> stream = std::move(input.batches).start(input.run);
      result.add(drain(stream, steps));
      state = stream.save();
    }
    EXPECT_TRUE(result.same_rows(expected)) << trial;
  }
}

// Compressed records lie in the window with their bytes, so the two compete.
TEST_F(Caching, TakesWhatTheWindowLeavesOfTheBudgetAndHitsOnAllThatItKept) {
  const TempDir more;
  options.data = {write_shards(more, {300}, "none", large_example)};
  options.image_size = 8;
  options.cache_image_size = 64;
  options.common_queue_min = 50;
  const Result expected = run(in("memory"));
  EXPECT_GE(expected.pipeline.peak_memory_bytes, 300 * cached_bytes);

  options.memory_budget = 4'000'000;
  std::vector<std::uint64_t> held;
  for (const char* compression : {"none", "zstd"}) {
    write_shards(more, {300}, compression, large_example);
    const Result tight = run(in("memory"));
    EXPECT_TRUE(tight.same_rows(expected));
    EXPECT_THAT(tight.cache.stored, AllOf(::testing::Gt(50), ::testing::Lt(300)));
    EXPECT_EQ(tight.cache.hits, 2 * tight.cache.stored);
    EXPECT_GE(tight.cache.bytes, tight.cache.stored * cached_bytes);
    EXPECT_GT(tight.pipeline.peak_memory_bytes, tight.cache.bytes);
    EXPECT_THAT(tight.cache.problem, HasSubstr("is full"));
    held.push_back(tight.cache.bytes);
    if (held.size() == 1) {
      EXPECT_LE(tight.pipeline.peak_memory_bytes, options.memory_budget);
    }
  }
  EXPECT_LE(held[1] + 50 * large_example(0).size(), options.memory_budget);
}

TEST_F(Caching, AHitLeavesItsRecordInTheFile) {
  const TempDir images;
  for (int i = 0; i < 20; ++i) {
    write_file(images / ("a/" + std::to_string(i) + ".jpg"),
               read_file(test_data("images/wide.jpg")) + std::string(36'000, '\0'));
  }
  options.image_size = 8;
  for (const std::string& data : {options.data[0], images.path()}) {
    options.data = {data};
    run(in(folder));
    Input input = make_input(in(folder));
    const std::size_t before = bytes_read_so_far();
    if (before == 0) GTEST_SKIP() << "reads cannot be counted here";
    EXPECT_EQ(collect(std::move(input.batches)).size(), 15);
    const std::size_t sampled = data == images.path() ? 0 : content_sample_bytes;
    EXPECT_LT(bytes_read_so_far() - before, sampled + (3UL * 36'000)) << data;
  }
}

TEST_F(Caching, DataThatChangedIsDecodedAgainThoughItsSizeAndTimeAreTheSame) {
  const Result before = run(in(folder));
  const auto size = fs::file_size(dir / "train-1");
  const auto time = fs::last_write_time(dir / "train-1");
  std::vector<std::string> others;
  for (int label = 50; label < 57; ++label) others.push_back(large_example(label));
  write_file(dir / "train-1", tfrecords(others));
  fs::last_write_time(dir / "train-1", time);
  ASSERT_EQ(fs::file_size(dir / "train-1"), size);

  const Result after = run(in(folder));
  EXPECT_FALSE(after.same_rows(before));
  EXPECT_TRUE(after.same_rows(run(in("memory"))));
}

// A file of one pixel, which is loaded as IDX files are. Right after that it becomes a "b".
class OvertakenPixel final : public Catalog {
 public:
  explicit OvertakenPixel(const std::string& path) {
    files_ = {{path, 1}};
    info_ = {.encoding = Encoding::pixels, .shape = {1, 1, 1}};
  }
  detail::Records read(const detail::ReadPlan& plan) const override {
    return {from_index(std::make_shared<Loaded>(shared_from_this()), plan.source)};
  }

 private:
  class Loaded final : public detail::CatalogSource<IndexedSource<Record>> {
   public:
    using CatalogSource::CatalogSource;
    std::size_t prepare(std::size_t /*budget*/) override {
      pixel_ = read_file(catalog().files()[0].path);
      if (pixel_ != "b") write_file(catalog().files()[0].path, "b");
      return 1;
    }
    std::uint64_t size() const override { return 1; }
    Record get(std::uint64_t /*index*/, const std::stop_token& /*stop*/) const override {
      return {Buffer::copy_of(pixel_)};
    }

   private:
    std::string pixel_;
  };
};

TEST_F(Caching, DataThatChangesWhileItIsLoadedLeavesNothingStale) {
  write_file(dir / "pixel", "a");
  for (const char* expected : {"aaa", "bbb"}) {
    Stream<Batch> stream = Dataset(std::make_shared<OvertakenPixel>(dir / "pixel"))
                               .cache(Cache({.folder = folder}))
                               .map(image::none())
                               .batch(1)
                               .start();
    EXPECT_EQ(drain(stream).at(0)["image"].buffer().text(), expected);
  }
}

TEST_F(Caching, OnlySettingsThatChangeTheCachedPixelsNeedAnotherCache) {
  const auto misses_with = [&](void (*change)(InputOptions&)) {
    InputOptions changed = in(folder);
    changed.num_epochs = 1;
    change(changed);
    return run(changed).cache.misses;
  };
  EXPECT_EQ(misses_with([](InputOptions&) {}), 20);
  EXPECT_EQ(misses_with([](InputOptions& o) { o.cache_image_size = 65; }), 20);
  EXPECT_EQ(misses_with([](InputOptions& o) { o.fast_idct = true; }), 20);
  EXPECT_EQ(misses_with([](InputOptions& o) { o.dct_scaling = true; }), 20);
  EXPECT_EQ(misses_with([](InputOptions& o) { o.exif_orientation = true; }), 20);
  EXPECT_EQ(misses_with([](InputOptions& o) { o.max_pixels = 40'000; }), 20);
  EXPECT_EQ(misses_with([](InputOptions& o) { o.data[0].back() = '0'; }), 13);
  const auto lenet = [](InputOptions& o) { o.preprocessing_name = "lenet"; };
  EXPECT_EQ(misses_with(lenet), 20);
  EXPECT_EQ(misses_with([](InputOptions& o) { o.preprocessing_name = "lenet", o.channels = 3; }),
            20);

  EXPECT_EQ(misses_with([](InputOptions& o) { o.seed = 1; }), 0);
  EXPECT_EQ(misses_with([](InputOptions& o) { o.is_training = false; }), 0);
  EXPECT_EQ(misses_with([](InputOptions& o) { o.labels_offset = -1; }), 0);
  EXPECT_EQ(misses_with([](InputOptions& o) { o.output_dtype = DType::uint8; }), 0);
}

TEST_F(Caching, AFoldersLabelsFollowItsClassesOfToday) {
  write_file(dir / "images/b/0.jpg", read_file(test_data("images/wide.jpg")));
  options.data = {dir / "images"};
  EXPECT_THAT(run(in(folder)).labels, ElementsAre(0, 0, 0));
  fs::create_directory(dir / "images/a");
  const Result after = run(in(folder));
  EXPECT_THAT(after.labels, ElementsAre(1, 1, 1));
  EXPECT_EQ(after.cache.misses, 0);
}

TEST_F(Caching, ADamagedImageIsReadFromTheDataAndStoredAgain) {
  const Result expected = run(in(folder));
  std::string pixels = read_file(only_file("pixels-0"));
  ASSERT_EQ(pixels.size(), 20 * cached_bytes);
  pixels[100] = static_cast<char>(pixels[100] ^ 1);
  write_file(only_file("pixels-0"), pixels.substr(0, 19 * cached_bytes));

  const Result mended = run(in(folder));
  EXPECT_TRUE(mended.same_rows(expected));
  EXPECT_EQ(mended.cache.damaged, 2);
  EXPECT_EQ(mended.cache.misses, 2);
  EXPECT_EQ(run(in(folder)).cache.misses, 0);
}

TEST_F(Caching, AFolderThatCannotBeMadeCostsOnlyTime) {
  const Result result = run(in(dir / "train-0/cache"));
  EXPECT_TRUE(result.same_rows(run(in("memory"))));
  EXPECT_EQ(result.cache.misses, 60);
  EXPECT_THAT(result.cache.problem,
              AllOf(HasSubstr("train-0/cache"), HasSubstr("Not a directory")));
}

TEST_F(Caching, BadRecordsAreReportedAlikeColdAndWarm) {
  const std::string no_image = ExampleBuilder()
                                   .add_bytes("image/encoded", "text")
                                   .add_int64("image/class/label", 1)
                                   .serialize();
  std::string file = tfrecords({large_example(0), large_example(99), no_image, large_example(3)});
  file[file.size() - 1000] = static_cast<char>(~file[file.size() - 1000]);
  write_file(dir / "bad", file);
  options.data = {dir / "bad"};
  options.num_classes = 10;
  options.shuffle = false;
  const std::string first = message_of<DataError>([&] { run(options); });
  EXPECT_THAT(first, AllOf(HasSubstr("record 1"), HasSubstr("label 99")));
  for (const std::string& place : {std::string("memory"), folder, folder}) {
    InputOptions cached = in(place);
    EXPECT_EQ(message_of<DataError>([&] { run(cached); }), first);
    cached.on_error = OnError::skip;
    const Result result = run(cached);
    EXPECT_THAT(result.labels, ElementsAre(0, 0, 0));
    EXPECT_EQ(result.pipeline.skipped, 9);
  }
}

TEST_F(Caching, WorkerProcessesFillOneFolderTogether) {
  const std::string dump =
      "dump --data='train-*' --preprocessing_name=imagenet --image_size=56 "
      "--batch_size=2 --num_epochs=3 --worker_replicas=2 --cache=";
  // The shell starts the first in the background, and waits for it after the second.
  const std::string both = dump + folder + " --task=0 --output=0 >/dev/null & first=$!; cd '" +
                           dir.path() + "' && '" STOKER_PROGRAM "' " + dump + folder +
                           " --task=1 --output=1 >/dev/null && wait $first";
  ASSERT_EQ(stoker(both), 0) << err;
  for (const std::string task : {"0", "1"}) {
    ASSERT_EQ(stoker(dump + "memory --output=alone --task=" += task), 0) << err;
    EXPECT_TRUE(read_file(dir / (task + "/image.npy")) == read_file(dir / "alone/image.npy"));
  }
  EXPECT_EQ(run(in(folder)).cache.misses, 0);
}

TEST_F(Caching, IsAVerbThatAllowsFiltersButNoStageThatCanChangeRecords) {
  const auto records = [&] { return read(options.data[0], {.num_epochs = 2}); };
  const image::Recipe recipe = image::imagenet_train(8);
  const Cache cache({.image_size = 20});
  const auto even = [](const Record&, Context& context) {
    return context.identity().record % 2 == 0;
  };
  collect(records().filter(even).cache(cache).map(recipe).batch(4), {.threads = 1});
  EXPECT_EQ(cache.statistics().hits, 7 + 4);
  EXPECT_EQ(cache.statistics().image_size, 20);

  EXPECT_THROW(records().cache().apply(std::identity()).map(recipe).batch(4), ConfigError);
  EXPECT_THROW(from_records(records().records(), {}).cache().map(recipe).batch(4), ConfigError);
  EXPECT_THROW(records().cache().records(), ConfigError);
}

TEST_F(Caching, RefusesSettingsThatCannotWork) {
  options.cache_image_size = -1;
  EXPECT_THAT(message_of<ConfigError>([&] { run(options); }), HasSubstr("needs a cache"));
  EXPECT_THAT(message_of<ConfigError>([&] { run(in("memory")); }), HasSubstr("negative"));
  write_file(dir / "images/b/0.jpg", read_file(test_data("images/wide.jpg")));
  EXPECT_EQ(stoker("dump --data=images/ --cache=images/cache"), 2);
  EXPECT_THAT(err, HasSubstr("lies among the images"));
}

}  // namespace
}  // namespace stoker::testing
