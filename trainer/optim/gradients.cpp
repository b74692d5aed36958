#include "stoker/trainer/optim/gradients.h"

#include <utility>

#include <ATen/ops/_foreach_copy.h>
#include <torch/csrc/autograd/variable.h>

namespace stoker::detail {

class Gradients::Hook final : public torch::autograd::PostAccumulateGradHook {
 public:
  Hook(Gradients& owner, std::size_t clone, std::size_t bucket)
      : owner_(&owner), clone_(clone), bucket_(bucket) {}
  void operator()(const at::Tensor& /*variable*/) override { owner_->arrived(clone_, bucket_); }

 private:
  Gradients* owner_;
  std::size_t clone_;
  std::size_t bucket_;
};

Gradients::Gradients(const Weights& weights, const Workers& workers, std::int64_t bucket_floats)
    : weights_(&weights) {
  for (std::size_t clone = 0; clone < weights.clones(); ++clone) {
    const at::Tensor flat = weights.flat(clone).new_zeros({weights.size()});
    clones_.push_back({weights.trained(clone), flat, weights.views(flat)});
  }
  std::vector<Device*> devices;
  for (const auto& clones : weights.clones_by_device())
    devices.push_back(&weights.device(clones[0]));
  if (devices.size() == 1 && workers.count() == 1) {
    buckets_.emplace_back().last = clones_.front().variables.size();
    return;
  }
  exchange_.emplace(devices, workers);
  // The host queues three operations a bucket for each device, so more of them take larger buckets.
  // It goes by the clones, whose number is the same on every worker.
  cut_into_buckets(bucket_floats * (weights.flat(0).is_cpu() ? 1 : std::ssize(clones_)));
  for (std::size_t clone = 0; clone < clones_.size(); ++clone) {
    for (std::size_t bucket = 0; bucket < buckets_.size(); ++bucket) {
      for (std::size_t i = buckets_[bucket].first; i < buckets_[bucket].last; ++i) {
        torch::autograd::impl::set_post_acc_grad_hooks(
            clones_[clone].variables[i].value, std::make_unique<Hook>(*this, clone, bucket));
      }
    }
  }
}

// A user's module may outlive the trainer.
Gradients::~Gradients() {
  if (!exchange_) return;
  for (const Own& own : clones_) {
    for (const Variable& variable : own.variables) {
      torch::autograd::impl::set_post_acc_grad_hooks(variable.value, nullptr);
    }
  }
}

// The variables without weight decay come from all over the model, so theirs is the last bucket.
void Gradients::cut_into_buckets(std::int64_t bucket_floats) {
  const auto add = [&](std::size_t first, std::size_t last) {
    if (first == last) return;
    buckets_.emplace_back().first = first;
    buckets_.back().last = last;
  };
  const std::vector<Variable>& variables = clones_.front().variables;
  const auto decayed =
      static_cast<std::size_t>(std::ranges::count(variables, Role::decayed, &Variable::role));
  std::size_t last = decayed;
  for (std::size_t first = decayed; first-- > 0;) {
    if (first == 0 || weights_->offset(last) - weights_->offset(first) >= bucket_floats) {
      add(first, std::exchange(last, first));
    }
  }
  add(decayed, variables.size());
}

void Gradients::expect(std::size_t clone) {
  for (const Bucket& bucket : buckets_)
    clones_[clone].missing.push_back(bucket.last - bucket.first);
}

// The last bucket is left to `collect`, whose caller can wait for the sums.
void Gradients::arrived(std::size_t clone, std::size_t bucket) {
  Own& own = clones_[clone];
  if (own.missing.empty()) return;
  --own.missing[bucket];
  while (own.next_bucket + 1 < buckets_.size() && own.missing[own.next_bucket] == 0) {
    hand_in_next(own);
  }
}

void Gradients::collect(std::size_t clone, const std::stop_token& stop) {
  Own& own = clones_[clone];
  bool started_the_last = false;
  while (own.next_bucket < buckets_.size()) started_the_last = hand_in_next(own);
  own.missing.clear();
  own.next_bucket = 0;
  if (started_the_last) exchange_->finish(stop);
}

// True if that started the bucket's exchange.
bool Gradients::hand_in_next(Own& own) {
  Bucket& bucket = buckets_[own.next_bucket++];
  std::vector<at::Tensor> targets;
  std::vector<at::Tensor> sources;
  for (std::size_t i = bucket.first; i < bucket.last; ++i) {
    at::Tensor source = std::exchange(own.variables[i].value.mutable_grad(), {});
    if (source.defined()) {
      targets.push_back(own.views[i]);
      sources.push_back(source.is_sparse() ? source.to_dense() : std::move(source));
    } else {
      own.views[i].zero_();
    }
  }
  if (!sources.empty()) at::_foreach_copy_(targets, sources);

  if (!exchange_ || ++bucket.handed_in < clones_.size()) return false;
  bucket.handed_in = 0;
  std::vector<at::Tensor> parts;
  for (const auto& clones : weights_->clones_by_device()) {
    parts.push_back(
        sum_beside(clones[0], weights_->offset(bucket.first), weights_->offset(bucket.last)));
  }
  exchange_->start(parts);
  return true;
}

// Sums the clones of one device into the gradient of the first of them.
at::Tensor Gradients::sum_beside(std::size_t clone, std::int64_t begin, std::int64_t end) const {
  const std::vector<std::size_t>& peers = weights_->clones_beside(clone);
  at::Tensor sum = clones_[peers[0]].flat.slice(0, begin, end);
  for (std::size_t i = 1; i < peers.size(); ++i)
    sum.add_(clones_[peers[i]].flat.slice(0, begin, end));
  return sum;
}

at::Tensor Gradients::total(std::size_t clone, std::int64_t begin, std::int64_t end) const {
  if (!exchange_) return sum_beside(clone, begin, end);
  return clones_[weights_->clones_beside(clone)[0]].flat.slice(0, begin, end);
}

}  // namespace stoker::detail
