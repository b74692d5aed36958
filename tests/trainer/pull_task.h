#pragma once

#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <ATen/ops/zeros.h>

#include "stoker/trainer/devices/tensor_view.h"
#include "stoker/trainer/model.h"
#include "stoker/trainer/trainer.h"
#include "tests/trainer/arrays.h"

namespace stoker::testing {

// A row's loss is |w - x|^2 / 2, so the gradient is w less the mean of the rows. The loss uses
// neither `spare` nor `bias`, which start at 1. `first` is the first number that the replica last
// saw.
class PullTask final : public Task {
 public:
  using Watcher = std::function<void(const at::Tensor& x, const Pass& pass)>;

  explicit PullTask(std::vector<float> start, Watcher watcher = {})
      : start_(std::move(start)), watcher_(std::move(watcher)) {}

  std::unique_ptr<Model> make_model() const override { return std::make_unique<Pull>(*this); }
  std::vector<std::string> metrics() const override { return {"x"}; }

 private:
  class Pull final : public Model {
   public:
    explicit Pull(const PullTask& task)
        : start_(array_of({std::ssize(task.start_)}, task.start_)), watcher_(task.watcher_) {}

    std::vector<Variable> variables() override {
      return {{"bias", bias_, Role::trained},
              {"first", first_, Role::state},
              {"w", w_, Role::decayed, "Pull/weights"},
              {"spare", spare_}};
    }

    void initialize(at::Generator /*random*/) override {
      w_.copy_(detail::as_tensor(start_));
      bias_.fill_(1);
      spare_.fill_(1);
    }

    Scores score(const Tensors& batch, const Pass& pass) override {
      const at::Tensor& x = batch.at("x");
      if (watcher_) watcher_(x, pass);
      first_.copy_(x[0][0]);
      return {.loss = w_.sub(x).square().sum(1).div(2), .metrics = {x.select(1, 0)}};
    }

   private:
    Array start_;
    Watcher watcher_;
    at::Tensor w_ = at::zeros(start_.shape());
    at::Tensor spare_ = at::zeros({1});
    at::Tensor bias_ = at::zeros({1});
    at::Tensor first_ = at::zeros({});
  };

  std::vector<float> start_;
  Watcher watcher_;
};

inline Batch rows_of(const std::vector<float>& values, std::int64_t width = 1) {
  return Batch({{"x", array_of({std::ssize(values) / width, width}, values)}});
}

inline TrainerOptions plain_descent(std::size_t clones, double rate = 0.5) {
  return {.placement = {.num_clones = clones, .threads_per_clone = 1},
          .optimizer = {.name = "sgd", .weight_decay = 0},
          .schedule = [rate](std::uint64_t) { return rate; }};
}

inline std::vector<float> weight(Trainer& trainer, const std::string& name) {
  return floats_of(trainer.snapshot().weights.at(name));
}

}  // namespace stoker::testing
