#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace stoker {

/// Decides which record of an indexed source stands at each position of each epoch, in place of a
/// permutation. A sampler has no state, so a run resumes exactly, and is the same on any number of
/// workers. Any thread may call it.
///
/// Each draw has an `Identity::part` of its own, so a record that comes twice is augmented in two
/// ways.
class Sampler {
 public:
  struct Place {
    std::uint64_t seed = 0;
    std::uint64_t epoch = 0;
    std::uint64_t position = 0;
    /// The number of records.
    std::uint64_t size = 0;
  };

  virtual ~Sampler() = default;

  /// An index below `place.size`, which must follow from the place alone. It may throw ConfigError.
  virtual std::uint64_t index(const Place& place) const = 0;
  /// How many positions an epoch has, which is at least 1, for a source of `size` records.
  virtual std::uint64_t length(std::uint64_t size) const { return size; }
  /// Changes when the draws do. A state that was saved with another is refused.
  virtual std::string fingerprint() const = 0;
};

/// Draws with replacement, each record in proportion to its weight. Throws ConfigError unless the
/// weights are finite, none is negative and one is above 0.
std::shared_ptr<const Sampler> weighted(std::vector<double> weights);

/// Repeated augmentation: gives each of `inner`'s draws `times` in a row. Without `inner` they are
/// the first of a new permutation in each epoch.
std::shared_ptr<const Sampler> repeated(std::uint64_t times,
                                        std::shared_ptr<const Sampler> inner = nullptr);

}  // namespace stoker
