#include "stoker/pipeline/input/tokens.h"

#include <string>

#include "stoker/pipeline/input/options/table/groups.h"
#include "stoker/pipeline/io/parse_value.h"
#include "stoker/runtime/error.h"

namespace stoker::detail::option_groups {
namespace {

using namespace option_types;

OptionType eos_token_type() {
  return {.placeholder = "N|none",
          .python = R"(int | Literal["none"])",
          .parse =
              [](InputOptions& options, std::string_view given) {
                std::int64_t& token = options.tokens.eos_token.emplace(text::no_token);
                if (given == "none") return;
                parse_value(given, token);
                if (token < 0) throw ConfigError("it must be a token's number, or none");
              },
          .print = [](const InputOptions& options) -> std::string {
            const std::optional<std::int64_t>& token = options.tokens.eos_token;
            if (!token) return "";
            return token == text::no_token ? "none" : std::to_string(*token);
          }};
}

OptionType packing_type() {
  return indexed_word(
      {"concat", "first_fit"},
      [](InputOptions& options, std::size_t index) {
        options.tokens.packing = static_cast<text::Packing>(index);
      },
      [](const InputOptions& options) { return static_cast<std::size_t>(options.tokens.packing); });
}

}  // namespace

OptionGroup tokens() {
  using Tokens = text::Options;
  constexpr auto own = &InputOptions::tokens;
  const Requirement rows{"has no use without a sequence_length", packs_tokens};
  return {
      .topic = Topic::tokens,
      .heading = "Tokens",
      .options = {
          {.name = "sequence_length",
           .type = number({own, &Tokens::sequence_length}),
           .help = "Packs tokens into rows of this many, with the fields `input_ids`, `labels`, "
                   "`position_ids` and `segment_ids`.",
           .details =
               "`segment_ids` is int32, and the other fields are int64. A segment is one "
               "document's part of a row. Each token is in exactly one row of its epoch. Without "
               "this option, each document is one padded row of `input_ids`.\n\n"
               "The packed rows are one sequence, which the workers only divide, so a state "
               "resumes on any number of workers. Every worker therefore tokenizes all the text. "
               "With `--shard=files` each tokenizes only its own files, and there is no longer one "
               "sequence.\n\n"
               "The commands have no tokenizer, so they need stored tokens. Megatron's files can "
               "be named by either file, by their prefix or by their folder. `stoker bench` counts "
               "the tokens, the padding, the documents, and the documents that were split.",
           .by_default = "no packing",
           .see = "language.md#what-a-batch-holds"},
          {.name = "packing",
           .type = packing_type(),
           .help = "`concat` joins the documents and cuts them wherever a row is full. `first_fit` "
                   "keeps each whole that fits a row, and pads.",
           .details =
               "With `concat`, a long document goes on in the next rows, and only an epoch's last "
               "row is padded.\n\n"
               "`first_fit` puts each document into the first of 64 open rows that has room. When "
               "none has, the oldest row is padded and delivered. A document that is longer than a "
               "row is cut into full rows, and its rest is placed like a document.\n\n"
               "Documents are shuffled first, and then packed. Files of tokens under `concat` are "
               "the exception: they are cut into rows as they lie, and those rows are permuted in "
               "each epoch. With `first_fit`, each worker reads Megatron's whole index, but only "
               "its own rows' tokens.",
           .needs = rows,
           .see = "language.md#fine-tune-on-prompts-and-answers"},
          {.name = "eos_token",
           .type = eos_token_type(),
           .help = "Added to each document that does not end with it. In a file with no index it "
                   "separates the documents.",
           .details = "In a file of tokens, the first documents decide for all whether it is "
                      "added, because the lengths must be known without reading the file. A state "
                      "that was saved with another `eos_token` is refused.",
           .by_default = "the tokenizer's, if it has one",
           .applies_to = {Trait::tokens}},
          {.name = "pad_token",
           .type = number({own, &Tokens::pad_token}),
           .help = "Fills `input_ids` where a row is not full.",
           .needs = rows},
          {.name = "shift_labels",
           .type = on_off({own, &Tokens::shift_labels}),
           .help = "Makes each label the next token. Otherwise it is the token itself, as "
                   "transformers takes it.",
           .needs = rows},
          {.name = "text_field",
           .type = option_types::text("NAME", {own, &Tokens::text_field}),
           .help = "The column with the text or the ids.",
           .details = "The usual names include `input_ids`, `tokens`, `text` and `content`. "
                      "Padding that an `attention_mask` marks is dropped.",
           .by_default = "the usual one, or else the only one that could",
           .applies_to = {Trait::tokens},
           .see = "language.md#pretrain-on-text"},
          {.name = "prompt_field",
           .type = option_types::text("NAME", {own, &Tokens::prompt_field}),
           .help = "A column that goes before it, and has no loss.",
           .details = "The prompt and the text are tokenized separately, and the prompt gets the "
                      "label -100.",
           .by_default = "`prompt`, beside a `completion`",
           .applies_to = {Trait::tokens},
           .see = "language.md#fine-tune-on-prompts-and-answers"},
          {.name = "mask_prompts",
           .type = on_off({own, &Tokens::mask_prompts}),
           .help = "Gives the label -100 to prompts, and to what a column such as `labels` or "
                   "`completion_mask` leaves out.",
           .details = "Beside a column of ids, a token is left out if it has -100 in `labels`, or "
                      "0 in `completion_mask`, `assistant_masks` or `loss_mask`. "
                      "`--nomask_prompts` keeps every label.",
           .applies_to = {Trait::tokens},
           .see = "language.md#fine-tune-on-prompts-and-answers"},
          {.name = "weigh_by",
           .type = choice({"tokens", "documents"}, &InputOptions::weigh_by),
           .help = "What `--data_weights` are shares of.",
           .details = "With `tokens`, each source is packed by itself, and the rows are mixed. "
                      "With `documents`, the documents are mixed and then packed together. The "
                      "statistics give each source's true share.\n\n"
                      "Where no index gives a source's number of rows, the length of the mixture's "
                      "epoch is estimated from its first 2,048 documents. That estimate only "
                      "decides where one loop ends and the next goes on.",
           .needs = {"has no use without data_weights and a sequence_length",
                     [](const InputOptions& options) {
                       return packs_tokens(options) && !options.data_weights.empty();
                     }},
           .see = "language.md#mix-several-sources"}}};
}

}  // namespace stoker::detail::option_groups
