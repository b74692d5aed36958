// Tars of samples, sound or damaged.

#include <algorithm>
#include <filesystem>

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include "stoker/tools/inspect/inspect.h"
#include "tests/pipeline/reading.h"
#include "tests/support/records.h"
#include "tests/support/sha256.h"

namespace stoker::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

// "key: extension=content …" for each.
Strings samples_in(const Contents& contents) {
  Strings samples;
  for (const std::string& payload : contents.payloads) {
    const Example sample(payload);
    std::string& text = samples.emplace_back(std::string(sample.at("__key__").as_bytes()) + ":");
    for (const Feature& file : sample.features()) {
      if (file.name() != "__key__")
        text.append(" ").append(file.name()).append("=").append(file.as_bytes());
    }
  }
  return samples;
}

std::string tar_sample(const std::string& key) {
  return tar_file(key + ".a", "1") + tar_file(key + ".b", "2");
}

TEST(WebDataset, TheKeyEndsAtTheFirstDotOfTheFilesOwnName) {
  const std::string tar = tar_file("./v1.2/a.JPG", "1") + tar_file("./v1.2/a.seg.png", "2") +
                          tar_file("Track 2.0.mp3", "3") + tar_file("no-dot", "4") + tar_end();
  for (const char* compression : {"none", "gzip", "zlib", "zstd"}) {
    EXPECT_THAT(samples_in(read_bytes(compressed(tar, compression))),
                ElementsAre("./v1.2/a: jpg=1 seg.png=2", "Track 2: 0.mp3=3"));
  }
}

TEST(WebDataset, ClutterIsPassedOverAndCountedBeforeFilesAreGrouped) {
  const TempDir folder;
  std::string tar;
  for (const char* name : {"README.md", "d/._a.cls", "d/a.cls", "d/._a.txt", "d/Thumbs.db",
                           "d/a.txt", "__MACOSX/d/b.txt", "d/.cache/c.txt", "__meta__/x.json"}) {
    tar += tar_file(name, "7");
  }
  write_file(folder / "x.tar", tar + tar_end());
  EXPECT_THAT(samples_in(read_all(folder.path())), ElementsAre("d/a: cls=7 txt=7"));
  EXPECT_EQ(inspect(open_data(Strings{folder.path()})).passed_over, 7);
}

TEST(WebDataset, GivesLabelledImagesOrTheFilesThatAreAskedFor) {
  const TempDir folder;
  const std::string jpeg = read_file(test_data("images/wide.jpg"));
  write_file(folder / "x.tar", tar_file("a.cls", " 3\r\n") + tar_file("a.jpg", jpeg) +
                                   tar_file("a.txt", "hi") + tar_file("b.cls", "1") +
                                   tar_file("b.png", jpeg) + tar_end());
  write_file(folder / "plain/c/a.jpg", jpeg);
  const Batch labelled = first_batch(folder / "x.tar", {"--image_size=16"});
  EXPECT_THAT(values_of<std::int64_t>(labelled["label"]), ElementsAre(3, 1));
  EXPECT_EQ(labelled["image"].slice(1, 2).buffer().text(),
            first_batch(folder / "plain", {"--image_size=16"})["image"].buffer().text());

  const Batch chosen = first_batch(folder / "x.tar", {"--features=jpg:image,cls:float32,txt:bytes",
                                                      "--image_size=16", "--on_error=skip"});
  EXPECT_EQ(chosen["jpg"].buffer().text(), labelled["image"].slice(0, 1).buffer().text());
  EXPECT_THAT(values_of<float>(chosen["cls"]), ElementsAre(3));
  EXPECT_THAT(texts_of(chosen, "txt"), ElementsAre("hi"));
}

TEST(WebDataset, AFileIsNamedInAnyLetterCase) {
  const TempDir folder;
  write_file(folder / "x.tar",
             tar_file("a.INDEX.txt", "0") + tar_file("b.Index.TXT", "1") + tar_end());
  for (const std::string name : {"INDEX.txt", "index.txt"}) {
    const Batch batch = first_batch(folder / "x.tar", {"--features=" + name + ":int64"});
    EXPECT_THAT(values_of<std::int64_t>(batch[name]), ElementsAre(0, 1));
  }
  const Batch bucketed =
      first_batch(folder / "x.tar", {"--features=INDEX.txt:bytes", "--bucket_boundaries=5"});
  EXPECT_THAT(texts_of(bucketed, "INDEX.txt"), ElementsAre("0", "1"));
}

