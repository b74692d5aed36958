#pragma once

#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include <ATen/ops/ones.h>

#include "stoker/trainer/model.h"
#include "stoker/trainer/task.h"

namespace stoker::testing {

// The loss is x a b c, of three vectors of ones. `on_backward` is told when the pass has got to a.
class ChainTask final : public Task {
 public:
  explicit ChainTask(std::function<void()> on_backward) : on_backward_(std::move(on_backward)) {}
  std::unique_ptr<Model> make_model() const override {
    return std::make_unique<Chain>(on_backward_);
  }

 private:
  class Chain final : public Model {
   public:
    explicit Chain(std::function<void()> on_backward) : on_backward_(std::move(on_backward)) {}
    std::vector<Variable> variables() override { return {{"a", a_}, {"b", b_}, {"c", c_}}; }
    void initialize(at::Generator /*random*/) override {}
    Scores score(const Tensors& batch, const Pass& /*pass*/) override {
      const at::Tensor first = batch.at("x").mul(a_);
      first.register_hook([this](const at::Tensor& /*gradient*/) { on_backward_(); });
      return {.loss = first.mul(b_).mul(c_).sum(1)};
    }

   private:
    std::function<void()> on_backward_;
    at::Tensor a_ = at::ones({64});
    at::Tensor b_ = at::ones({64});
    at::Tensor c_ = at::ones({64});
  };

  std::function<void()> on_backward_;
};

}  // namespace stoker::testing
