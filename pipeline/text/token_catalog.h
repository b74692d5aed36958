#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "stoker/pipeline/formats/read_plan.h"
#include "stoker/pipeline/text/token_file.h"
#include "stoker/pipeline/text/tokenizer.h"

namespace stoker::text::detail {

/// Megatron's, llm.c's and nanoGPT's files. With `has_dtype`, any .bin or .npy is taken for one.
const Format& token_format(bool has_dtype);

/// Files of tokens. Its records can be reached in any order, and come unfetched with their sizes.
class TokenCatalog final : public Catalog {
 public:
  TokenCatalog(std::span<const DataFile> files, const OpenOptions& options);

  /// In the order of `files`, which has their indexes after them.
  std::span<const TokenFile> token_files() const noexcept { return token_files_; }
  bool has_documents() const noexcept { return token_files_[0].has_documents; }
  DType dtype() const noexcept { return token_files_[0].dtype; }
  const Limits& limits() const noexcept { return limits_; }

  /// Whether its documents are to be given that token at their ends. Their lengths must be known
  /// without reading them, so the first few decide for all. Throws ConfigError if the files differ.
  bool lacks_end_token(Token eos) const;

  bool can_permute() const override { return true; }
  std::string_view compression(std::size_t /*file*/) const override { return "none"; }
  stoker::detail::Records read(const stoker::detail::ReadPlan& plan) const override;

 private:
  std::vector<TokenFile> token_files_;
  Limits limits_;
};

/// Null for other data. It takes NumPy's arrays for tokens.
std::shared_ptr<const TokenCatalog> as_token_catalog(const std::shared_ptr<const Catalog>& data);

/// For files with no index: the documents that end at each `eos`, from front to back.
std::shared_ptr<const Catalog> separated_documents(const TokenCatalog& tokens, Token eos);

}  // namespace stoker::text::detail
