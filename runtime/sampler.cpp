#include "stoker/runtime/sampler.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>
#include <utility>

#include "stoker/runtime/scheduler/stage.h"
#include "stoker/runtime/stages/permutation.h"

namespace stoker {
namespace {

// Saved states depend on these numbers, which keep the draws apart from all other random ones.
constexpr std::uint64_t weighted_key = 0x74686777;  // "wght"
constexpr std::uint64_t repeated_key = 0x73747072;  // "rpts"

class WeightedSampler final : public Sampler {
 public:
  explicit WeightedSampler(std::vector<double> weights) : sums_(std::move(weights)) {
    const bool are_weights = std::ranges::all_of(sums_, [](double one) { return one >= 0; });
    const std::span<const double> all = sums_;
    hash_ = detail::stable_hash({reinterpret_cast<const char*>(all.data()), all.size_bytes()});
    std::partial_sum(sums_.begin(), sums_.end(), sums_.begin());
    if (!are_weights || sums_.empty() || !std::isfinite(sums_.back()) || sums_.back() == 0)
      throw ConfigError("a sampler's weights must be finite and not negative, and not all 0");
  }

  std::uint64_t index(const Place& place) const override {
    if (place.size != sums_.size()) {
      throw ConfigError("the sampler has " + std::to_string(sums_.size()) + " weights for " +
                        std::to_string(place.size) + " records");
    }
    // The point lies above 0, so that a record whose weight is 0 is never the first to reach it.
    Random random{place.seed, weighted_key, place.epoch, place.position};
    const double point = (1 - random.uniform()) * sums_.back();
    return std::ranges::lower_bound(sums_, point) - sums_.begin();
  }

  std::string fingerprint() const override { return "weighted-" + std::to_string(hash_); }

 private:
  std::vector<double> sums_;
  std::uint64_t hash_ = 0;
};

class RepeatedSampler final : public Sampler {
 public:
  RepeatedSampler(std::uint64_t times, std::shared_ptr<const Sampler> inner)
      : times_(times), inner_(std::move(inner)) {}

  std::uint64_t index(const Place& place) const override {
    Place first = place;
    first.position /= times_;
    if (inner_) return inner_->index(first);
    return detail::Permutation(place.size, {place.seed, repeated_key, place.epoch})(first.position);
  }

  std::uint64_t length(std::uint64_t size) const override {
    return inner_ ? inner_->length(size) : size;
  }

  std::string fingerprint() const override {
    return std::to_string(times_) + "-times" + (inner_ ? "-" + inner_->fingerprint() : "");
  }

 private:
  std::uint64_t times_;
  std::shared_ptr<const Sampler> inner_;
};

}  // namespace

std::shared_ptr<const Sampler> weighted(std::vector<double> weights) {
  return std::make_shared<WeightedSampler>(std::move(weights));
}

std::shared_ptr<const Sampler> repeated(std::uint64_t times, std::shared_ptr<const Sampler> inner) {
  if (times == 0) throw ConfigError("a record must come at least once");
  if (times == 1 && inner) return inner;
  return std::make_shared<RepeatedSampler>(times, std::move(inner));
}

}  // namespace stoker
