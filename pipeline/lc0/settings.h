#pragma once

#include <string>

#include "stoker/pipeline/input.h"
#include "stoker/pipeline/lc0/chunk_list.h"

namespace stoker::lc0::detail {

/// Fills in the choices that `options` leave open for chunks, and turns diff focus off outside
/// training. Throws ConfigError for what cannot work.
void resolve_settings(InputOptions& options);

/// Throws ConfigError for an unknown `sort_type`.
Selection selection_of(const InputOptions& options);

/// Whether sampling can drop a record.
bool samples(const DataOptions& options);

/// What a saved state must agree on, beside the chunks.
std::string sampling_fingerprint(const DataOptions& options);

}  // namespace stoker::lc0::detail
