// Operations between a transform and its batch.

#include "stoker/pipeline/features.h"
#include "stoker/pipeline/image/preprocess.h"
#include "tests/pipeline/samples/examples.h"

namespace stoker::testing {
namespace {

using SharedOperation = std::shared_ptr<const stoker::Operation>;

SharedOperation inverting() {
  return make_operation([](Binding& binding) {
    const std::size_t from = binding.read("image");
    const std::size_t to = binding.write(binding.field(from));
    return [=] {
      return [=](Sample& sample, Context& /*context*/) {
        std::ranges::transform(sample.read<std::uint8_t>(from),
                               sample.field<std::uint8_t>(to, sample.shape(from)).begin(),
                               [](std::uint8_t shade) { return 255 - shade; });
        return true;
      };
    };
  });
}

SharedOperation drawing(const std::string& name) {
  return make_operation([name](Binding& binding) {
    const std::size_t to = binding.write({name, DType::int64});
    return [to] {
      return [to](Sample& sample, Context& context) {
        sample.field<std::int64_t>(to)[0] =
            static_cast<std::int64_t>(context.random().below(1U << 30U));
        return true;
      };
    };
  });
}

// Picture i has the shade i.
SharedOperation keeping_shades(const std::function<bool(int)>& keep) {
  return keep_if("image", [keep](const Array& image) { return keep(image.as<std::uint8_t>()[0]); });
}

class Operations : public ::testing::Test {
 protected:
  // Picture i has the shade i, the label i, and a side of 8 or 16.
  Samples decoded(const SourceOptions& options = {}) const {
    return read(data, options).map(image::none());
  }

