#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "stoker/pipeline/dataset.h"
#include "stoker/pipeline/text/options.h"

// Tokens for language models:
//
//     const text::Options options{.sequence_length = 2048, .tokenizer = tokenizer};
//     auto batches = text::pack(stoker::read("corpus/").shuffle(), options)
//                        .map(text::rows())
//                        .batch_share({.batch_size = 8, .worker_replicas = 4, .task = rank})
//                        .start();

namespace stoker::text {

/// Replaces each record by its tokens, as the field `input_ids`. It has no use for the options of
/// rows. Throws ConfigError if the data has neither ids, nor text and a tokenizer.
Dataset tokenize(Dataset records, const Options& options);

/// Replaces documents by rows, and tokenizes them first unless that has been done. Each token is in
/// one row of its epoch, whose last rows are padded. To mix data sets by their tokens, pack each
/// and mix the results.
///
/// With `Packing::concat`, files of tokens are cut into rows as they lie, and a shuffle before this
/// permutes those rows.
Dataset pack(Dataset documents, const Options& options);

/// Writes rows that `pack` has made. Each field has `sequence_length` values:
///
/// - `input_ids` (int64).
/// - `labels` (int64), which are `ignored_label` for padding and prompts, and where the token
///   before, or with `shift_labels` the token after, would be another document's.
/// - `position_ids` (int64), which start at 0 with each segment, and are 0 in the padding.
/// - `segment_ids` (int32), which count a row's documents from 1, and are 0 in the padding.
std::shared_ptr<const Transform> rows();

/// What `rows` has written for one worker, which is a few batches more than were delivered.
struct TokenStatistics {
  std::uint64_t tokens = 0;
  std::uint64_t padding = 0;
  /// How many begin in those rows, and how many of them go on in another.
  std::uint64_t documents = 0;
  std::uint64_t split_documents = 0;
  /// By `Identity::source`, up to the last that has any.
  std::vector<std::uint64_t> tokens_of_sources;
};

TokenStatistics token_statistics(const Statistics& statistics);

}  // namespace stoker::text
