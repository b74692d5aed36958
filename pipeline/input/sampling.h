#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <set>

#include "stoker/pipeline/input.h"
#include "stoker/runtime/sampler.h"

namespace stoker::detail {

inline bool uses_sampler(const InputOptions& options) {
  return options.is_training && (!options.class_weights.empty() || options.num_repeats != 1);
}

/// Makes the sampler of one data set, or those of all the parts of one mix.
class Samplers {
 public:
  /// The sampler for `class_weights` and `num_repeats`, or null. Class weights take one pass for
  /// the labels, which reads no image file. Throws ConfigError for data that cannot be sampled, and
  /// for a part with other classes than the first, since the mix would not have the classes'
  /// shares.
  std::shared_ptr<const Sampler> make(const InputOptions& resolved, const Catalog& data);

 private:
  std::optional<std::set<std::int64_t>> classes_;
};

}  // namespace stoker::detail
