#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "stoker/pipeline/text/tokenizer.h"

namespace stoker::text {

/// As `Options::eos_token`: documents are left as they are, whatever the tokenizer's default.
inline constexpr std::int64_t no_token = -1;

/// The label of a place that has no loss, as PyTorch and transformers take it.
inline constexpr std::int64_t ignored_label = -100;

enum class Packing : std::uint8_t {
  /// Joins the documents, and cuts them wherever a row is full.
  concat,
  /// Puts each document into the first of 64 open rows that has room. Only one that is longer than
  /// a row is cut: into full rows, and a rest that is placed like a document.
  first_fit,
};

/// How records become documents of tokens, and those rows.
struct Options {
  /// The tokens in a row.
  std::uint64_t sequence_length = 0;
  Packing packing = Packing::concat;
  /// For text. A column of ids and a file of tokens need none.
  std::shared_ptr<const Tokenizer> tokenizer;
  /// It is added to each document that does not end with it. In a file with no index it is what
  /// separates the documents. By default it is the tokenizer's, if that has one.
  std::optional<std::int64_t> eos_token;
  /// Fills `input_ids` where a row is not full.
  std::int64_t pad_token = 0;
  /// Makes each label the next token. Otherwise it is the token itself, and the model shifts it.
  bool shift_labels = false;

  /// The field with the text or the ids. Empty takes the usual one, or else the only one.
  std::string text_field;
  /// A field of the same kind that goes before it. Empty takes `prompt` beside a `completion`.
  std::string prompt_field;
  /// Leaves out of the loss the prompt, and what a column of ids has beside it to that end:
  /// `labels` of -100, or a `completion_mask`, `assistant_masks` or `loss_mask` of 0.
  bool mask_prompts = true;
};

}  // namespace stoker::text