TEST(WebDataset, ASamplesOneImageMayHaveAnyEnding) {
  const TempDir folder;
  write_file(folder / "x.tar", tar_file("a.jpg", "1") + tar_file("a.txt", "one") +
                                   tar_file("b.png", "2") + tar_file("b.txt", "two") + tar_end());
  const Batch batch = first_batch(folder / "x.tar");
  EXPECT_THAT(texts_of(batch, "jpg"), ElementsAre("1", "2"));
  EXPECT_THAT(texts_of(batch, "txt"), ElementsAre("one", "two"));
}

TEST(WebDataset, AMaskNeverStandsInForAMissingPhoto) {
  const TempDir folder;
  write_file(folder / "x.tar", tar_file("a.jpg", "photo") + tar_file("a.png", "mask") +
                                   tar_file("b.png", "mask") + tar_end());
  EXPECT_THAT(
      message_of<DataError>([&] { first_batch(folder / "x.tar", {"--features=jpg:bytes"}); }),
      HasSubstr("'b' has no .jpg"));
}

TEST(WebDataset, AFileThatTheFirstSampleLacksIsStillAFieldAndThatSampleIsBad) {
  const TempDir folder;
  write_file(folder / "x.tar", tar_file("a.jpg", "1") + tar_file("b.jpg", "2") +
                                   tar_file("b.txt", "two") + tar_end());
  EXPECT_THAT(message_of<DataError>([&] { first_batch(folder / "x.tar"); }),
              HasSubstr("'a' has no .txt"));
  EXPECT_THAT(texts_of(first_batch(folder / "x.tar", {"--on_error=skip"}), "txt"),
              ElementsAre("two"));
}

TEST(WebDataset, FilesThatAreNotNeighboursNameTheKeyAndTheRemedy) {
  const TempDir folder;
  write_file(folder / "x.tar",
             tar_file("a.txt", "1") + tar_file("b.txt", "2") + tar_file("a.json", "3") + tar_end());
  EXPECT_THAT(message_of<DataError>([&] { first_batch(folder / "x.tar"); }),
              AllOf(HasSubstr("record 0 at byte 0"), HasSubstr("'a' has no .json, only .txt"),
                    HasSubstr("tar --sort=name")));
  EXPECT_THAT(inspect(open_data(Strings{folder.path()})).warnings,
              ElementsAre(HasSubstr("--sort=name")));
}

TEST(WebDataset, ACutAnywhereIsReportedAndGivesOnlyWholeSamples) {
  const Strings all{"0: a=1 b=2", "x: a=1 b=2", "y: a=1 b=2"};
  const std::string tar = tar_sample("x") + tar_sample("y") + tar_end();
  const TempDir folder;
  write_file(folder / "0.tar", tar_sample("0") + tar_end());
  for (std::size_t size = 128; size <= 4096; size += 128) {
    write_file(folder / "1.tar", tar.substr(0, size));
    const Contents found = read_all(folder.path());
    EXPECT_THAT(found.problems,
                ElementsAre(AllOf(HasSubstr("1.tar: record"), HasSubstr("cut short"))))
        << size;
    // The last file of a sample has one byte, and then only padding.
    EXPECT_EQ(samples_in(found), Strings(all.begin(), all.begin() + 1 + (size + 511) / 2048))
        << size;
  }
  const std::string gzip = compressed(tar, "gzip");
  for (std::size_t size = 1; size < gzip.size(); size += size + 12 < gzip.size() ? 7 : 1) {
    write_file(folder / "1.tar", gzip.substr(0, size));
    const Contents found = read_all(folder.path());
    EXPECT_EQ(found.problems.size(), 1) << size;
    EXPECT_THAT(samples_in(found), ::testing::IsSubsetOf(all));
  }
}

TEST(WebDataset, ACorruptHeaderCostsOnlyItsSample) {
  for (const std::size_t header : {4096, 5120}) {
    const TempDir folder;
    std::string tar =
        tar_sample("v") + tar_sample("w") + tar_sample("x") + tar_sample("y") + tar_end();
    tar[header + 3] ^= 1;
    write_file(folder / "x.tar", tar);
    const Contents found = read_all(folder.path());
    EXPECT_THAT(samples_in(found), ElementsAre("v: a=1 b=2", "w: a=1 b=2", "y: a=1 b=2"));
    EXPECT_THAT(found.problems, ElementsAre(HasSubstr("at byte " + std::to_string(header))));
    EXPECT_THAT(read_all(read(folder.path()).shuffle_globally()).payloads,
                ::testing::UnorderedElementsAreArray(found.payloads));
  }
}

