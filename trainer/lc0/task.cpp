#include "stoker/trainer/lc0/task.h"

#include <utility>
#include <vector>

#include <ATen/core/Reduction.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/huber_loss.h>
#include <fmt/format.h>

#include "stoker/pipeline/lc0/network_layout.h"
#include "stoker/trainer/lc0/description.h"
#include "stoker/trainer/lc0/resnet.h"
#include "stoker/trainer/loop/require.h"

namespace stoker::lc0 {
namespace detail {
namespace {

const at::Tensor& field_of(const Tensors& batch, std::string_view name) {
  const auto found = batch.find(name);
  if (found != batch.end()) return found->second;
  throw ConfigError(fmt::format("an Lc0 network needs batches with the field '{}'.", name));
}

at::Tensor cross_entropy(const at::Tensor& target, const at::Tensor& log_shares) {
  return target.mul(log_shares).sum(1).neg();
}

at::Tensor same_choice(const at::Tensor& target, const at::Tensor& output) {
  return target.argmax(1).eq(output.argmax(1));
}

at::Tensor win_minus_loss(const at::Tensor& wdl) {
  return wdl.select(1, 0).sub(wdl.select(1, 2));
}

// Each head's first metric is its loss.
using HeadMetrics = std::vector<at::Tensor>;

HeadMetrics score_policy(at::Tensor logits, const at::Tensor& stored, bool masked) {
  const at::Tensor illegal = stored.lt(0);
  if (masked) logits = logits.masked_fill(illegal, -1e10);
  const at::Tensor target = stored.relu();
  const at::Tensor log_shares = logits.log_softmax(1);
  const at::Tensor fixed = log_shares.detach();
  const at::Tensor legal = illegal.logical_not();
  return {cross_entropy(target, log_shares), same_choice(target, logits),
          cross_entropy(fixed.exp(), fixed),
          cross_entropy(legal, fixed).div(legal.sum(1).clamp_min(1))};
}

// The squared error is logged in quarters, which puts it between 0 and 1.
HeadMetrics score_value(const at::Tensor& value, const at::Tensor& target) {
  const bool wdl = value.size(1) == 3;
  const at::Tensor expected = wdl ? win_minus_loss(value.detach().softmax(1)) : value.squeeze(1);
  const at::Tensor squared = expected.sub(win_minus_loss(target)).square();
  if (!wdl) return {squared, squared.div(4)};
  return {cross_entropy(target, value.log_softmax(1)), squared.div(4), same_choice(target, value)};
}

HeadMetrics score_moves_left(const at::Tensor& plies, const at::Tensor& target) {
  constexpr double scale = 20;
  return {at::huber_loss(plies.div(scale), target.div(scale), at::Reduction::None, /*delta=*/0.5),
          plies.detach().sub(target).abs_()};
}

class ChessModel final : public Model {
 public:
  explicit ChessModel(TaskOptions options)
      : options_(std::move(options)), forward_(make_resnet({&network_, &options_})) {}
  ChessModel(const ChessModel&) = delete;
  ChessModel& operator=(const ChessModel&) = delete;

  std::vector<Variable> variables() override { return network_.variables(); }
  void initialize(at::Generator random) override { network_.initialize(random); }

  Scores score(const Tensors& batch, const Pass& pass) override {
    const Heads heads = forward_(field_of(batch, "planes"), pass);
    Scores scores;
    std::vector<at::Tensor> outputs;
    const auto add = [&](const at::Tensor& output, double weight, const HeadMetrics& metrics) {
      const at::Tensor& loss = metrics.front();
      scores.loss = scores.loss.defined() ? scores.loss.add(loss, weight) : loss.mul(weight);
      scores.metrics.insert(scores.metrics.end(), metrics.begin(), metrics.end());
      outputs.push_back(output);
    };
    add(heads.policy, options_.policy_loss_weight,
        score_policy(heads.policy, field_of(batch, "policy"), options_.mask_legal_moves));
    add(heads.value, options_.value_loss_weight,
        score_value(heads.value,
                    field_of(batch, "winner").lerp(field_of(batch, "q"), options_.q_ratio)));
    if (heads.moves_left.defined()) {
      add(heads.moves_left, options_.moves_left_loss_weight,
          score_moves_left(heads.moves_left.squeeze(1), field_of(batch, "plies_left")));
    }
    if (!pass.training) scores.outputs = at::cat(outputs, 1);
    scores.embeddings = heads.features;
    return scores;
  }

 private:
  TaskOptions options_;
  stoker::detail::Network network_;
  ResNet forward_;
};

class Chess final : public Task {
 public:
  explicit Chess(TaskOptions options) : options_(std::move(options)) {
    using stoker::detail::require;
    using stoker::detail::require_fraction;
    using stoker::detail::require_not_negative;
    options_.network = checked(options_.network);
    require_not_negative("policy_loss_weight", options_.policy_loss_weight);
    require_not_negative("value_loss_weight", options_.value_loss_weight);
    require_not_negative("moves_left_loss_weight", options_.moves_left_loss_weight);
    require("q_ratio", options_.q_ratio, options_.q_ratio >= 0 && options_.q_ratio <= 1, "0 to 1");
    require("renorm_max_r", options_.renorm_max_r, options_.renorm_max_r >= 1, "1 or more");
    require_not_negative("renorm_max_d", options_.renorm_max_d);
    require_fraction("renorm_momentum", options_.renorm_momentum);
    require_not_negative("virtual_batch_size", static_cast<double>(options_.virtual_batch_size));
    require_fraction("dropout_rate", options_.dropout_rate);
  }

  std::unique_ptr<Model> make_model() const override {
    return std::make_unique<ChessModel>(options_);
  }

  std::vector<std::string> metrics() const override {
    std::vector<std::string> names = {"policy_loss",         "policy_accuracy", "policy_entropy",
                                      "policy_uniform_loss", "value_loss",      "mse_loss"};
    if (options_.network.value == "wdl") names.emplace_back("value_accuracy");
    if (options_.network.moves_left != "none") {
      names.insert(names.end(), {"moves_left_loss", "moves_left_mean_error"});
    }
    return names;
  }

  std::string description() const override { return describe(options_); }

 private:
  TaskOptions options_;
};

}  // namespace
}  // namespace detail

std::unique_ptr<Task> make_task(TaskOptions options) {
  return std::make_unique<detail::Chess>(std::move(options));
}

}  // namespace stoker::lc0
