// From files to batches: the guarantees again, with real formats and real transforms.

#include <algorithm>
#include <filesystem>
#include <numeric>

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "stoker/pipeline/dataset.h"
#include "stoker/pipeline/image/labelled.h"
#include "stoker/pipeline/input.h"
#include "stoker/runtime/sources.h"
#include "stoker/tools/inspect/inspect.h"
#include "tests/support/records.h"
#include "tests/support/streams.h"

namespace stoker::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Labels = std::vector<std::int64_t>;

struct Rows {
  void add(const std::vector<Batch>& batches) {
    for (const Batch& batch : batches) {
      pixels += batch["image"].buffer().text();
      for (const std::int64_t label : batch["label"].as<std::int64_t>()) labels.push_back(label);
    }
  }
  bool operator==(const Rows&) const = default;

  std::string pixels;
  Labels labels;
};

Stream<Batch> start(const InputOptions& options, std::string state = "",
                    std::size_t threads = automatic) {
  Input input = make_input(options);
  input.run.state = std::move(state);
  input.run.threads = threads;
  return std::move(input.batches).start(input.run);
}

Rows rows_of(Stream<Batch> stream) {
  Rows rows;
  rows.add(drain(stream));
  return rows;
}

std::string small_example(std::int64_t label) {
  return raw_example(label);
}

// Large enough for a worker to leave it unfetched.
std::string large_example(std::int64_t label) {
  return raw_example(label, 190);
}

std::uint64_t any_key() {
  return *rc::gen::noShrink(rc::gen::resize(rc::kNominalSize, rc::gen::arbitrary<std::uint64_t>()));
}

// Random data, in which record i has the label i, and random order settings for it.
struct Scenario {
  explicit Scenario(std::uint64_t key) {
    Random random{key};
    std::vector<int> sizes(random.between(1, 4));
    for (int& size : sizes) size = random.between(0, 12);
    records = std::reduce(sizes.begin(), sizes.end()) + 1;
    ++sizes.back();
    const char* compression =
        std::array{"none", "none", "gzip", "zlib", "zstd"}.at(random.below(5));
    const int kind = random.between(0, 5);
    if (kind < 4) {
      const auto example = kind == 0 ? jpeg_example : small_example;
      options.data = {
          write_shards(folder, sizes, compression, kind == 1 ? large_example : example)};
    } else {
      write_random_access(kind == 4, compression);
    }
    options.preprocessing_name = kind == 0 ? "imagenet" : "cifarnet";
    options.image_size = 8;
    options.batch_size = random.between(1, 5);
    options.seed = key;
    options.shuffle = random.chance(0.8);
    options.num_epochs = random.between(1, 3);
    options.interleave = random.between(1, 4);
    options.common_queue_min = random.between(0, 15);
  }

  void write_random_access(bool as_idx, const char* compression) {
    options.data = {folder.path()};
    std::string labels;
    for (int i = 0; i < records; ++i) {
      labels += static_cast<char>(i);
      if (!as_idx)
        write_file(folder / (std::to_string(100 + i) + "/a.jpg"),
                   read_file(test_data("images/wide.jpg")));
    }
    if (!as_idx) return;
    const auto count = static_cast<std::uint32_t>(records);
    write_file(folder / "a-images-idx3-ubyte",
               compressed(idx({count, 8, 8}, noise(count * 64UL, 1)), compression));
    write_file(folder / "a-labels-idx1-ubyte", idx({count}, labels));
  }

  InputOptions at_any_speed(Random& speed) const {
    InputOptions changed = options;
    changed.num_readers = std::array{1, 2, 64}.at(speed.below(3));
    changed.num_preprocessing_threads = std::array{1, 2, 64}.at(speed.below(3));
    changed.common_queue_capacity = *options.common_queue_min + 1 + speed.below(30);
    changed.prefetch_capacity = 1 + speed.below(4);
    changed.memory_budget = speed.chance(0.5) ? automatic : 700'000;
    return changed;
  }

  TempDir folder;
  int records = 0;
  InputOptions options;
};

