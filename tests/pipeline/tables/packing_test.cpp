#include <algorithm>
#include <atomic>

#include "tests/pipeline/tables/documents.h"

namespace stoker::testing {
namespace {

constexpr std::int64_t no_loss = text::ignored_label;

class Packing : public TableTest {
 protected:
  Batch rows(const std::string& lines, const Strings& flags) const {
    return first_batch(saved(lines, "a.jsonl"), flags);
  }
  Strings corpus_flags(const std::string& packing) const {
    const Documents all = numbered_documents(400);
    saved(as_json_lines({all.begin(), all.begin() + 150}), "a.jsonl");
    saved(as_json_lines({all.begin() + 150, all.end()}), "b.jsonl");
    return {"--data=" + dir.path(), "--sequence_length=16", "--eos_token=1", "--packing=" + packing,
            "--common_queue_min=20"};
  }
};

// Each byte is a token.
class Bytes final : public text::Tokenizer {
 public:
  Traits traits() const override { return {.before = {2}, .eos_token = 1}; }

  std::vector<std::vector<text::Token>> encode(std::span<const std::string_view> texts,
                                               const std::stop_token& /*stop*/) const override {
    ++calls;
    std::vector<std::vector<text::Token>> all;
    for (const std::string_view one : texts) {
      if (one == "bad") throw DataError("it cannot be tokenized");
      all.emplace_back(one.begin(), one.end());
    }
    return all;
  }