TEST(WebDataset, ASampleBesideDamageMayHaveAnotherKindOfImage) {
  const std::string first = tar_file("a.jpg", "1") + tar_file("a.png", "2");
  EXPECT_THAT(samples_in(read_bytes(first + tar_file("b.gif", "3") + tar_file("b.png", "4"))),
              ElementsAre("a: jpg=1 png=2", "b: gif=3 png=4"));
  EXPECT_THAT(samples_in(read_bytes(first + tar_file("b.gif", "3"))),
              ElementsAre("a: jpg=1 png=2"));
}

TEST(WebDataset, BucketsGoByTheFirstFileAndNotByTheKey) {
  const TempDir folder;
  write_file(folder / "x.tar", tar_file("a.txt", "1") + tar_file("b.txt", "long") +
                                   tar_file("c.txt", "2") + tar_file("d.txt", "long") + tar_end());
  const Batch batch = first_batch(folder.path(), {"--bucket_boundaries=3", "--batch_size=2"});
  EXPECT_THAT(texts_of(batch, "__key__"), ElementsAre("a", "c"));
}

TEST(WebDataset, ASampleWithAFileTwiceOrAboveTheLimitIsBadAndTheRestComes) {
  const TempDir folder;
  write_file(folder / "x.tar", tar_file("x.a", "") + tar_file("x.A", "") +
                                   tar_file("y.a", noise(5000, 1)) + tar_sample("z") + tar_end());
  const Contents found =
      read_all(Dataset(open_data(Strings{folder.path()}, {.limits = {.max_record_size = 4096}})));
  EXPECT_THAT(samples_in(found), ElementsAre("z: a=1 b=2"));
  EXPECT_THAT(found.problems,
              ElementsAre(HasSubstr("has .a twice"), HasSubstr("--max_record_size=4096")));
}

TEST(WebDataset, ARunResumesAfterEachKindOfDamage) {
  const TempDir folder;
  std::string tar = tar_sample("s") + tar_sample("t") + tar_file("u.a", noise(5000, 1)) +
                    tar_file("u.b", "") + tar_sample("v") + tar_sample("w") + tar_end();
  tar[2048] ^= 1;
  // So many come first that the state's last copy of the files' turns is at each record in turn.
  for (int before = 1019; before < 1024; ++before) {
    std::string first;
    for (int i = 0; i < before; ++i) first += tar_sample(std::to_string(i));
    write_file(folder / "x.tar", first + tar);
    const auto catalog = open_data(Strings{folder.path()}, {.limits = {.max_record_size = 4096}});
    Stream<Record> stream = Dataset(catalog).records().start({.on_error = OnError::skip});
    ASSERT_EQ(drain(stream, before + 2).size(), before + 2);
    const std::vector<Record> rest = collect(Dataset(catalog).records(), {.state = stream.save()});
    ASSERT_EQ(rest.size(), 1) << before;
    EXPECT_EQ(Example(rest[0].bytes.text()).at("__key__").as_bytes(), "w");
  }
}

TEST(WebDataset, AStreamThatExpandsTooMuchIsOneError) {
  const std::string zeros = compressed(std::string(std::size_t{8} << 20U, '\0'), "zstd");
  std::string bomb = compressed(tar_sample("x") + tar_sample("y"), "zstd");
  for (int i = 0; i < 10; ++i) bomb += zeros;
  EXPECT_THAT(read_bytes(bomb).problems, ElementsAre(HasSubstr("--max_expansion")));
}

TEST(Corpus, TarsHoldWhatWebdatasetReadFromThem) {
  if (!std::filesystem::exists(corpus())) GTEST_SKIP() << "no corpus";
  const auto expected = nlohmann::json::parse(read_file(corpus() / "expected.json"))["tar"];
  ASSERT_FALSE(expected.empty());
  for (const auto& [name, facts] : expected.items()) {
    SCOPED_TRACE(name);
    if (facts["samples"] == 0) {
      EXPECT_THAT(message_of<DataError>([&] { read_all(corpus() / name); }),
                  HasSubstr("holds no records"));
      continue;
    }
    const Contents found = read_all(corpus() / name);
    EXPECT_THAT(found.problems, ElementsAre());
    Strings keys;
    std::map<std::string, int> extensions;
    std::string joined;
    for (const std::string& payload : found.payloads) {
      for (const Feature& file : Example(payload).features()) {
        if (file.name() == "__key__") {
          keys.emplace_back(file.as_bytes());
        } else {
          ++extensions[std::string(file.name())];
          joined += file.as_bytes();
        }
      }
    }
    EXPECT_EQ(nlohmann::json(keys), facts["keys"]);
    EXPECT_EQ(nlohmann::json(extensions), facts["extensions"]);
    EXPECT_EQ(sha256(joined), facts["payload_sha256"].get<std::string>());
  }
}

}  // namespace
}  // namespace stoker::testing
