#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "stoker/pipeline/dataset.h"
#include "stoker/pipeline/input.h"

// What the standard pipeline does for tokens.

namespace stoker::detail {

inline bool packs_tokens(const InputOptions& options) noexcept {
  return options.tokens.sequence_length > 0;
}
inline bool makes_tokens(const InputOptions& options) noexcept {
  return packs_tokens(options) || options.tokens.tokenizer != nullptr;
}

/// Throws ConfigError for options that cannot go with tokens, or with these.
void check_tokens(const InputOptions& options, const std::shared_ptr<const Catalog>& data);

/// The rows or the documents that the options ask for, or else the records as they are.
Dataset as_tokens(Dataset records, const InputOptions& options);

/// The rows of an epoch over all the sources, where an index tells without a pass.
std::optional<std::uint64_t> known_rows(const InputOptions& options,
                                        const std::shared_ptr<const Catalog>& data);

/// The same for any data. Without an index it takes a pass to count the documents, and tokenizes
/// only the first 2,048 of each source, for their mean length.
std::uint64_t estimated_rows(const InputOptions& options,
                             const std::shared_ptr<const Catalog>& data);

/// For a command's first line.
std::string token_words(const InputOptions& options);

}  // namespace stoker::detail
