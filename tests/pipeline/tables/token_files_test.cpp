#include <algorithm>
#include <fstream>

#include "stoker/pipeline/text/megatron_writer.h"
#include "stoker/runtime/state/state.h"
#include "tests/pipeline/tables/documents.h"

namespace stoker::testing {
namespace {

template <class Number>
std::string stored_as(const std::vector<Number>& numbers) {
  return {reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(Number)};
}

// Megatron's index of uint16, where `bounds` say which sequences make each document.
std::string megatron_index(const std::vector<std::int32_t>& lengths, const Numbers& bounds) {
  Numbers offsets;
  for (std::int64_t end = 0; const std::int64_t length : lengths)
    offsets.push_back(std::exchange(end, end + 2 * length));
  return std::string("MMIDIDX\0\0", 9) + stored_as(Numbers{1}) + "\x08" +
         stored_as(Numbers{std::ssize(lengths), std::ssize(bounds)}) + stored_as(lengths) +
         stored_as(offsets) + stored_as(bounds);
}

class TokenFiles : public TableTest {
 protected:
  void write(const std::string& prefix, const Documents& documents) const {
    text::MegatronWriter writer(dir / prefix);
    for (const std::vector<text::Token>& one : documents) writer.add(one);
    writer.commit();
  }
  /// The documents as uint16, each with the token 1 after it.
  static std::string stream_of(const Documents& documents) {
    std::vector<std::uint16_t> all;
    for (const std::vector<text::Token>& one : documents) {
      all.insert(all.end(), one.begin(), one.end());
      all.push_back(1);
    }
    return stored_as(all);
  }
};

TEST_F(TokenFiles, WriterGivesMegatronsBytes) {
  write("a", {{5, 6}, {}, {7}});
  EXPECT_EQ(read_file(dir / "a.bin"), stored_as<std::uint16_t>({5, 6, 7}));
  EXPECT_EQ(read_file(dir / "a.idx"), megatron_index({2, 0, 1}, {0, 1, 2, 3}));
  write("a", {{5, 6}, {70'000}});
  EXPECT_EQ(read_file(dir / "a.bin"), stored_as<std::int32_t>({5, 6, 70'000}));
  EXPECT_THAT(values_of<std::int64_t>(first_batch(dir / "a")["input_ids"]),
              ElementsAre(5, 6, 70'000, 0));
}

// A column of ids is packed by other code than files are.
TEST_F(TokenFiles, EveryKindGivesTheRowsOfAColumnOfIds) {
  const Documents documents = numbered_documents(1200);
  const std::string stream = stream_of(documents);
  const auto count = static_cast<std::int32_t>(stream.size() / 2);
  std::filesystem::create_directory(dir / "two");
  write("two/a", {documents.begin(), documents.begin() + 700});
  write("two/b", {documents.begin() + 700, documents.end()});
  std::string header =
      "{'descr': '<u2', 'fortran_order': False, 'shape': (" + std::to_string(count) + ",), }";
  header.resize(117, ' ');
  const std::vector<Strings> sources{
      {"--data=" + (dir / "two")},
      {"--data=" + saved(stream, "nano.bin"), "--token_dtype=uint16"},
      {"--data=" +
       saved(stored_as<std::int32_t>({20240520, 1, count}) + std::string(1012, 0) + stream,
             "llm.bin")},
      {"--data=" +
       saved(std::string("\x93NUMPY\1\0\x76\0", 10) + header + "\n" + stream, "a.npy")}};
  const std::string column = "--data=" + saved(as_json_lines(documents), "a.jsonl");
  for (const char* packing : {"--packing=concat", "--packing=first_fit"}) {
    const Strings flags{packing, "--nois_training", "--sequence_length=16", "--eos_token=1",
                        "--shift_labels"};
    for (const char* field : {"input_ids", "labels", "position_ids"}) {
      const Numbers expected = column_of(with(flags, {column}), field);
      for (const Strings& source : sources)
        EXPECT_EQ(column_of(with(flags, source), field), expected) << source[0] << packing << field;
    }
  }
}

TEST_F(TokenFiles, ShuffledRowsHaveEachTokenOnceAndResume) {
  const Documents documents = numbered_documents(400);
  write("a", documents);
  saved(stream_of(documents), "nano.bin");
  for (const char* packing : {"--packing=concat", "--packing=first_fit"}) {
    for (const char* name : {"a.bin", "nano.bin"}) {
      const Strings flags{
          "--data=" + (dir / name), packing,          "--sequence_length=16", "--eos_token=1",
          "--token_dtype=uint16",   "--num_epochs=1", "--common_queue_min=20"};
      EXPECT_EQ(tally_of(flags), tally_of(documents));
      EXPECT_NE(column_of(flags, "input_ids"),
                column_of(with(flags, {"--noshuffle"}), "input_ids"));
      expect_resumes(flags, "input_ids");
    }
  }
}

TEST_F(TokenFiles, DocumentMayBeSeveralSequencesAndKeepsItsOwnEnd) {
  saved(stored_as<std::uint16_t>({5, 6, 1, 7, 1}), "a.bin");
  saved(megatron_index({1, 2, 2}, {0, 2, 3}), "a.idx");
  const Batch batch = first_batch(dir.path(), {"--sequence_length=6", "--eos_token=1"});
  EXPECT_THAT(values_of<std::int32_t>(batch["segment_ids"]), ElementsAre(1, 1, 1, 2, 2, 0));
}

TEST_F(TokenFiles, WorkerReadsOnlyItsOwnRows) {
  constexpr std::size_t bytes = std::size_t{8} << 20U;
  write("a", Documents(bytes / 2 / 4096, std::vector<text::Token>(4096, 7)));
  for (const char* packing : {"--packing=concat", "--packing=first_fit"}) {
    const std::size_t before = bytes_read_so_far();
    const Numbers own = column_of({"--data=" + dir.path(), packing, "--sequence_length=1024",
                                   "--num_epochs=1", "--worker_replicas=16", "--task=3"},
                                  "input_ids");
    EXPECT_EQ(own.size(), bytes / 2 / 16);
    EXPECT_LT(bytes_read_so_far() - before, bytes / 12 + content_sample_bytes);
  }
}

// The file is sparse, and the state is one that was saved at the start, with its row replaced.
TEST_F(TokenFiles, ResumeATrillionTokensInReadsNextToNothing) {
  constexpr std::int64_t documents = 1'100'000;
  constexpr std::int64_t each = 1'000'000;
  constexpr std::int64_t row = 1'000'000'000'000 / 2048;
  saved(megatron_index(std::vector<std::int32_t>(documents, each), count_to(documents + 1)),
        "a.idx");
  std::error_code too_large;
  std::filesystem::resize_file(saved("", "a.bin"), 2 * documents * each, too_large);
  if (too_large) GTEST_SKIP() << "this file system has no such sparse files";
  std::fstream(dir / "a.bin").seekp(2 * row * 2048) << stored_as<std::uint16_t>({42, 43});

  const Strings flags{"--data=" + dir.path(), "--sequence_length=2048", "--batch_size=1",
                      "--noshuffle", "--memory_budget=1M"};
  std::string state = start_flags(flags).save();
  state.replace(state.find("next 0"), 6, "next " + std::to_string(row));
  state.erase(state.rfind("check "));
  state += "check " + std::to_string(detail::stable_hash(state)) + "\n";
  const std::size_t before = bytes_read_so_far();
  Stream<Batch> batches = start_flags(flags, state);
  const Numbers ids = column_of(batches, "input_ids", 1);
  EXPECT_THAT(Numbers(ids.begin(), ids.begin() + 3), ElementsAre(42, 43, 0));
  EXPECT_LT(bytes_read_so_far() - before, std::size_t{2} << 20U);
}

// Each stored state is from after 40 batches, and the ids are those that came next.
TEST_F(TokenFiles, StoredStatesGoOnWithTheSameRows) {
  write("a", numbered_documents(300));
  const std::map<std::string, Numbers> next{
      {"concat",
       {1844, 1845, 1846, 1847, 1848, 1849, 1850, 1, 1072, 1073, 1074, 1075, 1076, 1077, 1078, 1}},
      {"first_fit",
       {2211, 2212, 2213, 2214, 2215, 2216, 2217, 2218, 2271, 2272, 2273, 2274, 2275, 2276, 2277,
        2278}}};
  for (const auto& [packing, expected] : next) {
    const Strings flags{"--data=" + dir.path(),
                        "--sequence_length=8",
                        "--eos_token=1",
                        "--batch_size=2",
                        "--seed=7",
                        "--packing=" + packing};
    Stream<Batch> batches =
        start_flags(flags, read_file(test_data("state-v2-" + packing + ".txt")));
    EXPECT_EQ(column_of(batches, "input_ids", 1), expected) << packing;
  }
}

TEST_F(TokenFiles, WhatIsDamagedOrUnknownIsNamed) {
  const auto failure = [&](const char* name, const Strings& flags = {}) {
    return failure_of<Error>(with({"--data=" + (dir / name), "--sequence_length=4"}, flags));
  };
  saved(stored_as<std::uint16_t>({5, 6, 7}), "a.bin");
  EXPECT_THAT(failure("a.bin"), HasSubstr("--token_dtype=uint16"));
  EXPECT_THAT(failure("a.bin", {"--token_dtype=uint32"}), HasSubstr("no whole number of uint32"));
  EXPECT_THAT(failure("a.bin", {"--token_dtype=uint16", "--packing=first_fit"}),
              HasSubstr("as eos_token"));
  const std::string index = megatron_index({2, 1}, {0, 1, 2});
  saved(megatron_index({2, 2}, {0, 1, 2}), "a.idx");
  EXPECT_THAT(failure("a.bin"), HasSubstr("by its index it should have 8"));
  for (std::size_t at = 0; at < index.size(); ++at) {
    std::string damaged = index;
    damaged[at] = static_cast<char>(damaged[at] ^ 0x40);
    saved(damaged, "a.idx");
    EXPECT_NE(failure("a.bin"), "(nothing was thrown)") << at;
  }
}

TEST_F(TokenFiles, MegatronsOwnFileIsRead) {
  if (!std::filesystem::exists(corpus() / "megatron")) GTEST_SKIP() << "there is no corpus";
  const Numbers ids = column_of(
      {"--data=" + (corpus() / "megatron").string(), "--nois_training", "--sequence_length=1024"},
      "input_ids");
  const std::string stored =
      read_file(corpus() / "megatron/meg-gpt2-openwebtext_text_document.bin");
  EXPECT_EQ(stored_as(std::vector<std::uint16_t>(ids.begin(), ids.end())).substr(0, stored.size()),
            stored);
  EXPECT_LT(ids.size() - stored.size() / 2, 1024);
}

}  // namespace
}  // namespace stoker::testing
