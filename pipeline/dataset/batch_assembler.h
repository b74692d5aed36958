#pragma once

#include <memory>

#include "stoker/pipeline/core/batch.h"
#include "stoker/pipeline/core/catalog.h"
#include "stoker/pipeline/transform.h"
#include "stoker/runtime/flow.h"

namespace stoker::detail {

/// What a batch stage decodes with.
struct BatchDecoding {
  std::shared_ptr<const Catalog> catalog;
  std::shared_ptr<const Transform> transform;
  /// If the transform has one within it, the stage starts it and accounts for it.
  std::shared_ptr<CachingTransform> cache;
  /// Whether an earlier stage has decoded the records, and this one only unpacks them.
  bool is_made_early = false;
};

/// Adds the stage that runs a transform straight into pooled batches. If fields vary in shape, the
/// stage `pad` follows, and pads several batches at once. Throws ConfigError if the transform does
/// not suit the data, or its fields make no sense.
Flow<Batch> decode_into_batches(Flow<Record> records, BatchDecoding decoding, std::size_t size,
                                const BatchOptions& options, const MapOptions& work);

/// The key of the random numbers that transforms draw, in whichever stage.
std::uint64_t transform_key(const Settings& settings);

}  // namespace stoker::detail