RC_GTEST_PROP(Batches, HoldEachRecordOnceAnEpochAndTheSameBytesAtAnySpeedAndAcrossRestores, ()) {
  const Scenario scenario(any_key());
  Random speed{any_key()};
  const Rows expected = rows_of(start(scenario.options, "", 1));
  RC_ASSERT(expected.labels.size() == scenario.records * *scenario.options.num_epochs);
  Labels each(scenario.records);
  std::iota(each.begin(), each.end(), 0);
  for (auto epoch = expected.labels.begin(); epoch != expected.labels.end();
       epoch += scenario.records) {
    RC_ASSERT(std::is_permutation(each.begin(), each.end(), epoch));
  }

  Rows rows;
  std::string state;
  for (const std::size_t steps : {speed.below(6), speed.below(6), SIZE_MAX}) {
    Stream<Batch> stream = start(scenario.at_any_speed(speed), state, 1 + speed.below(4));
    rows.add(drain(stream, steps));
    state = stream.save();
  }
  RC_ASSERT(rows == expected);
}

RC_GTEST_PROP(Batches, OfAllTheWorkersMakeUpThoseOfOne, ()) {
  const Scenario scenario(any_key());
  Random speed{any_key()};
  const std::size_t workers = 2 + speed.below(2);
  const std::size_t clones = 1 + speed.below(2);
  std::vector<std::vector<Batch>> steps;
  for (std::size_t task = 0; task < workers; ++task) {
    InputOptions options = scenario.at_any_speed(speed);
    options.num_clones = clones;
    options.worker_replicas = workers;
    options.task = task;
    Stream<Batch> stream = start(options);
    steps.push_back(drain(stream));
    RC_ASSERT(steps.back().size() == steps.front().size());
  }
  Rows rows;
  for (std::size_t step = 0; step < steps.front().size(); ++step) {
    for (std::size_t i = 0; i < workers * clones; ++i)
      rows.add({steps[i / clones][step].part(i % clones, clones)});
  }
  RC_ASSERT(rows == rows_of(start(scenario.options)));
}

TEST(Batches, AWorkerReadsOnlyItsShareOfLargeRecords) {
  const TempDir folder;
  const InputOptions options{.data = {write_shards(folder, {40, 40}, "none", large_example)},
                             .batch_size = 2,
                             .num_epochs = 1,
                             .worker_replicas = 4};
  const auto data = find_data(options);
  const std::size_t before = bytes_read_so_far();
  if (before == 0) GTEST_SKIP() << "reads cannot be counted here";
  EXPECT_EQ(collect(make_input(options, data).batches).size(), 10);
  EXPECT_LT(bytes_read_so_far() - before, content_sample_bytes + (24 * large_example(0).size()));
}

TEST(Batches, TheBuilderGivesWhatTheOptionsGive) {
  const TempDir folder;
  const std::string pattern = write_shards(folder, {9, 9}, "none", jpeg_example);
  const Rows built = rows_of(read(pattern, {.num_readers = 4})
                                 .shuffle({.capacity = 12, .min_after_dequeue = 6, .seed = 7})
                                 .map(image::imagenet_train(16), {.concurrency = 4})
                                 .batch(4)
                                 .prefetch(2)
                                 .start());
  InputOptions options{.data = {pattern},
                       .image_size = 16,
                       .batch_size = 4,
                       .seed = 7,
                       .num_epochs = 1,
                       .common_queue_min = 6};
  EXPECT_TRUE(built == rows_of(start(options)));
  options.seed = 8;
  EXPECT_FALSE(built == rows_of(start(options)));
}

TEST(Batches, HoldTheRecipesValuesKnowTheirOriginsAndOutliveTheirPipeline) {
  const TempDir folder;
  const std::string pattern = write_shards(folder, {2, 2}, "gzip", small_example);
  const Batch batch = *read(pattern).map(image::lenet(8)).batch(4).start().next();
  EXPECT_THAT(batch["label"].as<std::int64_t>(), ElementsAre(0, 2, 1, 3));
  EXPECT_THAT(batch["image"].shape(), ElementsAre(4, 1, 8, 8));
  EXPECT_EQ(reinterpret_cast<std::uintptr_t>(batch["image"].data()) % 64, 0);
  const std::string pixels = noise(64, 3);
  for (std::size_t i = 0; i < pixels.size(); ++i) {
    const auto value = static_cast<float>(static_cast<unsigned char>(pixels[i]));
    EXPECT_EQ(batch["image"].as<float>()[192 + i], (value - 128) / 128);
  }
  EXPECT_EQ(
      to_string(batch.part(1, 2).location(1)),
      folder / "train-1" + ": record 1 at byte " + std::to_string(small_example(2).size() + 16));
  EXPECT_THAT(message_of<ConfigError>([&] { batch["labels"]; }), HasSubstr("Did you mean 'label'"));
  EXPECT_THROW(batch["label"].as<float>(), ConfigError);
}

