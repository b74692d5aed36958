#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string_view>

#include "stoker/pipeline/core/catalog.h"
#include "stoker/pipeline/text/options.h"

// A document between the stages: a record whose bytes are its tokens.

namespace stoker::text::detail {

/// Set in a token that has no loss.
inline constexpr Token masked = Token{1} << 31U;

/// The field `input_ids`, in the type of `DataInfo::fields`.
extern const RecordParser* const token_encoding;

/// The format of what `tokenize` gives, whose tokens are `Token`s and may be `masked`.
inline constexpr std::string_view documents_format = "documents";

inline std::span<Token> tokens_in(const Buffer& document) noexcept {
  return {reinterpret_cast<Token*>(document.data()), document.size() / sizeof(Token)};
}

/// Fills `out` with the integers in `stored`. Throws DataError for one that can be no token.
void widen(DType dtype, std::span<const std::byte> stored, std::span<Token> out);

/// The token that ends each document, if any does. Throws ConfigError for one that can be none.
std::optional<Token> eos_of(const Options& options);

/// That token or "none", for a state.
std::string eos_words(const Options& options);

/// Describes records that were made of another catalog's, and can be read only in their own flow.
std::shared_ptr<const Catalog> derived_catalog(const Catalog& stored, DataInfo info);

}  // namespace stoker::text::detail
