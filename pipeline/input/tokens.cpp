#include "stoker/pipeline/input/tokens.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <utility>

#include <fmt/format.h>

#include "stoker/pipeline/dataset/mixture.h"
#include "stoker/pipeline/text/document_reader.h"
#include "stoker/pipeline/text/packing.h"
#include "stoker/pipeline/text/token_catalog.h"

namespace stoker::detail {
namespace {

const RunOptions past_bad_records{.on_error = OnError::skip, .max_errors = UINT64_MAX};

// As `Packing::concat` would cut them, before anything is held out.
std::optional<std::uint64_t> rows_by_index(const InputOptions& options,
                                           const std::shared_ptr<const Catalog>& source) {
  if (!text::detail::as_token_catalog(source)) return std::nullopt;
  text::Options cuts = options.tokens;
  cuts.packing = text::Packing::concat;
  return text::pack(Dataset(source), cuts).catalog()->info().records;
}

double mean_length(const InputOptions& options, const std::shared_ptr<const Catalog>& source) {
  constexpr double most_documents = 2048;
  auto documents =
      text::tokenize(Dataset(source), options.tokens).records().start(past_bad_records);
  double count = 0;
  double tokens = 0;
  while (count < most_documents) {
    check_not_stopped(options.stop);
    const Next<Record> next = documents.next_for(std::chrono::milliseconds(50));
    if (next.ended) break;
    if (!next.value) continue;
    tokens += static_cast<double>(text::detail::tokens_in(next.value->bytes).size());
    ++count;
  }
  return tokens / std::max(count, 1.0);
}

}  // namespace

void check_tokens(const InputOptions& options, const std::shared_ptr<const Catalog>& data) {
  if (!makes_tokens(options)) return;
  if (!options.features.empty()) {
    throw ConfigError(
        "features has no use beside sequence_length or a tokenizer, which make fields of their "
        "own. "
        "text_field chooses the column.");
  }
  const auto has_text = [&](const std::shared_ptr<const Catalog>& source) {
    return !text::detail::as_token_catalog(source) &&
           text::detail::DocumentFields(source->info(), options.tokens).is_text;
  };
  if (options.tokens.tokenizer && std::ranges::none_of(leaves_of(data), has_text)) {
    throw ConfigError(
        fmt::format("the tokenizer has no use, since {} has tokens already. Leave it out, and give "
                    "eos_token if "
                    "the documents need one.",
                    data->name()));
  }
}

Dataset as_tokens(Dataset records, const InputOptions& options) {
  if (packs_tokens(options)) return text::pack(std::move(records), options.tokens);
  return makes_tokens(options) ? text::tokenize(std::move(records), options.tokens)
                               : std::move(records);
}

std::optional<std::uint64_t> known_rows(const InputOptions& options,
                                        const std::shared_ptr<const Catalog>& data) {
  const bool mixes_documents = data->has_parts() && options.weigh_by == WeighBy::documents;
  if (!packs_tokens(options) || options.tokens.packing != text::Packing::concat ||
      options.validation_split > 0 || mixes_documents)
    return std::nullopt;
  std::uint64_t rows = 0;
  for (const std::shared_ptr<const Catalog>& source : leaves_of(data)) {
    const std::optional<std::uint64_t> own = rows_by_index(options, source);
    if (!own) return std::nullopt;
    rows += *own;
  }
  return rows;
}

std::uint64_t estimated_rows(const InputOptions& options,
                             const std::shared_ptr<const Catalog>& data) {
  std::uint64_t rows = 0;
  for (const std::shared_ptr<const Catalog>& source : leaves_of(data)) {
    double own = 0;
    if (const std::optional<std::uint64_t> cut = rows_by_index(options, source)) {
      own = static_cast<double>(*cut) * (1 - options.validation_split);
    } else {
      own = static_cast<double>(count_records(options, *source, past_bad_records)) *
            mean_length(options, source) / static_cast<double>(options.tokens.sequence_length);
    }
    rows += static_cast<std::uint64_t>(std::ceil(own));
  }
  return rows;
}

std::string token_words(const InputOptions& options) {
  const std::optional<text::Token> eos = text::detail::eos_of(options.tokens);
  return fmt::format("as rows of {} tokens, packed by {}, with {}", options.tokens.sequence_length,
                     options.tokens.packing == text::Packing::concat ? "concat" : "first_fit",
                     eos ? fmt::format("the end token {}", *eos) : "no end token");
}

}  // namespace stoker::detail
