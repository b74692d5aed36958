#pragma once

#include <memory>

#include "stoker/pipeline/text/options.h"
#include "stoker/pipeline/text/token_catalog.h"

namespace stoker::text::detail {

/// The rows that `Packing::concat` cuts from files of tokens as they lie, one file after another.
/// Row r is the tokens from r x L on, so any row can be reached at once, and only it is read.
std::shared_ptr<const Catalog> indexed_rows(std::shared_ptr<const TokenCatalog> tokens,
                                            const Options& options);

}  // namespace stoker::text::detail
