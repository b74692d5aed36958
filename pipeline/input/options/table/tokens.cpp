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
           .by_default = "no packing",
           .see = "tokens.md#packing"},
          {.name = "packing",
           .type = packing_type(),
           .help = "`concat` joins the documents and cuts them wherever a row is full. `first_fit` "
                   "keeps each whole that fits a row, and pads.",
           .needs = rows,
           .see = "tokens.md#packing"},
          {.name = "eos_token",
           .type = eos_token_type(),
           .help = "Added to each document that does not end with it. In a file with no index it "
                   "separates the documents.",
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
           .by_default = "the usual one, or else the only one that could",
           .applies_to = {Trait::tokens},
           .see = "tokens.md#sources"},
          {.name = "prompt_field",
           .type = option_types::text("NAME", {own, &Tokens::prompt_field}),
           .help = "A column that goes before it, and has no loss.",
           .by_default = "`prompt`, beside a `completion`",
           .applies_to = {Trait::tokens},
           .see = "tokens.md#fine-tuning"},
          {.name = "mask_prompts",
           .type = on_off({own, &Tokens::mask_prompts}),
           .help = "Gives the label -100 to prompts, and to what a column such as `labels` or "
                   "`completion_mask` leaves out.",
           .applies_to = {Trait::tokens},
           .see = "tokens.md#fine-tuning"},
          {.name = "weigh_by",
           .type = choice({"tokens", "documents"}, &InputOptions::weigh_by),
           .help = "What `--data_weights` are shares of.",
           .needs = {"has no use without data_weights and a sequence_length",
                     [](const InputOptions& options) {
                       return packs_tokens(options) && !options.data_weights.empty();
                     }},
           .see = "tokens.md#mixtures"}}};
}

}  // namespace stoker::detail::option_groups