  TempDir dir;
  std::string data = write_examples(dir / "data", 24, [](std::int64_t i) {
    return ExampleBuilder()
        .add_bytes("image/encoded", grey_picture(static_cast<int>(i), i % 2 == 0 ? 8 : 16))
        .add_int64("image/class/label", i);
  });
};

TEST_F(Operations, AUsersStandsBetweenTwoBuiltInOnes) {
  const Batch batch =
      collect(decoded().map(inverting()).map(image::preprocess(image::lenet(4))).batch(24))[0];
  ASSERT_THAT(batch["image"].shape(), ElementsAre(24, 3, 4, 4));
  for (std::size_t row = 0; row < batch.size(); ++row) {
    EXPECT_THAT(values_of<float>(batch["image"].slice(row, row + 1)),
                ::testing::Each((255 - static_cast<float>(row) - 128) / 128));
  }
}

TEST_F(Operations, ARecipeDecodesAFieldOfBytes) {
  const auto bytes = [](Samples samples) {
    return std::string(collect(std::move(samples).batch(24))[0]["image"].buffer().text());
  };
  EXPECT_EQ(bytes(read(data)
                      .map(features("image/encoded:bytes"))
                      .map(rename_field("image/encoded", "image"))
                      .map(image::preprocess(image::imagenet_eval(8)))),
            bytes(read(data).map(image::imagenet_eval(8))));
}

TEST_F(Operations, CastsRenamesRemovesAndSetsThePadValue) {
  const Batch batch = collect(decoded()
                                  .map(cast_field("image", DType::int16))
                                  .map(pad_field("image", -1))
                                  .map(rename_field("image", "pixels"))
                                  .map(remove_field("label"))
                                  .batch(2))[0];
  EXPECT_EQ(batch.fields().size(), 2);
  const std::vector first = values_of<std::int16_t>(batch["pixels"].slice(0, 1));
  EXPECT_EQ(std::ranges::count(first, 0), 8 * 8 * 3);
  EXPECT_EQ(std::ranges::count(first, -1), (16 * 16 - 8 * 8) * 3);
}

TEST_F(Operations, AFieldThatIsNotThereIsRefusedAtOnce) {
  EXPECT_THAT(refusal_of([&] { decoded().map(remove_field("lable")); }),
              HasSubstr("Did you mean 'label'"));
}

TEST_F(Operations, AFieldThatIsDeclaredMustBeWritten) {
  const auto forgetful = make_operation([](Binding& binding) {
    binding.write({"extra", DType::int64});
    return nullptr;
  });
  EXPECT_THAT(refusal_of([&] { collect(decoded().map(forgetful).batch(2)); }),
              HasSubstr("'extra' was declared, but not written"));
}

TEST_F(Operations, AnErrorHasItsRecord) {
  const auto failing =
      keeping_shades([](int shade) { return shade == 5 ? throw DataError("too dark") : true; });
  EXPECT_THAT(message_of<DataError>([&] { collect(decoded().map(failing).batch(2)); }),
              ::testing::ContainsRegex("data: record 5 at byte [0-9]+.*too dark"));
}

TEST_F(Operations, EachDrawsNumbersOfItsOwn) {
  const auto batches = collect(decoded().map(drawing("a")).map(drawing("b")).batch(24));
  std::set<std::int64_t> all;
  for (const char* name : {"a", "b"}) {
    for (const std::int64_t number : column_of(batches, name)) all.insert(number);
  }
  EXPECT_EQ(all.size(), 48);
}

TEST_F(Operations, AFilterOnADecodedFieldLeavesWholeBatches) {
  const auto batches =
      collect(decoded().map(keeping_shades([](int shade) { return shade % 3 == 0; })).batch(4));
  EXPECT_THAT(column_of({batches[0]}), ElementsAre(0, 3, 6, 9));
  EXPECT_THAT(column_of({batches[1]}), ElementsAre(12, 15, 18, 21));
  EXPECT_EQ(batches[1].location(0).record, 12);
}

TEST_F(Operations, AFilterChangesNoOtherStepsNumbers) {
  const auto numbers = [&](const SharedOperation& middle) {
    const auto batches =
        collect(decoded().map(drawing("a")).map(middle).map(drawing("b")).batch(24));
    return std::pair(column_of(batches, "a"), column_of(batches, "b"));
  };
  EXPECT_EQ(numbers(keeping_shades([](int) { return true; })), numbers(pad_field("image", 0)));
}

TEST_F(Operations, WorkersResumeOneFilteredSequence) {
  const auto odd = [&](const ShareOptions& share) {
    return decoded()
        .map(keeping_shades([](int shade) { return shade % 2 == 1; }))
        .batch_share(share);
  };
  Stream<Batch> alone = odd({.batch_size = 4}).start();
  EXPECT_THAT(column_of(drain(alone, 1)), ElementsAre(1, 3, 5, 7));
  const RunOptions resumed{.state = alone.save()};
  EXPECT_THAT(column_of(collect(odd({.batch_size = 2, .worker_replicas = 2, .task = 0}), resumed)),
              ElementsAre(9, 11, 17, 19));
  EXPECT_THAT(column_of(collect(odd({.batch_size = 2, .worker_replicas = 2, .task = 1}), resumed)),
              ElementsAre(13, 15, 21, 23));
}

TEST_F(Operations, AFilterThatDropsAllOfEndlessDataIsAnError) {
  const auto none = keeping_shades([](int) { return false; });
  EXPECT_THAT(
      message_of<Error>([&] { collect(decoded({.num_epochs = endless}).map(none).batch(2)); }),
      HasSubstr("its source never ends"));
}

TEST_F(Operations, BucketsGoByTheSizeOfADecodedImage) {
  const auto batches = collect(decoded().bucket({.boundaries = {10}}).batch(4));
  EXPECT_THAT(column_of({batches[0]}), ElementsAre(0, 2, 4, 6));
  EXPECT_THAT(batches[0]["image"].shape(), ElementsAre(4, 8, 8, 3));
  EXPECT_THAT(column_of({batches[1]}), ElementsAre(1, 3, 5, 7));
}

TEST_F(Operations, FollowACacheAndPrecedeMixup) {
  const Cache cache;
  const auto batches = collect(read(data, {.num_epochs = 2})
                                   .cache(cache)
                                   .map(image::none())
                                   .map(image::preprocess(image::lenet(4)))
                                   .mix({.mixup_alpha = 1})
                                   .batch(24),
                               {.threads = 1});
  EXPECT_EQ(cache.statistics().hits, 24);
  EXPECT_EQ(column_of(batches, "second_label")[0], 23);
}

}  // namespace
}  // namespace stoker::testing
