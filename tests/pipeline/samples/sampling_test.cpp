// Weighted sampling and repeated augmentation.

#include <rapidcheck.h>

#include "tests/pipeline/samples/examples.h"

namespace stoker::testing {
namespace {

class Sampling : public ::testing::Test {
 protected:
  // The class 0 has 90 records, 1 has 9, and 2 has one.
  static std::int64_t label_of(std::int64_t record) {
    return (record >= 90 ? 1 : 0) + (record == 99 ? 1 : 0);
  }

  Strings flags(Strings more) const {
    more.insert(more.begin(),
                {"--data=" + data, "--preprocessing_name=cifarnet", "--image_size=8"});
    return more;
  }

  static std::array<double, 3> shares_of(const Int64s& labels) {
    std::array<double, 3> shares{};
    for (const std::int64_t label : labels)
      shares.at(label) += 1 / static_cast<double>(labels.size());
    return shares;
  }

  static auto are_near(double a, double b, double c) {
    // This is four standard deviations of 2,000 draws.
    const auto near = [](double share) {
      return ::testing::DoubleNear(share, share == 0 ? 0 : 0.045);
    };
    return ElementsAre(near(a), near(b), near(c));
  }

  TempDir dir;
  std::string data = write_examples(dir / "data", 100, [](std::int64_t i) {
    return ExampleBuilder()
        .add_bytes("image/encoded", noise(16, i))
        .add_bytes("image/format", "raw")
        .add_int64("image/class/label", label_of(i));
  });
};

TEST_F(Sampling, RecordsWithoutImagesAreBalancedToo) {
  const auto batches = batches_for({"--data=" + data, "--features=image/class/label:int64",
                                    "--class_weights=balanced", "--num_epochs=20"});
  EXPECT_THAT(shares_of(column_of(batches, "image/class/label")), are_near(1. / 3, 1. / 3, 1. / 3));
}

TEST_F(Sampling, AMixIsBalancedOnlyIfItsPartsHaveTheSameClasses) {
  const auto mixed_with = [&](const std::string& other) {
    return column_of(batches_for(flags(
        {"--data=" + other, "--data_weights=3,1", "--class_weights=balanced", "--num_epochs=10"})));
  };
  EXPECT_THAT(shares_of(mixed_with(data)), are_near(1. / 3, 1. / 3, 1. / 3));
  write_file(dir / "pets/cat/0.pgm", grey_picture(1));
  EXPECT_THAT(refusal_of([&] { mixed_with(dir / "pets"); }), HasSubstr("the same classes"));
}

TEST_F(Sampling, BalancedClassesComeEquallyOften) {
  const Int64s labels =
      column_of(batches_for(flags({"--class_weights=balanced", "--num_epochs=20"})));
  EXPECT_EQ(labels.size(), 2000);
  EXPECT_THAT(shares_of(labels), are_near(0.333, 0.333, 0.333));
}

TEST_F(Sampling, AListGivesEachClassItsShare) {
  EXPECT_THAT(
      shares_of(column_of(batches_for(flags({"--class_weights=1,0,3", "--num_epochs=20"})))),
      are_near(0.25, 0, 0.75));
}

TEST_F(Sampling, AFolderOfImagesIsBalancedToo) {
  for (int i = 0; i < 100; ++i)
    write_file(dir / ("pets/" + std::to_string(label_of(i)) + "/" + std::to_string(i) + ".pgm"),
               grey_picture(i, 4));
  data = dir / "pets";
  EXPECT_THAT(
      shares_of(column_of(batches_for(flags({"--class_weights=balanced", "--num_epochs=20"})))),
      are_near(0.333, 0.333, 0.333));
}

TEST_F(Sampling, RecordsAreDrawnByTheirOwnWeights) {
  std::vector<double> weights(100);
  weights[0] = weights[95] = 1;
  weights[99] = 2;
  const auto batches = collect(
      read(data, {.num_epochs = 20}).sample(weighted(weights)).map(image::none()).batch(100));
  EXPECT_THAT(shares_of(column_of(batches)), are_near(0.25, 0.25, 0.5));
}

TEST_F(Sampling, NoHeldOutRecordIsDrawn) {
  std::set<std::uint64_t> held_out;
  for (const Batch& batch : batches_for(flags({"--validation_split=0.3", "--nois_training"}))) {
    for (std::size_t row = 0; row < batch.size(); ++row)
      held_out.insert(batch.identity(row).record);
  }
  ASSERT_GT(held_out.size(), 10);
  for (const Batch& batch : batches_for(
           flags({"--validation_split=0.3", "--class_weights=balanced", "--num_epochs=5"}))) {
    for (std::size_t row = 0; row < batch.size(); ++row)
      EXPECT_FALSE(held_out.contains(batch.identity(row).record));
  }
}

TEST_F(Sampling, EvaluationStillReadsEachRecordOnce) {
  EXPECT_THAT(
      shares_of(column_of(batches_for(flags({"--class_weights=balanced", "--nois_training"})))),
      ElementsAre(::testing::DoubleNear(0.9, 1e-9), ::testing::DoubleNear(0.09, 1e-9), 0.01));
}

TEST_F(Sampling, RepeatsAreNeighboursWithAugmentationsOfTheirOwn) {
  const Batch epoch =
      batches_for(flags({"--num_repeats=4", "--num_epochs=1", "--batch_size=100"}))[0];
  std::set<std::uint64_t> records;
  std::set<std::string_view> images;
  for (std::size_t row = 0; row < epoch.size(); ++row) {
    EXPECT_EQ(epoch.identity(row).record, epoch.identity(row / 4 * 4).record);
    records.insert(epoch.identity(row).record);
    images.insert(epoch["image"].slice(row, row + 1).buffer().text());
  }
  EXPECT_EQ(records.size(), 25);
  EXPECT_EQ(images.size(), 100);
}

TEST_F(Sampling, ABadRecordIsReportedAndCountsOnceHoweverOftenItIsDrawn) {
  write_file(data, tfrecords({raw_example(0), "\xff", raw_example(1)}));
  const Strings weighed = flags({"--class_weights=balanced", "--num_epochs=50"});
  EXPECT_THAT(message_of<DataError>([&] { batches_for(weighed); }), HasSubstr("record 1"));
  Strings skipping = weighed;
  skipping.insert(skipping.end(), {"--on_error=skip", "--max_errors=1"});
  Stream<Batch> stream = start_flags(skipping);
  const std::size_t rows = column_of(drain(stream)).size();
  EXPECT_GT(stream.statistics().skipped, 10);
  EXPECT_EQ(rows + stream.statistics().skipped, 150);
}

TEST_F(Sampling, AStateIsRefusedByAnotherSampler) {
  const std::string state = start_flags(flags({"--class_weights=balanced"})).save();
  for (const char* other : {"--class_weights=1,2,3", "--num_repeats=2", "--shuffle=global"})
    EXPECT_THROW(start_flags(flags({other}), state), StateMismatch) << other;
}

TEST_F(Sampling, WhatCannotBeSampledIsRefused) {
  const auto refusal = [&](const Strings& more) {
    return refusal_of([&] { batches_for(flags(more)); });
  };
  EXPECT_THAT(refusal({"--class_weights=1,2", "--num_classes=3"}),
              HasSubstr("2 weights for 3 classes"));
  EXPECT_THAT(refusal({"--class_weights=1,2"}), HasSubstr("the data has the label 2"));
  EXPECT_THAT(refusal({"--class_weights=equal"}), HasSubstr("must be balanced"));
  EXPECT_THAT(refusal({"--class_weights=0,0,0"}), HasSubstr("not all 0"));
  write_file(data, compressed(read_file(data), "gzip"));
  EXPECT_THAT(refusal({"--num_repeats=2"}), HasSubstr("neither compressed"));
}

TEST_F(Sampling, ASamplerCanChooseTheLengthOfAnEpoch) {
  struct LastThree : Sampler {
    std::uint64_t index(const Place& at) const override { return at.size - 1 - at.position; }
    std::uint64_t length(std::uint64_t /*size*/) const override { return 3; }
    std::string fingerprint() const override { return "last-three"; }
  };
  const auto flow = [&] {
    return read(data, {.num_epochs = 2})
        .sample(std::make_shared<LastThree>())
        .map(image::none())
        .batch(1);
  };
  Stream<Batch> first = flow().start();
  drain(first, 2);
  std::vector<std::uint64_t> rest;
  for (const Batch& batch : collect(flow(), {.state = first.save()}))
    rest.push_back(batch.identity(0).record);
  EXPECT_EQ(rest, (std::vector<std::uint64_t>{97, 99, 98, 97}));
}

// The model asks the sampler directly.
TEST_F(Sampling, AnyWorkersAndThreadsResumeTheSamplersOwnSequence) {
  EXPECT_TRUE(rc::check([&] {
    const auto weights =
        *rc::gen::container<std::vector<double>>(100, rc::gen::element(0.5, 1.0, 7.0));
    const auto sampler = repeated(*rc::gen::inRange(1U, 4U),
                                  *rc::gen::arbitrary<bool>() ? weighted(weights) : nullptr);
    const std::uint64_t seed = *rc::gen::arbitrary<std::uint16_t>();
    const std::size_t steps_before = *rc::gen::inRange(0U, 15U);
    const std::size_t workers = *rc::gen::element(1U, 2U, 5U);
    const auto flow = [&](const ShareOptions& share) {
      return read(data, {.num_epochs = 2})
          .sample(sampler, seed)
          .map(image::none())
          .batch_share(share);
    };
    Stream<Batch> first = flow({.batch_size = 10}).start();
    drain(first, steps_before);
    const RunOptions run{.state = first.save(), .threads = *rc::gen::inRange(1U, 5U)};
    const std::size_t task = *rc::gen::inRange<std::size_t>(0, workers);
    const std::size_t rows = 10 / workers;
    const auto batches =
        collect(flow({.batch_size = rows, .worker_replicas = workers, .task = task}), run);
    RC_ASSERT(batches.size() == 20 - steps_before);
    for (std::size_t i = 0; i < batches.size() * rows; ++i) {
      const std::uint64_t place = (steps_before + i / rows) * 10 + task * rows + i % rows;
      RC_ASSERT(batches[i / rows].identity(i % rows).record ==
                sampler->index({seed, place / 100, place % 100, 100}));
    }
  }));
}

}  // namespace
}  // namespace stoker::testing
