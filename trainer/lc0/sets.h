#pragma once

#include <cstddef>
#include <cstdint>

#include "stoker/trainer/lc0/config.h"
#include "stoker/trainer/plan/planning.h"

// The chunks to train, to test and to validate on.

namespace stoker::lc0::detail {

struct ChunkSet {
  InputOptions options;
  stoker::detail::Data data;
  std::size_t chunks = 0;
};

/// `options.data` may also be what the official trainer takes: the start of some files' names.
/// Throws ConfigError if it is data of another kind.
ChunkSet find_set(InputOptions options);

struct Sets {
  ChunkSet training;
  /// It has no `data` if none was asked for, and can have no chunks yet.
  ChunkSet test;
};

/// Tells the run's `on_notice` if there are too few chunks to test on, or to learn from. Throws
/// ConfigError if there are fewer than the configuration insists on.
Sets find_sets(const Config& config);

/// Returns the input format of the set's first sound record.
std::uint32_t input_format_of(const ChunkSet& set);

}  // namespace stoker::lc0::detail
