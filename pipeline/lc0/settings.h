#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "stoker/pipeline/lc0/chunk_list.h"
#include "stoker/pipeline/lc0/options.h"

namespace stoker::lc0::detail {

/// Which chunks and records to read. The members mean what those of `InputOptions` do.
struct Choice {
  std::vector<std::string> data;
  double validation_split = 0;
  bool is_training = true;
  std::uint64_t seed = 0;
  Limits limits;
  DataOptions lc0;
};

/// Throws ConfigError for settings of diff focus that cannot work.
void check_focus(const DataOptions& options);

/// Throws ConfigError for an unknown `sort_type`.
Selection selection_of(const Choice& options);

/// Whether sampling can drop a record.
bool samples(const DataOptions& options);

/// What a saved state must agree on, beside the chunks.
std::string sampling_fingerprint(const DataOptions& options);

}  // namespace stoker::lc0::detail
