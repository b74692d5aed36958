#pragma once

#include <memory>

#include "stoker/pipeline/input.h"
#include "stoker/runtime/sampler.h"

namespace stoker::detail {

inline bool uses_sampler(const InputOptions& options) {
  return options.is_training && (!options.class_weights.empty() || options.num_repeats != 1);
}

/// The sampler for `class_weights` and `num_repeats`, or null. Class weights take one pass for the
/// labels, which reads no image file. Throws ConfigError for data that cannot be sampled.
std::shared_ptr<const Sampler> sampler_of(const InputOptions& resolved, const Catalog& data);

}  // namespace stoker::detail