TEST(Batches, OfImagesOfDifferentSizesArePaddedAndGiveTheTrueShapes) {
  const TempDir folder;
  const auto example = [](std::int64_t label) { return raw_example(label, label + 1); };
  const Batch batch =
      *read(write_shards(folder, {2}, "none", example)).map(image::none()).batch(2).start().next();
  EXPECT_THAT(batch["image"].shape(), ElementsAre(2, 2, 2, 3));
  EXPECT_THAT(batch["image_shape"].as<std::int64_t>(), ElementsAre(1, 1, 3, 2, 2, 3));
  std::string expected = std::string(3, noise(1, 0)[0]) + std::string(9, '\0');
  for (const char grey : noise(4, 1)) expected.append(3, grey);
  EXPECT_EQ(batch["image"].buffer().text(), expected);
}

class Lengths final : public Transform {
 public:
  std::vector<Field> fields(const DataInfo& /*data*/) const override {
    return {{"length", DType::int32, {}}};
  }
  RowWriter writer(const DataInfo& /*data*/) const override {
    return [](const Record& record, Row& row, Context&) {
      if (record.bytes.text() == "boom") throw std::length_error("mine");
      row.field<std::int32_t>(0)[0] = static_cast<std::int32_t>(record.bytes.size());
    };
  }
};

TEST(Batches, ComeFromAUsersOwnFilterAndTransformWhoseErrorsGetALocation) {
  const TempDir folder;
  write_file(folder / "data", tfrecords({"a", "", "abc", "boom"}));
  auto stream = read(folder / "data")
                    .filter([](const Record& record, Context&) { return !record.bytes.empty(); })
                    .map(std::make_shared<Lengths>())
                    .batch(2)
                    .start({.on_error = OnError::skip});
  EXPECT_THAT((*stream.next())["length"].as<std::int32_t>(), ElementsAre(1, 3));
  try {
    stream.next();
    FAIL();
  } catch (const Error& error) {
    EXPECT_THAT(error.what(), HasSubstr("data: record 3 at byte 52: mine"));
    EXPECT_THROW(std::rethrow_if_nested(error), std::length_error);
  }
}

TEST(Batches, ComeFromAUsersOwnSourceThroughABuiltInRecipe) {
  const std::vector<Record> records{{.bytes = Buffer::copy_of("\xc0"), .label = 5}};
  const Rows rows =
      rows_of(from_records(from_values(records), {.encoding = Encoding::pixels, .shape = {1, 1, 1}})
                  .map(image::lenet(1))
                  .batch(1)
                  .start());
  EXPECT_THAT(rows.labels, ElementsAre(5));
  EXPECT_EQ(rows.pixels, little_endian(0x3F000000, 4));  // 0.5
}

TEST(BadRecords, AreNamedWithTheirCauseOrSkippedWithoutMovingTheRest) {
  const std::string jpeg = read_file(test_data("images/wide.jpg"));
  const auto with = [](const std::string& image, const char* format, std::int64_t label) {
    return ExampleBuilder()
        .add_bytes("image/encoded", image)
        .add_bytes("image/format", format)
        .add_int64("image/class/label", label)
        .serialize();
  };
  const std::vector<std::pair<std::string, std::string>> cases{
      {ExampleBuilder().add_bytes("image/encoded", jpeg).serialize(),
       "'image/class/label' is missing. The record has image/encoded"},
      {ExampleBuilder().add_int64("label", 0).serialize(), "'image/encoded' is missing"},
      {with(jpeg, "jpg", 9), "the label 9 is out of range: 9 classes have the labels 0 to 8"},
      {with(jpeg, "jpg", -1), "the label -1 is out of range"},
      {with(jpeg.substr(0, jpeg.size() / 2), "jpg", 0), "cut short"},
      {with("12345", "raw", 0), "5 raw bytes"},
      {"\xff\xff", "tf.Example"}};
  for (const auto& [bad, cause] : cases) {
    const TempDir folder;
    const auto example = [&record = bad](std::int64_t label) {
      return label == 2 ? record : jpeg_example(label);
    };
    InputOptions options{.data = {write_shards(folder, {9}, "none", example)},
                         .image_size = 8,
                         .num_classes = 9,
                         .batch_size = 4,
                         .shuffle = false,
                         .num_epochs = 1};
    EXPECT_THAT(message_of<DataError>([&] { rows_of(start(options)); }),
                AllOf(HasSubstr("train-0: record 2 at byte "), HasSubstr(cause)));

    write_file(folder / "labels.txt", "8:last");
    EXPECT_EQ(inspect(find_data(options)).bad_records, 1) << cause;

    options.on_error = OnError::skip;
    const Rows skipped = rows_of(start(options));
    EXPECT_EQ(start(options).next()->size(), 4);
    write_shards(folder, {9}, "none", jpeg_example);
    Rows sound = rows_of(start(options));
    sound.labels.erase(sound.labels.begin() + 2);
    sound.pixels.erase(sound.pixels.size() / 9 * 2, sound.pixels.size() / 9);
    EXPECT_TRUE(skipped == sound) << cause;
  }
}

