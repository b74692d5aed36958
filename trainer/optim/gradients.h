#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <stop_token>
#include <vector>

#include "stoker/trainer/distributed/exchange.h"
#include "stoker/trainer/optim/weights.h"

namespace stoker::detail {

/// The clones' gradients, laid out as their weights are, and their sum.
///
/// With several devices or workers the layout is cut into buckets, from its end, which is where a
/// backward pass begins. Each clone hands in a bucket as soon as it has all of it. The last to do
/// so adds up the clones of each device in their order, and starts the exchange.
///
/// Invariant: every clone hands in the buckets in the same order, so their sums start in that order
/// on every worker, one at a time.
class Gradients {
 public:
  /// `weights` must outlive it. All workers call it.
  Gradients(const Weights& weights, const Workers& workers, std::int64_t bucket_floats);
  Gradients(const Gradients&) = delete;
  Gradients& operator=(const Gradients&) = delete;
  ~Gradients();

  /// Call it before the backward pass that completes a clone's gradient.
  void expect(std::size_t clone);
  /// Takes over what the passes left in a clone's variables. No gradient counts as zero.
  void collect(std::size_t clone, const std::stop_token& stop);

  /// A run of the whole gradient, on a clone's device and free to be written to. Call it once for
  /// each run, after every clone's `collect` has returned.
  at::Tensor total(std::size_t clone, std::int64_t begin, std::int64_t end) const;

  /// Null for a worker that is alone.
  Reducer* reducer() const { return exchange_ ? exchange_->reducer() : nullptr; }

 private:
  class Hook;
  struct Bucket {
    std::size_t first = 0;  // The trained variables [first, last).
    std::size_t last = 0;
    std::atomic<std::size_t> handed_in = 0;
  };
  struct Own {
    std::vector<Variable> variables;
    at::Tensor flat;
    std::vector<at::Tensor> views;
    /// For each bucket, the variables that it waits for. Empty unless the pass is expected.
    std::vector<std::size_t> missing;
    std::size_t next_bucket = 0;
  };

  void cut_into_buckets(std::int64_t bucket_floats);
  void arrived(std::size_t clone, std::size_t bucket);
  bool hand_in_next(Own& own);
  at::Tensor sum_beside(std::size_t clone, std::int64_t begin, std::int64_t end) const;

  const Weights* weights_;
  std::deque<Bucket> buckets_;
  std::vector<Own> clones_;
  std::optional<Exchange> exchange_;  // It goes before the memory that it sums.
};

}  // namespace stoker::detail