  mutable std::atomic<int> calls = 0;
};

TEST_F(Packing, ConcatCutsWhereverARowIsFull) {
  const std::string lines = as_json_lines({{10, 11}, {12, 13, 14, 1}, {15}});
  const Strings flags{"--sequence_length=5", "--eos_token=1", "--pad_token=9"};
  const Batch batch = rows(lines, flags);
  EXPECT_THAT(values_of<std::int64_t>(batch["input_ids"]),
              ElementsAre(10, 11, 1, 12, 13, 14, 1, 15, 1, 9));
  EXPECT_THAT(values_of<std::int64_t>(batch["position_ids"]),
              ElementsAre(0, 1, 2, 0, 1, 0, 1, 0, 1, 0));
  EXPECT_THAT(values_of<std::int32_t>(batch["segment_ids"]),
              ElementsAre(1, 1, 1, 2, 2, 1, 1, 2, 2, 0));
  EXPECT_THAT(values_of<std::int64_t>(batch["labels"]),
              ElementsAre(no_loss, 11, 1, no_loss, 13, no_loss, 1, no_loss, 1, no_loss));
  EXPECT_THAT(values_of<std::int64_t>(rows(lines, with(flags, {"--shift_labels"}))["labels"]),
              ElementsAre(11, 1, no_loss, 13, 14, 1, no_loss, 1, no_loss, no_loss));
}

TEST_F(Packing, FirstFitCutsOnlyWhatIsLongerThanARow) {
  saved(as_json_lines({{10, 11, 12}, {13, 14}, {15}, {16, 17, 18, 19, 20}}), "a.jsonl");
  Stream<Batch> batches = start_flags(
      {"--data=" + dir.path(), "--nois_training", "--sequence_length=4", "--packing=first_fit"});
  EXPECT_THAT(column_of(batches, "input_ids"),
              ElementsAre(10, 11, 12, 15, 16, 17, 18, 19, 13, 14, 20, 0));
  const text::TokenStatistics counts = text::token_statistics(batches.statistics());
  EXPECT_THAT(
      (std::vector{counts.tokens, counts.padding, counts.documents, counts.split_documents}),
      ElementsAre(11, 1, 4, 1));
}

TEST_F(Packing, NoTokenIsLostOrRepeatedInAnEpoch) {
  for (const char* packing : {"concat", "first_fit"}) {
    const Strings flags = with(corpus_flags(packing), {"--batch_size=1"});
    EXPECT_EQ(tally_of(with(flags, {"--num_epochs=1"})), tally_of(numbered_documents(400)));
    // The first epoch's rows are the same if others follow.
    const Numbers first = column_of(with(flags, {"--num_epochs=1"}), "input_ids");
    Stream<Batch> endless_run =
        start_flags(with(flags, {"--memory_budget=100K", "--num_readers=1"}));
    EXPECT_EQ(column_of(endless_run, "input_ids", first.size() / 16), first);
  }
}

TEST_F(Packing, ResumesOnAnyNumberOfWorkers) {
  for (const char* packing : {"concat", "first_fit"})
    expect_resumes(with(corpus_flags(packing), {"--num_epochs=2"}), "input_ids");
}

TEST_F(Packing, ResumesAtEveryRow) {
  const Strings flags =
      with(corpus_flags("first_fit"), {"--num_epochs=2", "--batch_size=1", "--sequence_length=64"});
  const Numbers whole = column_of(flags, "input_ids");
  Numbers pieced;
  for (std::string state; pieced.size() < whole.size();) {
    Stream<Batch> batches = start_flags(flags, state);
    const Numbers row = column_of(batches, "input_ids", 1);
    ASSERT_FALSE(row.empty());
    pieced.insert(pieced.end(), row.begin(), row.end());
    state = batches.save();
  }
  EXPECT_EQ(pieced, whole);
}

TEST_F(Packing, StateOfOtherTokensIsRefused) {
  const Strings flags = with(corpus_flags("first_fit"), {"--num_epochs=1"});
  Stream<Batch> batches = start_flags(flags);
  drain(batches, 2);
  const auto refusal_with = [&](const std::string& flag) {
    return message_of<StateMismatch>(
        [&] { column_of(with(flags, {flag}), "input_ids", batches.save()); });
  };
  EXPECT_THAT(refusal_with("--sequence_length=8"), HasSubstr("sequence_length"));
  EXPECT_THAT(refusal_with("--eos_token=none"), HasSubstr("eos_token"));
}

TEST_F(Packing, MixturesWeighTokensOrDocuments) {
  saved(as_json_lines(Documents(50, std::vector<text::Token>(3, 5))), "short.jsonl");
  saved(as_json_lines(Documents(50, std::vector<text::Token>(27, 6))), "long.jsonl");
  const Strings flags{"--data=" + (dir / "short.jsonl"), "--data=" + (dir / "long.jsonl"),
                      "--data_weights=1,1", "--sequence_length=6", "--num_epochs=8"};
  for (const auto& [unit, expected] : {std::pair("tokens", 0.5), std::pair("documents", 0.1)}) {
    const Strings own = with(flags, {std::string("--weigh_by=") + unit});
    Stream<Batch> batches = start_flags(own);
    const Numbers ids = column_of(batches, "input_ids");
    const std::vector<std::uint64_t> counted =
        text::token_statistics(batches.statistics()).tokens_of_sources;
    EXPECT_THAT(counted, ElementsAre(std::ranges::count(ids, 5), std::ranges::count(ids, 6)));
    EXPECT_NEAR(static_cast<double>(counted[0]) / static_cast<double>(ids.size()), expected, 0.04);
    expect_resumes(with(own, {"--num_epochs=1"}), "input_ids");
  }
}

TEST_F(Packing, ColumnsBesideTheIdsMaskAndUnpad) {
  for (
      const char* line :
      {R"({"input_ids": [5, 6, 7], "labels": [-100, -100, 7]})",
       R"({"input_ids": [5, 6, 7], "completion_mask": [0, 0, 1]})",
       R"({"input_ids": [0, 5, 6, 7], "attention_mask": [0, 1, 1, 1], "loss_mask": [true, false, false, true]})",
       R"({"prompt_ids": [5, 6], "completion_ids": [7]})"}) {
    const Strings flags{"--sequence_length=4", "--eos_token=1"};
    EXPECT_THAT(values_of<std::int64_t>(rows(line, flags)["labels"]),
                ElementsAre(no_loss, no_loss, 7, 1))
        << line;
    EXPECT_THAT(values_of<std::int64_t>(rows(line, with(flags, {"--nomask_prompts"}))["labels"]),
                ElementsAre(no_loss, 6, 7, 1));
  }
  const auto failure = [&](const char* line) {
    return failure_of({"--data=" + saved(line, "a.jsonl"), "--sequence_length=4"});
  };
  EXPECT_THAT(failure(R"({"input_ids": [5, 6], "labels": [6, 7]})"),
              HasSubstr("'labels' is not the ids"));
  EXPECT_THAT(failure(R"({"input_ids": [5, -1]})"), HasSubstr("the token -1"));
}

TEST_F(Packing, HostsTokenizerGetsManyTextsAndItsErrorsAreLocated) {
  std::string lines;
  for (int i = 0; i < 5000; ++i)
    lines += i == 700 ? R"({"prompt": "a", "completion": "bad"})"
                        "\n"
                      : R"({"prompt": "a", "completion": "b"})"
                        "\n";
  const auto tokenizer = std::make_shared<Bytes>();
  Strings skipped;
  Stream<Batch> batches =
      text::pack(read(saved(lines, "a.jsonl")), {.sequence_length = 4, .tokenizer = tokenizer})
          .map(text::rows())
          .batch(5000)
          .start({.on_error = OnError::skip,
                  .on_skip = [&](const DataError& error) { skipped.emplace_back(error.what()); }});
  const Batch batch = batches.next().value_or(Batch());
  ASSERT_EQ(batch.size(), 4999);
  EXPECT_THAT(values_of<std::int64_t>(batch["input_ids"].slice(0, 1)), ElementsAre(2, 'a', 'b', 1));
  EXPECT_THAT(values_of<std::int64_t>(batch["labels"].slice(0, 1)),
              ElementsAre(no_loss, no_loss, 'b', 1));
  EXPECT_THAT(skipped,
              ElementsAre(AllOf(HasSubstr("record 700"), HasSubstr("cannot be tokenized"))));
  EXPECT_LT(tokenizer->calls, 2500);
}

TEST_F(Packing, WhatCannotWorkIsRefused) {
  const auto refused = [&](const char* line, const Strings& flags) {
    return failure_of<Error>(with({"--data=" + saved(line, "a.jsonl")}, flags));
  };
  EXPECT_THAT(refused(R"({"text": "a"})", {"--sequence_length=4"}), HasSubstr("needs a tokenizer"));
  EXPECT_THAT(refused(R"({"a": [1], "b": [2]})", {"--sequence_length=4"}),
              HasSubstr("--text_field=a, or --text_field=b"));
  EXPECT_THAT(refused(R"({"id": "7", "messages": [{"content": "a"}]})", {"--sequence_length=4"}),
              HasSubstr("chat template"));
  EXPECT_THAT(refused(R"({"a": [1]})", {"--eos_token=1"}), HasSubstr("eos_token is for tokens"));
  EXPECT_THAT(refused(R"({"a": [1]})", {"--packing=first_fit"}),
              HasSubstr("without a sequence_length"));
  EXPECT_THAT(refused(R"({"a": [1]})", {"--sequence_length=4", "--features=a:int64[?]"}),
              HasSubstr("features has no use"));
}

}  // namespace
}  // namespace stoker::testing