TEST(State, FollowsDataThatMovedAndRefusesDataThatChanged) {
  const TempDir here;
  const TempDir there;
  InputOptions options{.data = {write_shards(here, {5, 5}, "none", small_example)},
                       .batch_size = 4,
                       .num_epochs = 1};
  Stream<Batch> stream = start(options);
  stream.next();
  options.data = {write_shards(there, {5, 5}, "none", small_example)};
  EXPECT_EQ(rows_of(start(options, stream.save())).labels.size(), 6);
  std::filesystem::rename(there / "train-1", there / "train-2");
  EXPECT_THROW(start(options, stream.save()), StateMismatch);
  std::filesystem::remove(there / "train-2");
  write_shards(there, {5, 6}, "none", small_example);
  EXPECT_THROW(start(options, stream.save()), StateMismatch);
}

TEST(State, KeepsItsDefaultWindowOnAnotherNumberOfWorkers) {
  const TempDir folder;
  InputOptions options{.data = {write_shards(folder, {1500}, "none", small_example)},
                       .image_size = 8,
                       .batch_size = 60,
                       .num_epochs = 1,
                       .worker_replicas = 2};
  Stream<Batch> stream = start(options);
  stream.next();
  options.worker_replicas = 1;
  const Labels rest = rows_of(start(options, stream.save())).labels;
  options.batch_size = 120;
  const Labels all = rows_of(start(options)).labels;
  EXPECT_EQ(rest, Labels(all.begin() + 120, all.end()));
  options.common_queue_min = 1024;
  EXPECT_THROW(start(options, stream.save()), StateMismatch);
}

TEST(Input, FindsSlimsDataSetsAndCountsThem) {
  const TempDir folder;
  write_file(folder / "flowers_train_00000-of-00001.tfrecord",
             tfrecords({jpeg_example(1), jpeg_example(4)}));
  InputOptions options{.dataset_dir = folder.path(), .dataset_name = "flowers", .labels_offset = 1};
  DatasetStats stats = count_dataset(options, find_data(options));
  EXPECT_TRUE(stats.records == 2 && stats.classes == 4);
  write_file(folder / "labels.txt", "0:none\n6:last\n");
  stats = count_dataset(options, find_data(options));
  EXPECT_TRUE(stats.records == 2 && stats.classes == 6);

  options.dataset_split_name = "test";
  EXPECT_THAT(message_of<ConfigError>([&] { find_data(options); }),
              HasSubstr("train and validation"));
  options.dataset_name = "flower";
  EXPECT_THAT(message_of<ConfigError>([&] { find_data(options); }),
              HasSubstr("Did you mean 'flowers'"));
}

TEST(Input, PipelinesComeAndGoWithoutLeavingFilesOpen) {
  const TempDir folder;
  const InputOptions options{.data = {write_shards(folder, {20, 20, 20}, "zstd", small_example)},
                             .batch_size = 4};
  const auto open_files = [] {
    return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
  };
  const auto before = open_files();
  for (std::size_t i = 0; i < 100; ++i) {
    Stream<Batch> stream = start(options);
    EXPECT_EQ(drain(stream, i % 4).size(), i % 4);
  }
  EXPECT_EQ(open_files(), before);
}

}  // namespace
}  // namespace stoker::testing
