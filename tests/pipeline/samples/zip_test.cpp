#include <algorithm>
#include <numeric>

#include "stoker/pipeline/features.h"
#include "tests/pipeline/samples/examples.h"

namespace stoker::testing {
namespace {

class ZipOfDatasets : public ::testing::Test {
 protected:
  static constexpr std::int64_t count = 20;

  // Line i has i + `shortest` letters.
  Dataset lines(const std::string& name, std::size_t shortest, std::int64_t many = count) const {
    std::string text;
    for (std::int64_t i = 0; i < many; ++i) text += std::string(shortest + i, 'a') + "\n";
    write_file(dir / name, text);
    return read(dir / name);
  }

  // Record i has the number 100 + i.
  Dataset numbers(const std::string& field) const {
    return read(write_examples(dir / field, count, [&](std::int64_t i) {
      return ExampleBuilder().add_int64(field, 100 + i);
    }));
  }

  static Dataset zip_of(NamedDataset first, NamedDataset second) {
    std::vector<NamedDataset> parts;
    parts.push_back(std::move(first));
    parts.push_back(std::move(second));
    return zip(std::move(parts));
  }

  static std::vector<Batch> all_of(Samples samples) {
    Stream<Batch> stream = std::move(samples).batch(4).start();
    return drain(stream);
  }

  Flow<Batch> shuffled_pairs() const {
    return zip_of({"line", lines("a.txt", 1)}, {"", numbers("n")})
        .shuffle({.capacity = 12, .min_after_dequeue = 8, .seed = 3})
        .map(features("line/text:bytes,n:int64"))
        .batch(4);
  }

  TempDir dir;
};

TEST_F(ZipOfDatasets, HasTheFieldsOfAllItsPartsUnderTheirNames) {
  const auto batches =
      all_of(zip_of({"source", lines("a.txt", 1)}, {"target", lines("b.txt", 5)}).map(as_stored()));
  Int64s lengths(count);
  std::iota(lengths.begin(), lengths.end(), 1);
  EXPECT_EQ(column_of(batches, "source/text_shape"), lengths);
  std::iota(lengths.begin(), lengths.end(), 5);
  EXPECT_EQ(column_of(batches, "target/text_shape"), lengths);
}

TEST_F(ZipOfDatasets, AShuffleKeepsThePairsAndResumes) {
  Stream<Batch> stream = shuffled_pairs().start();
  std::vector<Batch> batches{*stream.next(), *stream.next()};
  Stream<Batch> resumed = shuffled_pairs().start({.state = stream.save()});
  const std::vector<Batch> rest = drain(resumed);
  EXPECT_EQ(column_of(rest, "n"), column_of(drain(stream), "n"));
  batches.insert(batches.end(), rest.begin(), rest.end());

  Int64s numbers = column_of(batches, "n");
  const Int64s lengths = column_of(batches, "line/text_shape");
  ASSERT_EQ(std::ssize(numbers), count);
  for (std::int64_t i = 0; i < count; ++i) EXPECT_EQ(numbers[i] - 99, lengths[i]);
  EXPECT_FALSE(std::ranges::is_sorted(numbers));
  std::ranges::sort(numbers);
  EXPECT_EQ(std::ranges::adjacent_find(numbers), numbers.end());
}

TEST_F(ZipOfDatasets, TheImageAndTheLabelMayComeFromDifferentParts) {
  Dataset pictures = read(write_examples(dir / "pictures", count, [](std::int64_t i) {
    return ExampleBuilder().add_bytes("photo", grey_picture(static_cast<int>(i)));
  }));
  const auto batches =
      all_of(zip_of({"a", std::move(pictures)}, {"b", numbers("label")}).map(image::none()));
  EXPECT_THAT(column_of({batches[1]}), ElementsAre(104, 105, 106, 107));
  EXPECT_EQ(batches[1]["image"].as<std::uint8_t>()[0], 4);
}

TEST_F(ZipOfDatasets, RefusesTwoFieldsOfOneName) {
  EXPECT_THAT(refusal_of([&] { zip_of({"", lines("a.txt", 1)}, {"", lines("b.txt", 1)}); }),
              HasSubstr("two parts of the zip have the field 'text'"));
}

TEST_F(ZipOfDatasets, NamesThePartThatLacksAField) {
  Samples samples =
      zip_of({"a", lines("a.txt", 1)}, {"b", numbers("n")}).map(features("b/m:int64"));
  EXPECT_THAT(message_of<Error>([&] { all_of(std::move(samples)); }),
              HasSubstr("in part 2 of the zip"));
}

TEST_F(ZipOfDatasets, PartsOfDifferentLengthsAreAnError) {
  EXPECT_THROW(
      all_of(
          zip_of({"a", lines("a.txt", 1)}, {"b", lines("b.txt", 1, count - 1)}).map(as_stored())),
      Error);
}

}  // namespace
}  // namespace stoker::testing
