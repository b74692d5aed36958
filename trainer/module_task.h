#pragma once

#include <memory>
#include <set>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "stoker/trainer/loop/own_randomness.h"
#include "stoker/trainer/model.h"
#include "stoker/trainer/task.h"

namespace stoker {

/// A task from a `torch::nn` module and a loss of your own, for a `Trainer` and its clones.
///
///     ModuleTask task([] { return torch::nn::Linear(784, 10); },
///                     [](torch::nn::Linear& net, const Tensors& batch) {
///                       return torch::cross_entropy_loss(net(batch.at("image").flatten(1)),
///                                                        batch.at("label"));
///                     });
///
/// `make()` gives a new module on the CPU, as a holder or a shared pointer, once for each clone.
/// All start from the first one's values, so `torch::manual_seed` decides those.
///
/// `loss(module, batch)` gives the rows' mean loss, or `Scores` with the `metrics`. Each clone
/// calls a copy of it, on its own thread. It may take the `Pass` as a third argument. What it
/// would draw from libtorch's global generator, as dropout does, is keyed by seed, step and clone.
///
/// Weight decay applies to the parameters with two or more axes. Buffers and frozen parameters are
/// saved, but not trained.
///
/// PyTorch 2.10's CUDA kernel gives a wrong gradient for a padded average pool with the channels
/// last. The trainer sends that one backward step to the row-major kernel, which is right.
template <class Make, class Loss>
class ModuleTask final : public Task {
 public:
  ModuleTask(Make make, Loss loss, std::vector<std::string> metrics = {})
      : make_(std::move(make)), loss_(std::move(loss)), metrics_(std::move(metrics)) {}

  std::unique_ptr<Model> make_model() const override {
    return std::make_unique<Replica>(make_(), loss_);
  }
  std::vector<std::string> metrics() const override { return metrics_; }

 private:
  using Module = std::invoke_result_t<const Make&>;

  class Replica final : public Model {
   public:
    Replica(Module module, Loss loss) : module_(std::move(module)), loss_(std::move(loss)) {
      std::set<const void*> seen;  // Tied weights have several names.
      const auto add = [&](const std::string& name, const at::Tensor& value, Role role) {
        if (value.defined() && seen.insert(value.unsafeGetTensorImpl()).second) {
          variables_.push_back({name, value, role});
        }
      };
      for (const auto& named : module_->named_parameters()) {
        add(named.key(), named.value(), detail::role_of(named.value()));
      }
      for (const auto& named : module_->named_buffers())
        add(named.key(), named.value(), Role::state);
    }

    std::vector<Variable> variables() override { return variables_; }
    void initialize(at::Generator /*random*/) override {}

    Scores score(const Tensors& batch, const Pass& pass) override {
      module_->train(pass.training);
      const detail::OwnRandomness randomness(pass);
      if constexpr (std::is_invocable_v<Loss&, Module&, const Tensors&, const Pass&>) {
        return Scores{loss_(module_, batch, pass)};
      } else {
        return Scores{loss_(module_, batch)};
      }
    }

   private:
    Module module_;
    Loss loss_;
    std::vector<Variable> variables_;
  };

  Make make_;
  Loss loss_;
  std::vector<std::string> metrics_;
};

}  // namespace stoker
